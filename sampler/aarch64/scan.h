/* The arm64 unwinder reads the host's code through this buffer, on the sampler's thread. */
#ifndef RP_SAMPLER_AARCH64_SCAN_H
#define RP_SAMPLER_AARCH64_SCAN_H

#include "base/a64.h"
#include "sampler/memory.h"

#define RP_A64_LARGEST_SEARCHED_FUNCTION 65536

/* Set `memory`, and zero the rest. */
struct rp_a64_scan {
    struct rp_memory *memory;
    uint64_t start;
    size_t size;
    uint32_t codes[256];
};

/* 0, which is no instruction, where nothing can be read. */
uint32_t rp_a64_code_at(struct rp_a64_scan *scan, uint64_t address);

/* Where the stub at `address` leads. Anything else leads to itself, and unreadable memory to 0. */
uint64_t rp_a64_follow_stub(struct rp_memory *memory, uint64_t address);

/* The last instruction from `start` to `end` that points x29 into the stack, or 0. */
uint64_t rp_a64_frame_setup(struct rp_a64_scan *scan, uint64_t start, uint64_t end);

#endif
