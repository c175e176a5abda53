/*
 * These functions read the host's machine code for its calls and frames. Each CPU's code.c
 * implements them, and the unwinder calls them on the sampler's thread.
 */
#ifndef RP_SAMPLER_CODE_H
#define RP_SAMPLER_CODE_H

#include "sampler/memory.h"

enum rp_call_kind { RP_CALL_NONE, RP_CALL_DIRECT, RP_CALL_INDIRECT };

struct rp_call {
    uint64_t stub;   /* where the instruction goes, where that is known */
    uint64_t target; /* the same, or where a PLT stub there leads */
    enum rp_call_kind kind;
};

/* The call instruction that ends at `address`, if there is one. */
struct rp_call rp_arch_call_before(struct rp_memory *memory, uint64_t address);

/* Whether the code from `start` to `end` seems to jump into the `size` bytes at `target`. */
bool rp_arch_jumps_into(struct rp_memory *memory, uint64_t start, uint64_t end, uint64_t target,
                        uint64_t size);

struct rp_locals {
    uint32_t size; /* what the prologue takes from the stack; never too much */
    bool is_exact; /* false when the function may take more, as alloca does */
};

/* For a function that has set up its frame pointer by the address `setup`. */
struct rp_locals rp_arch_locals(struct rp_memory *memory, uint64_t start, uint64_t end,
                                uint64_t setup);

#endif
