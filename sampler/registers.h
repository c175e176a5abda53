/*
 * These are a thread's registers, as far as they are known. The signal handler or /proc supplies
 * them, and the unwinder steps them from frame to frame on the sampler's thread.
 */
#ifndef RP_SAMPLER_REGISTERS_H
#define RP_SAMPLER_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>

#include "cpu.h"

struct rp_registers {
    uint64_t value[RP_REG_COUNT];
    uint64_t known; /* a bit for each register */
};

static inline void rp_register_set(struct rp_registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline bool rp_register_known(const struct rp_registers *registers, uint64_t number)
{
    return number < RP_REG_COUNT && (registers->known >> number & 1);
}

#endif
