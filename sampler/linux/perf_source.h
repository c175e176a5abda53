/*
 * This source samples running threads with perf_event, for either target and on the observer's
 * thread. It opens an event for each thread that computes and that the timer fails, and never a
 * machine-wide one. It may run inside a host, so it allocates nothing.
 */
#ifndef RP_SAMPLER_LINUX_PERF_SOURCE_H
#define RP_SAMPLER_LINUX_PERF_SOURCE_H

#include "sampler/linux/observer_state.h"

#define RP_PERF_PARANOID_CURE "Allow it with `sysctl kernel.perf_event_paranoid=2`"

/* The target sets its `perf` before it chooses this. */
extern const struct rp_source_ops rp_perf_source;

/* Closes all of its process's events. Threads that still need one get another. */
void rp_perf_close(struct rp_observer *observer);

#endif
