/*
 * The budget holds the sampler to 2% of one core plus 0.5% of the host's CPU time. The loop charges
 * it at each checkpoint, on the sampler's thread, and stretches its interval as told.
 */
#ifndef RP_SAMPLER_BUDGET_H
#define RP_SAMPLER_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

struct rp_budget {
    int64_t credit_ns;
    double stretch;            /* multiplies the sampling interval; at least 1 */
    double load_without_ticks; /* of the last spell, if that had no tick; else 0 */
};

struct rp_spending {
    int64_t elapsed_ns, host_cpu_ns, own_cpu_ns;
    bool ticked; /* a spell without a tick says nothing about what ticks cost */
};

struct rp_budget rp_budget_start(void);
void rp_budget_charge(struct rp_budget *budget, struct rp_spending spending);

#endif
