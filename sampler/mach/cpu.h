/* Each CPU implements this for the Mach observer, which calls it on the sampler's thread. */
#ifndef RP_SAMPLER_MACH_CPU_H
#define RP_SAMPLER_MACH_CPU_H

#include <mach/mach.h>

#include "sampler/memory.h"

/* As the kernel gives them, so perhaps signed. */
struct rp_mach_registers {
    uint64_t pc, sp, fp;
    uint64_t link; /* 0 on a CPU that has no such register */
};

/* The first two words at the stack pointer, and the link register. */
struct rp_mach_leaf {
    uint64_t pc, link, top[2];
};

kern_return_t rp_mach_get_registers(thread_t port, struct rp_mach_registers *registers);

bool rp_mach_follows_call(struct rp_memory *memory, uint64_t address);
bool rp_mach_follows_system_call(struct rp_memory *memory, uint64_t address);

/* Where the leaf, a function that starts at `start`, may return if it has no frame now; or 0. */
uint64_t rp_mach_frameless_return(struct rp_memory *memory, const struct rp_mach_leaf *leaf,
                                  uint64_t start);

#endif
