/* These random numbers are for jitter and ids, not secrets. They are safe on any thread. */
#ifndef RP_BASE_RANDOM_H
#define RP_BASE_RANDOM_H

#include <stdint.h>

/* Differs between calls and between processes, also after fork. */
uint64_t rp_random_seed(void);

/* The next number of the sequence that `state` began with. */
uint64_t rp_random_next(uint64_t *state);

/* Spreads every bit of `value` over the result; also serves as a hash. */
static inline uint64_t rp_mix64(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

#endif
