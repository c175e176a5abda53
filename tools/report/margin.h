/*
 * How far sampling may have put a time from the truth. docs/reference/profiles.md#error-margins
 * gives the arithmetic, which the viewer's model/margin.js repeats for its selections. Nothing here
 * has state: any thread may call it.
 */
#ifndef RP_TOOLS_REPORT_MARGIN_H
#define RP_TOOLS_REPORT_MARGIN_H

#include "proto/profile.h"

/* What the labels of a sample say of one of its values. */
struct rp_sampling {
    double interval; /* in the value's unit. 0: it was only measured. Negative: it is unknown */
    double doubt;    /* the share of the value that counts as its thread's systematic error */
};

/* `default_ns` is from rp_default_interval_ns. Only wall time, CPU time, samples and weights have
 * an interval. */
struct rp_sampling rp_sampling_of(const struct rp_profile *profile, uint32_t labels, int type,
                                  int64_t default_ns);

/* Sums over some samples, in the unit of their values. A zeroed one has none. */
struct rp_uncertainty {
    double sampled;  /* the time that has an interval */
    double variance; /* each value, multiplied by its interval */
    double doubt;
    bool is_unknown; /* some time has no known interval */
};

struct rp_uncertainty rp_uncertainty_of(int64_t value, struct rp_sampling sampling);

static inline void rp_uncertainty_add(struct rp_uncertainty *sum, const struct rp_uncertainty *more)
{
    sum->sampled += more->sampled;
    sum->variance += more->variance;
    sum->doubt += more->doubt;
    sum->is_unknown |= more->is_unknown;
}

/*
 * The true time of `part` is within this much of its figure 95 times in 100, or more. `whole` holds
 * it, and has a measured total: a profile, or whole threads. 0 if the part has no margin.
 */
int64_t rp_margin(const struct rp_uncertainty *part, const struct rp_uncertainty *whole);

#endif
