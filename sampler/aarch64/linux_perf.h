/*
 * These are the registers in a perf sample on arm64, and each CPU has a header of this name. The
 * perf source uses it, on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_PERF_H
#define RP_SAMPLER_LINUX_PERF_H

#include <stdint.h>

#include "cpu.h"

/* x0 to x30, sp and pc, which perf numbers as DWARF does. */
#define RP_PERF_REGISTER_MASK ((UINT64_C(1) << RP_REG_COUNT) - 1)

/* The DWARF number of the register at that place in a sample. */
static inline unsigned rp_perf_register_number(unsigned place)
{
    return place;
}

#endif
