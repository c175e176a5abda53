/*
 * This table holds the files whose code is loaded, each found when a stack first meets it. The
 * observer and the unwinder use it on the sampler's thread. No lock of the host's is taken, so a
 * library may vanish at any moment: one that can be unloaded is checked after each sample that it
 * is to name.
 */
#ifndef RP_SAMPLER_MODULES_H
#define RP_SAMPLER_MODULES_H

#include "sampler/memory.h"
#include "spool/format/window_records.h"

struct rp_module {
    struct rp_module_record record;
    uint32_t serial;       /* differs between any two modules of this process */
    uint64_t eh_frame_hdr; /* its address, or 0 */
    uint64_t loader_entry; /* where the process began, in the dynamic loader; else 0 */
    uint64_t window, id;   /* the recorder's: the last window that named it, and its id there */
    /* If set, the unwind tables are read from this, at the file's addresses: without the bias. */
    struct rp_memory *tables;
    bool may_derive_rules;     /* on x86-64, from its code: that takes C's conventions for calls */
    struct rp_kept_file *kept; /* on Linux, what is kept of its file; or NULL */
    bool needs_names;          /* likewise: the window that is ending must have them saved */
};

/* Where to start looking. Addresses are in the process that `memory` reads. */
struct rp_module_roots {
    uint64_t executable_headers, executable_header_count;
    uint64_t loader_state, loader_base, vdso_base;
    const char *executable_path;      /* used when the OS cannot say */
    const int *process_folder;        /* an open /proc/PID, or negative */
    struct rp_remote_modules *remote; /* NULL when the process is this one */
    struct rp_file_keeper *keeper;    /* may be NULL */
};

struct rp_modules;

struct rp_modules *rp_modules_new(struct rp_memory *memory, const struct rp_module_roots *roots);
void rp_modules_free(struct rp_modules *modules);

/* NULL only when its headers could not be read. */
struct rp_module *rp_modules_executable(struct rp_modules *modules);

/* Forgets which libraries were checked. Call it after taking samples and before unwinding them. */
void rp_modules_begin_round(struct rp_modules *modules, int64_t now_ns);

/* When the stack that is about to be unwound was taken, and the loader's generation then. */
void rp_modules_set_moment(struct rp_modules *modules, int64_t time_ns, uint64_t generation);

/*
 * The module whose code held `address` at that moment, or NULL. Sets *is_doubtful when another
 * library may have been there. The pointer stays valid until the modules are freed.
 */
struct rp_module *rp_modules_find(struct rp_modules *modules, uint64_t address, bool *is_doubtful);

#endif
