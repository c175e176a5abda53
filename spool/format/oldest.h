/*
 * How many bytes are older than any given time, for any number of files in a fixed space. With
 * too many, neighbours in time are merged.
 */
#ifndef RP_SPOOL_FORMAT_OLDEST_H
#define RP_SPOOL_FORMAT_OLDEST_H

#include <stdint.h>

#define RP_OLDEST_GROUPS 96

/* Stored in the ledger. A zeroed one is empty. */
struct rp_oldest {
    uint64_t count;
    struct rp_oldest_group {
        int64_t first_ns, last_ns;
        uint64_t bytes;
    } groups[RP_OLDEST_GROUPS]; /* oldest first, and apart; the last is spare */
};

void rp_oldest_add(struct rp_oldest *oldest, int64_t time_ns, uint64_t bytes);

/*
 * The time up to which files hold that many bytes. Where the groups are too coarse to hit that
 * within `slack`, it errs on the early side, but takes in at least one file. Not if empty.
 */
int64_t rp_oldest_cutoff_ns(const struct rp_oldest *oldest, uint64_t bytes, uint64_t slack);

#endif
