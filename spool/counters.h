/*
 * These functions add to the ledger's counters, and name them for the CLI. The service's threads
 * call them: unlike a host, a service can wait a moment for the lock.
 */
#ifndef RP_SPOOL_COUNTERS_H
#define RP_SPOOL_COUNTERS_H

#include "base/error.h"
#include "spool/format/ledger.h"

struct rp_counter_info {
    const char *name;
    bool is_loss;
    const char *meaning;
};

extern const struct rp_counter_info rp_counter_table[RP_COUNTER_COUNT];

/* Adds the counts to the spool's, and zeroes them. After a failure they are as they were. */
int rp_counters_add(const char *spool, struct rp_counts *counts, struct rp_error *error);

/* The same, and in the same step for the costs of every cohort. */
int rp_counters_add_with_costs(const char *spool, struct rp_counts *counts,
                               struct rp_cost costs[RP_LEDGER_COHORTS], struct rp_error *error);

/* Puts a failure of rp_ledger_open, _save or _peek into words, and returns it. */
int rp_counters_explain(const char *spool, int result, struct rp_error *error);

#endif
