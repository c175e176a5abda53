#include "spool/format/age_histogram.h"

#include <stdbool.h>

static void merge_lightest_pair(struct rp_age_histogram *histogram)
{
    struct rp_age_bucket *buckets = histogram->buckets;
    uint64_t first = 0;
    for (uint64_t i = 1; i + 1 < histogram->count; i++)
        if (buckets[i].bytes + buckets[i + 1].bytes <
            buckets[first].bytes + buckets[first + 1].bytes)
            first = i;
    buckets[first].last_ns = buckets[first + 1].last_ns;
    buckets[first].bytes += buckets[first + 1].bytes;
    histogram->count--;
    for (uint64_t i = first + 1; i < histogram->count; i++)
        buckets[i] = buckets[i + 1];
}

static bool add_to_bucket(struct rp_age_histogram *histogram, int64_t time_ns, uint64_t bytes)
{
    for (uint64_t i = 0; i < histogram->count; i++) {
        if (histogram->buckets[i].first_ns <= time_ns && time_ns <= histogram->buckets[i].last_ns) {
            histogram->buckets[i].bytes += bytes;
            return true;
        }
    }
    return false;
}

void rp_age_histogram_add(struct rp_age_histogram *histogram, int64_t time_ns, uint64_t bytes)
{
    if (add_to_bucket(histogram, time_ns, bytes))
        return;
    uint64_t at = histogram->count++;
    for (; at > 0 && histogram->buckets[at - 1].last_ns > time_ns; at--)
        histogram->buckets[at] = histogram->buckets[at - 1];
    histogram->buckets[at] = (struct rp_age_bucket){time_ns, time_ns, bytes};
    if (histogram->count == RP_AGE_BUCKETS)
        merge_lightest_pair(histogram);
}

int64_t rp_age_histogram_cutoff_ns(const struct rp_age_histogram *histogram, uint64_t bytes,
                                   uint64_t slack)
{
    const struct rp_age_bucket *bucket = histogram->buckets;
    for (; bucket + 1 < histogram->buckets + histogram->count && bucket->bytes < bytes; bucket++)
        bytes -= bucket->bytes;
    return bucket->bytes <= bytes + slack ? bucket->last_ns : bucket->first_ns;
}
