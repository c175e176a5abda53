/*
 * These are the frame indexes of a sampler inside its host. The unwinder asks for a module's, on
 * the sampler's thread, when the loaded tables first fail it there. Most modules need none.
 */
#ifndef RP_SAMPLER_LINUX_OWN_INDEXES_H
#define RP_SAMPLER_LINUX_OWN_INDEXES_H

#include "sampler/linux/frame_index.h"
#include "sampler/unwind/sites.h"

#define RP_MAX_OWN_INDEXES 32

struct rp_own_index {
    struct rp_memory tables; /* first */
    struct rp_memory *process;
    uint64_t bias;
    uint32_t module_serial;
    struct rp_frame_index index;
};

struct rp_own_indexes {
    struct rp_index_finder finder; /* first */
    struct rp_memory *process;
    size_t count, bytes;
    struct rp_own_index indexes[RP_MAX_OWN_INDEXES]; /* cached sites point at them, so they stay */
    uint32_t unindexed_serials[256];                 /* by their low bits */
};

/* `indexes` is zeroed, or has been started before. */
struct rp_index_finder *rp_own_indexes_start(struct rp_own_indexes *indexes,
                                             struct rp_memory *process);
void rp_own_indexes_free(struct rp_own_indexes *indexes);

#endif
