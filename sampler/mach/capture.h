/*
 * A capture is the raw stack of another thread, taken while that thread is suspended. The Mach
 * observer takes it on the sampler's thread, which must take no lock until the other runs again.
 */
#ifndef RP_SAMPLER_MACH_CAPTURE_H
#define RP_SAMPLER_MACH_CAPTURE_H

#include "sampler/mach/cpu.h"
#include "sampler/mach/kernel.h"
#include "sampler/trace.h"

#define RP_MACH_STACK_CHUNK 4096

/* Zeroed, and then prepared. */
struct rp_mach_capture {
    struct rp_memory memory;
    uint64_t address_mask;
    bool may_suspend;
    /* Of the last capture. Addresses have no signatures. */
    int64_t counter_ns; /* exact, since the thread had left its CPU */
    struct rp_mach_leaf leaf;
    uint64_t returns[RP_MAX_FRAMES - 1]; /* from the chain of frame pointers, innermost first */
    size_t return_count;
    enum rp_marker root;
    /* The piece of its stack that was read last. */
    uint64_t chunk_address;
    uint64_t chunk[RP_MACH_STACK_CHUNK / sizeof(uint64_t)];
};

/* On the thread that will capture. False when no thread can be suspended safely. */
bool rp_mach_capture_prepare(struct rp_mach_capture *capture, struct rp_trace *trace);

/* Sets only the labels of `trace`. Whatever the answer, the thread is not left suspended. */
enum rp_mach_answer rp_mach_capture(struct rp_mach_capture *capture, thread_t port, uint64_t id,
                                    struct rp_trace *trace);

#endif
