/*
 * A search finds the names of one module's sampled addresses, in a table that is read once from
 * start to end. saved_names.c sets it up, on the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_NAME_SEARCH_H
#define RP_SAMPLER_LINUX_NAME_SEARCH_H

#include "base/macros.h"
#include "sampler/modules.h"

#define RP_SEARCH_SCRATCH_SIZE (64 * RP_KIB)

struct rp_found_name {
    uint64_t offset; /* in the bytes that were searched */
    uint32_t length; /* at most: a NUL ends it too. 0 while there is none */
    uint32_t rank;
};

struct rp_sought_address {
    struct rp_module *module;
    uint64_t address;
    struct rp_found_name name;
};

struct rp_name_search {
    struct rp_sought_address *items; /* in order of address */
    size_t count;
    char *scratch;
    /* In bytes read, or their like. A host's table must not keep the observer from its work. */
    int64_t budget;
};

/* Names the addresses in a range, except those that have a name of a higher rank. */
static inline void rp_name_search_offer(struct rp_name_search *search, uint64_t start,
                                        uint64_t size, struct rp_found_name name)
{
    size_t first = 0;
    for (size_t end = search->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (search->items[middle].address < start)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first;
         i < search->count && search->items[i].address - start < size && --search->budget >= 0; i++)
        if (name.rank >= search->items[i].name.rank)
            search->items[i].name = name;
}

#endif
