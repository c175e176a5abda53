/*
 * A site is what is known about one address that a stack has held. The unwinder looks each up once
 * and caches it here, on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_SITES_H
#define RP_SAMPLER_UNWIND_SITES_H

#include "sampler/modules.h"
#include "sampler/unwind/cfi.h"

#define RP_CACHED_SITES 2048

struct rp_site {
    uint64_t address;
    uint32_t module_serial;
    bool is_return; /* looked up as a return address: its rules are those of the call before it */
    bool has_cfi, has_locals;
    bool is_root;           /* by the word of the C library, where there are no tables */
    bool has_derived_rules; /* there are no tables, but `cfi` holds rules read from the code */
    bool was_examined;      /* for such rules */
    bool may_derive_rules;  /* as its module says, if it has one */
    bool was_sought;        /* its prologue, where there are no tables. If found, it has locals. */
    struct rp_cfi cfi;
    struct rp_call call; /* for a return address */
    struct rp_locals locals;
};

/* Finds the rules that a module's file has beyond its .eh_frame_hdr, such as .debug_frame. */
struct rp_index_finder {
    /* Returns where a header of that form lies in `tables`, or 0. These have no bias. */
    uint64_t (*find)(struct rp_index_finder *finder, const struct rp_module *module,
                     struct rp_memory **tables);
};

struct rp_sites {
    struct rp_memory *memory;
    struct rp_index_finder *index_finder;                               /* may be NULL */
    bool (*is_root)(struct rp_memory *memory, uint64_t return_address); /* likewise */
    struct rp_site uncached;
    /* Chains of indexes plus 1, so that two hot sites with one hash never push each other out. */
    uint16_t by_hash[2 * RP_CACHED_SITES], links[RP_CACHED_SITES];
    uint16_t next; /* handed out in order, so that a small program touches few pages */
    struct rp_site cache[RP_CACHED_SITES];
};

/* `module` holds the address, or is NULL. The result is valid until the next call. */
struct rp_site *rp_sites_find(struct rp_sites *sites, const struct rp_module *module,
                              uint64_t address, bool is_return);

/* Each CPU adds to a new site what the tables leave out. */
void rp_site_complete(struct rp_sites *sites, struct rp_site *site);

/* For a site that has call frame information. */
struct rp_locals rp_site_locals(struct rp_sites *sites, struct rp_site *site);

#endif
