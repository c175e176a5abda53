/*
 * Takes out of a thread's running samples what the kernel's tick cannot have met evenly. Accounting
 * calls it for each thread, before it spreads that thread's CPU time.
 */
#ifndef RP_EXPORTER_TICK_BIAS_H
#define RP_EXPORTER_TICK_BIAS_H

#include "exporter/observations.h"

struct rp_tick_bias {
    bool misses_work; /* the samples stand for no more than their own weight */
    bool is_uneven;   /* a sample says little of the work just before it */
    double doubt;     /* the share of the CPU time by which any one function's may be off */
};

/* `is_crowded`: it often waited for a CPU. False when memory ran out. */
bool rp_tick_bias_remove(const struct rp_window *window, struct rp_observations *running,
                         const struct rp_observations *blocked, int64_t cpu_ns, bool is_crowded,
                         struct rp_tick_bias *bias);

#endif
