/*
 * This is what the sampler needs of arm64, and each CPU has a header of this name. The signal
 * handler and the sampler's thread both call it.
 */
#ifndef RP_SAMPLER_ARCH_H
#define RP_SAMPLER_ARCH_H

#include "sampler/code.h"
#include "sampler/registers.h"

/* Not memcpy: a sanitizer in the host would object to a read of its guard zones. */
static inline void rp_arch_copy(void *to, const void *from, size_t size)
{
    uint64_t low, high;
    for (; size >= 16; size -= 16)
        __asm__ volatile("ldp %0, %1, [%3], #16\n\tstp %0, %1, [%2], #16"
                         : "=&r"(low), "=&r"(high), "+r"(to), "+r"(from)
                         :
                         : "memory");
    for (; size > 0; size--)
        __asm__ volatile("ldrb %w0, [%2], #1\n\tstrb %w0, [%1], #1"
                         : "=&r"(low), "+r"(to), "+r"(from)
                         :
                         : "memory");
}

/* A return address without its signature. Only the CPU knows how many bits that takes. */
static inline uint64_t rp_arch_strip(uint64_t address)
{
    /* xpaclri, which does nothing on a CPU without pointer authentication. */
    __asm__("mov x30, %0\n\thint #7\n\tmov %0, x30" : "+r"(address) : : "x30");
    return address;
}

#endif
