/*
 * This clock tells which files are too old, even when the wall clock jumps: a file expires only
 * once the machine has run for the whole limit since it was made. The quota advances it, on any
 * thread that holds the ledger's lock.
 */
#ifndef RP_SPOOL_FORMAT_AGE_H
#define RP_SPOOL_FORMAT_AGE_H

#include "base/clock.h"

#define RP_AGE_STEPS 8

/* Stored in the ledger. A zeroed one trusts the first wall time that it sees. */
struct rp_age_clock {
    int64_t steady_ns;    /* running time, added up across reboots */
    int64_t monotonic_ns; /* at the last reading */
    int64_t offset_ns;    /* the wall clock minus steady_ns */
    struct rp_age_step {
        int64_t offset_ns; /* before the wall clock jumped forward */
        int64_t until_ns;  /* on steady_ns: when every file of that time has expired */
    } steps[RP_AGE_STEPS];
};

/* Takes a reading, and returns the wall time before which files have expired. */
int64_t rp_age_advance(struct rp_age_clock *clock, int64_t monotonic_ns, int64_t epoch_ns,
                       int64_t limit_ns);

#endif
