/*
 * Watched threads say here when they take up work and when they are done, with no lock and no
 * system call. The hang detector and the observer read that on the sampler's thread. Times are on
 * the monotonic clock.
 */
#ifndef RP_SAMPLER_WATCHDOG_H
#define RP_SAMPLER_WATCHDOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_MAX_WATCHED 64

/* For the calling thread. A threshold of 0 stops. Returns 0, -ERANGE or -ENOMEM. */
int rp_watchdog_watch(int64_t threshold_ns);
/* Ends its last piece of work, and may begin the next. -ENOENT: it is not watched. */
int rp_watchdog_mark(bool is_busy);

struct rp_work {
    uint64_t thread;
    int64_t threshold_ns, start_ns;
    int64_t end_ns; /* 0 while it goes on */
};

/* The rest are for the sampler's thread, and take a slot below this count. */
size_t rp_watchdog_slot_count(void);
bool rp_watchdog_is_used(void);
/* Its thread is 0 if the slot is free, and its start is 0 if that thread is idle. */
struct rp_work rp_watchdog_current(size_t slot);
/* The oldest work that passed its threshold, if that has ended by `until_ns`. */
bool rp_watchdog_take_finished(size_t slot, int64_t until_ns, struct rp_work *work);
/* How many of those found no room since the last call. */
uint64_t rp_watchdog_take_dropped(size_t slot);

#endif
