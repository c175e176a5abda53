/*
 * These are the registers in a perf sample on x86-64, and each CPU has a header of this name. The
 * perf source uses it, on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_PERF_H
#define RP_SAMPLER_LINUX_PERF_H

#include <stdint.h>

#include "cpu.h"

/* In perf's numbers: %rax to %rip, and %r8 to %r15. The flags and segments lie between them. */
#define RP_PERF_REGISTER_MASK UINT64_C(0xff01ff)

/* The DWARF number of the register at that place in a sample. */
static inline unsigned rp_perf_register_number(unsigned place)
{
    static const uint8_t numbers[RP_REG_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    return numbers[place];
}

#endif
