#ifndef TESTS_PROGRAMS_NAMES_SPIN_H
#define TESTS_PROGRAMS_NAMES_SPIN_H

#include <time.h>

/* Computes for 0.2 s of CPU time, right where it stands. */
#define SPIN()                                                                                     \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)                               \
        for (unsigned i = 0, sum = 1; i < 1000000; i++)                                            \
    __asm__ volatile("" : "+r"(sum))

/*
 * The thread's CPU time as the kernel's ticks have charged it. Timers fire on those ticks, so work
 * that is timed by this gets its samples on a busy machine too.
 */
static inline long ticked_ms(void)
{
    const clockid_t own_ticked_clock = -4;
    struct timespec time = {0};
    clock_gettime(own_ticked_clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

#define KEEP_FRAME() __asm__ volatile("" ::: "memory") /* after a call: it is no tail call */

#endif
