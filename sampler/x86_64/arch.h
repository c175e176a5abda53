/*
 * This is what the sampler needs of x86-64, and each CPU has a header of this name. The signal
 * handler and the sampler's thread both call it.
 */
#ifndef RP_SAMPLER_ARCH_H
#define RP_SAMPLER_ARCH_H

#include "sampler/code.h"
#include "sampler/registers.h"

/* Not memcpy: a sanitizer in the host would object to a read of its guard zones. */
static inline void rp_arch_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* A return address without its signature, of which this CPU has none. */
static inline uint64_t rp_arch_strip(uint64_t address)
{
    return address;
}

#endif
