/*
 * A thread queues for a CPU after it was pushed off one, which is at a running stack, or after it
 * was woken, which is inside a wait. This divides its queued time between the two, and gives it
 * stacks and moments. Accounting calls it for each thread.
 */
#ifndef RP_EXPORTER_QUEUEING_H
#define RP_EXPORTER_QUEUEING_H

#include "exporter/observations.h"

/* What was measured of one thread, or of a group of short-lived ones, and what ticks found. */
struct rp_ticks {
    double life_ns, cpu_ns; /* the first without the time in which the sampler was away */
    double running_ns, blocked_ns;
    double preempted_ns, woken_ns; /* the part of each in which it was queued */
    double interval_ns;            /* the longest that one look stood for */
};

struct rp_queued {
    double preempted_ns, woken_ns;
};

/* From the ticks alone. The two add up to at most the time off the CPU. */
struct rp_queued rp_queueing_estimate(const struct rp_ticks *ticks);

/* Likewise, where the kernel measured their sum. `away_ns` is the time that the sampler missed. */
struct rp_queued rp_queueing_divide(const struct rp_ticks *ticks, double queued_ns, double away_ns);

/* Moves the end of each wait in which its thread was already woken to `turns`. */
bool rp_queueing_cut_waits(struct rp_observations *waits, struct rp_observations *turns);

/*
 * `turns` are the spans in which ticks found the thread queued. Each that has no stack gets that of
 * the next of `seen`. What they cannot explain of `total_ns` is added evenly along `seen`. False
 * when memory ran out.
 */
bool rp_queueing_place(struct rp_observations *turns, const struct rp_observations *seen,
                       int64_t total_ns, int64_t period_ns);

#endif
