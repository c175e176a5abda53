/*
 * These hooks let a host's thread arm its own timer at birth, and report its birth and its end. The
 * preload library's wrappers call them on that thread. The observer sets them up, and sets the
 * timers' period from the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_THREAD_HOOKS_H
#define RP_SAMPLER_LINUX_THREAD_HOOKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Comes before the rest, and may be repeated. */
void rp_thread_hooks_prepare(bool is_wrapped);

/* In a forked child, where the number of the parent's timer could name another. */
void rp_thread_hooks_forget_parent(void);

/* For a thread that is older than the sampler. A deferred timer is left to the first tick. */
void rp_thread_hooks_adopt_caller(bool defers_timer);

/* The period for new threads' timers, or 0 while no timer may be armed. */
void rp_thread_hooks_set_period(int64_t period_ns);

/* The first thing that a new thread does. stack_size is 0 when it is not known. */
void rp_thread_hooks_begin(uint64_t start_routine, size_t stack_size);

/* Lets a thread mute a timer that the sampler made for it. */
void rp_thread_hooks_lend_timer(int task, int timer);

/* The host's signal needs the next two, so the stub has its own. Both are signal-safe. */

/*
 * Deletes the calling thread's timer, since it is to go on with `mask`, which blocks the signal. It
 * gets another once that is open again, or from the stub one that sends the spare signal.
 */
void rp_thread_hooks_mute(uint64_t mask);

/* The calling thread is about to install a handler that cannot share the signal. */
void rp_thread_hooks_yield_signal(void);

#endif
