/*
 * The quota holds a spool to its size and its age, and drops the oldest files first. The service
 * enforces it, and so does each host on the sampler's thread, so that it holds with no service. So
 * it never allocates or waits for a lock, and does a bounded amount of work. The ledger keeps the
 * place, and the next caller, in any process, goes on from there.
 */
#ifndef RP_SPOOL_QUOTA_H
#define RP_SPOOL_QUOTA_H

#include "base/macros.h"
#include "spool/format/ledger.h"

#define RP_QUOTA_DEFAULT_SIZE (512 * RP_MIB)
#define RP_QUOTA_LEAST_SIZE (64 * RP_KIB)
#define RP_QUOTA_DEFAULT_AGE_NS (RP_SECOND * 30 * 86400)
#define RP_QUOTA_LONGEST_AGE_NS (RP_SECOND * 3650 * 86400)
#define RP_QUOTA_SWEEP_INTERVAL_NS (300 * RP_SECOND)

/* A step is about one look at a file. */
#define RP_QUOTA_FEW_STEPS 256
#define RP_QUOTA_MANY_STEPS 4096

/* One caller's own. It starts at zero, but for what the caller sets. */
struct rp_quota {
    uint64_t size_limit;  /* 0: the spool's own, which is the last that anyone gave */
    int64_t age_limit_ns; /* likewise */
    uint64_t added_bytes; /* rp_quota_charge of what was written since the last success */
    bool starts_over;     /* sweep now, from the start */
    uint64_t dropped_over_size, dropped_over_age; /* by this caller */
    struct rp_ledger ledger;
};

/* What a file of this size counts as: whole blocks, which bounds the number of files too. */
uint64_t rp_quota_charge(uint64_t size);

uint64_t rp_quota_size_limit(const struct rp_ledger_page *page);
int64_t rp_quota_age_limit_ns(const struct rp_ledger_page *page);

/* The host needs the last of the disk, and so does a service, which exports before it deletes. */
bool rp_quota_is_disk_short(int folder);

/* `spool` is open. Returns 0, 1 when work remains, or fails as rp_ledger_open and _save do. */
int rp_quota_enforce(struct rp_quota *quota, int spool, int steps);

#endif
