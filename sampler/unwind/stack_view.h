/*
 * A stack view is a thread's stack as the unwinder reads it, on the sampler's thread. The observer
 * makes one from the signal handler's copy, or from a blocked thread's own memory.
 */
#ifndef RP_SAMPLER_UNWIND_STACK_VIEW_H
#define RP_SAMPLER_UNWIND_STACK_VIEW_H

#include "base/macros.h"
#include "sampler/memory.h"

#define RP_MAX_STACK_BYTES (256 * RP_KIB)
#define RP_STACK_CHUNK (4 * RP_KIB)

struct rp_stack_part {
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
};

struct rp_stack_view {
    struct rp_stack_part parts[2]; /* the second is the stack that an alternate one interrupted */
    bool is_cut;                   /* there was more stack than RP_MAX_STACK_BYTES */
    /* When `live` is set, what the parts lack is fetched from there into `chunk`. */
    struct rp_memory *live;
    uint8_t *chunk;
    size_t fetched;
};

bool rp_stack_read(struct rp_stack_view *stack, uint64_t address, uint64_t *word);

#endif
