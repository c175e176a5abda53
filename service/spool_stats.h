/*
 * Adds what the service exports to the spool's counters and notes, and enforces the spool's quota.
 * The publisher and the service's loop call it, on the service's thread.
 */
#ifndef RP_SERVICE_SPOOL_STATS_H
#define RP_SERVICE_SPOOL_STATS_H

#include <stdatomic.h>

#include "exporter/exporter.h"
#include "service/notes.h"
#include "service/service_types.h"
#include "spool/quota.h"

/* Belongs to the service's thread. */
struct rp_spool_stats {
    const struct rp_service_options *options;
    struct rp_counts counts; /* not yet in the ledger, and nor are the next */
    struct rp_cost costs[RP_LEDGER_COHORTS];
    struct rp_notes notes;
    bool has_counts, has_notes; /* that are yet to be stored */
    int64_t counts_due_ns, quota_due_ns;
    struct rp_error last_warning;
    struct rp_quota quota;
};

/* `stats` is zeroed. */
void rp_spool_stats_open(struct rp_spool_stats *stats, const struct rp_service_options *options);

/* For windows that are now in the outbox. */
void rp_spool_stats_record(struct rp_spool_stats *stats, const struct rp_window *windows,
                           size_t count, const struct rp_export *export);

/* Stores what is pending, and enforces the quota until that is done or the deadline is past. */
void rp_spool_stats_flush(struct rp_spool_stats *stats, const _Atomic int64_t *deadline_ns);

#endif
