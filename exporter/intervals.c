#include "exporter/intervals.h"

#include <math.h>

#include "exporter/comments.h"
#include "proto/sample_types.h"

/* An interval that passes a step by no more than this is rounded down to it. */
#define SLACK 1.1
#define MAX_INTERVAL_NS 1e18

void rp_intervals_add(struct rp_intervals *intervals, const struct rp_slice *slice,
                      int64_t period_ns)
{
    double time_ns = (double)RP_MAX(slice->wall_ns, slice->cpu_ns);
    intervals->time_ns += time_ns;
    if (slice->interval_ns <= 0)
        return;
    /*
     * A running slice is one sample, which may have been stretched. A brief thread's may be less,
     * but is lent to its siblings, so that it stands for a period in all.
     */
    double interval_ns = (double)RP_MAX(RP_MAX(slice->interval_ns, period_ns), slice->cpu_ns);
    /* Without states, a running sample also holds the time that its thread was queued. */
    double stretch = slice->cpu_ns > 0 ? time_ns / (double)slice->cpu_ns : 1;
    intervals->variance += time_ns * interval_ns * stretch;
    intervals->has_running_stack |=
        slice->cpu_ns > 0 || slice->marker == RP_MARKER_RUNNING_NOT_SAMPLED;
}

int64_t rp_thread_doubt_permille(const struct rp_slice *slices, size_t count)
{
    double doubt_ns = 0, cpu_ns = 0;
    for (size_t i = 0; i < count; i++) {
        doubt_ns += (double)slices[i].doubt_ns;
        cpu_ns += slices[i].interval_ns > 0 ? (double)slices[i].cpu_ns : 0;
    }
    double permille = doubt_ns > 0 && cpu_ns > 0 ? RP_MIN(1000 * doubt_ns / cpu_ns, 1000) : 0;
    int64_t whole = (int64_t)permille;
    return whole + ((double)whole < permille);
}

/* To the period times a power of the root of 2, since each value makes a label set of its own. */
static int64_t round_interval(double variance, double time_ns, int64_t period_ns)
{
    if (variance <= 0 || time_ns <= 0)
        return 0;
    double step_ns = (double)RP_MAX(period_ns, 1);
    while (step_ns * SLACK < variance / time_ns && step_ns < MAX_INTERVAL_NS)
        step_ns *= M_SQRT2;
    return (int64_t)RP_MIN(step_ns, MAX_INTERVAL_NS);
}

/* pprof drops a label of 0 that has no unit. */
static struct rp_label number_label(struct rp_profile *profile, const char *key, int64_t number)
{
    struct rp_label label = {.key = rp_profile_add_string(profile, key), .number = number};
    label.unit = number ? 0 : rp_profile_add_string(profile, RP_UNIT_NANOSECONDS);
    return label;
}

struct rp_label rp_interval_label(struct rp_profile *profile, int64_t interval_ns)
{
    return number_label(profile, RP_LABEL_INTERVAL, interval_ns);
}

size_t rp_interval_labels(struct rp_profile *profile, const struct rp_intervals *intervals,
                          int64_t doubt_permille, struct rp_label *labels)
{
    size_t count = 0;
    labels[count++] = rp_interval_label(
        profile, round_interval(intervals->variance, intervals->time_ns, profile->period));
    if (intervals->has_running_stack && doubt_permille > 0)
        labels[count++] = number_label(profile, RP_LABEL_DOUBT, doubt_permille);
    return count;
}

int64_t rp_default_interval_ns(const struct rp_profile *profile)
{
    int64_t unit_ns = rp_unit_ns(rp_profile_string(profile, profile->period_type.unit)), period_ns;
    /* Some tools write a period of 1 for none. */
    if (__builtin_mul_overflow(profile->period, unit_ns, &period_ns) || period_ns <= 1 ||
        rp_next_comment(profile, RP_COMMENT_NO_INTERVALS, &(size_t){0}))
        return 0;
    return period_ns;
}
