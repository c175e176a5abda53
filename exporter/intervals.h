/*
 * A sample's interval is the time that one observation behind it stands for, so its value divided
 * by its interval counts them. Intervals are numeric labels, which every merge and selection keeps.
 * The exporter writes them, and tools/report/margin.h reads them, each on its own thread.
 */
#ifndef RP_EXPORTER_INTERVALS_H
#define RP_EXPORTER_INTERVALS_H

#include "exporter/accounting.h"
#include "proto/profile.h"

#define RP_MAX_INTERVAL_LABELS 2

/* The slices that make up one sample, added up. A zeroed one has none. */
struct rp_intervals {
    double time_ns;
    double variance;        /* each slice's time, multiplied by its interval */
    bool has_running_stack; /* to which the thread's doubt applies */
};

void rp_intervals_add(struct rp_intervals *intervals, const struct rp_slice *slice,
                      int64_t period_ns);

/* The doubt of one thread's slices, in thousandths of their sampled CPU time, rounded up. */
int64_t rp_thread_doubt_permille(const struct rp_slice *slices, size_t count);

/* Writes up to RP_MAX_INTERVAL_LABELS, rounded by the profile's period. Returns how many. */
size_t rp_interval_labels(struct rp_profile *profile, const struct rp_intervals *intervals,
                          int64_t doubt_permille, struct rp_label *labels);

/* The label of a sample with that interval, which is 0 if its time was only measured. */
struct rp_label rp_interval_label(struct rp_profile *profile, int64_t interval_ns);

/* The interval of the samples that have no such label: the period. 0 when that does not tell. */
int64_t rp_default_interval_ns(const struct rp_profile *profile);

#endif
