/*
 * These functions read CPU clocks, and manage the timers on them that sample running threads. The
 * host's threads and the sampler's both call them, and all are safe in a signal handler.
 */
#ifndef RP_SAMPLER_LINUX_TIMER_H
#define RP_SAMPLER_LINUX_TIMER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "sampler/linux/signals.h"

/* A thread's precise CPU time, or the caller's for 0. Negative once the thread is gone. */
int64_t rp_thread_cpu_ns(int task);
int64_t rp_thread_user_ns(int task); /* in whole ticks of the kernel */
int64_t rp_process_cpu_ns(void);
/* Anyone may read it. Negative for a process that has been reaped, and for a thread's id. */
int64_t rp_other_process_cpu_ns(int process);

/*
 * A timer's signal carries the bounds of its thread's stack, so the handler needs no table and no
 * thread-local storage. The top byte marks the signal as ours; then come 36 bits for the stack's
 * top and 20 for its size, both in units of 4 KiB.
 */
#define RP_BOUNDS_MARK UINT64_C(0xa7)
#define RP_BOUNDS_UNKNOWN (RP_BOUNDS_MARK << 56)
uint64_t rp_bounds_pack(uint64_t low, uint64_t high);

static inline bool rp_signal_is_sample(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && (uint64_t)info->si_value.sival_ptr >> 56 == RP_BOUNDS_MARK;
}

static inline uint64_t rp_bounds_high(uint64_t bounds)
{
    return (bounds << 8 >> 28) << 12;
}

static inline bool rp_bounds_hold(uint64_t bounds, uint64_t address)
{
    return rp_bounds_high(bounds) - address - 1 < (bounds & 0xfffff) << 12;
}

/* Returns the timer, not yet armed, or a negative errno value. */
int rp_timer_create(int task, uint64_t bounds, int signal);

/*
 * Arms it at a random phase, and with a period near period_ns, which it returns. A fixed period
 * would lock onto work of the same period.
 */
int64_t rp_timer_arm(int timer, int64_t period_ns, uint64_t random);

/* Orphaned: its thread has ended, even if that thread's id is in use again. */
enum rp_timer_health { RP_TIMER_ARMED, RP_TIMER_ORPHANED, RP_TIMER_DELETED };
enum rp_timer_health rp_timer_health(int timer);

void rp_timer_delete(int timer);

#endif
