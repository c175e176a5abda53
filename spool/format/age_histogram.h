/*
 * This histogram tells how many bytes are older than a given time, for any number of files in a
 * fixed space, by merging neighbours. The quota fills it, on any thread that holds the ledger's
 * lock.
 */
#ifndef RP_SPOOL_FORMAT_AGE_HISTOGRAM_H
#define RP_SPOOL_FORMAT_AGE_HISTOGRAM_H

#include <stdint.h>

#define RP_AGE_BUCKETS 96

/* Stored in the ledger. A zeroed one is empty. */
struct rp_age_histogram {
    uint64_t count;
    struct rp_age_bucket {
        int64_t first_ns, last_ns;
        uint64_t bytes;
    } buckets[RP_AGE_BUCKETS]; /* oldest first, and apart; the last is spare */
};

void rp_age_histogram_add(struct rp_age_histogram *histogram, int64_t time_ns, uint64_t bytes);

/*
 * The time up to which files hold that many bytes. Where the buckets are too coarse to hit that
 * within `slack`, it errs on the early side, but takes in at least one file. Not if empty.
 */
int64_t rp_age_histogram_cutoff_ns(const struct rp_age_histogram *histogram, uint64_t bytes,
                                   uint64_t slack);

#endif
