/*
 * Decides which windows wait for others, so that a thousand short-lived processes make one upload
 * and not a thousand. The scanner asks on the service's thread. These are plain functions of their
 * inputs.
 */
#ifndef RP_SERVICE_BATCH_POLICY_H
#define RP_SERVICE_BATCH_POLICY_H

#include "spool/format/entry.h"
#include "spool/format/window.h"

/* A batch is read into memory at once. */
#define RP_BATCH_MAX_WINDOWS 2048
#define RP_BATCH_MAX_BYTES (16 * RP_MIB)

struct rp_batch_member {
    uint8_t group[RP_DIGEST_SIZE]; /* equal for windows that can share an event */
    int64_t start_epoch_ns, length_ns;
    int64_t due_ns; /* on the monotonic clock */
    size_t size;
};

/*
 * True, and fills `member`, for the only window of a process that ended before it was full, unless
 * it is a launch or has views or RUM events.
 */
bool rp_batch_accepts_window(const struct rp_window *window, int64_t now_ns, int64_t now_epoch_ns,
                             struct rp_batch_member *member);

/* Whether a window belongs in the batch that `first`, an older one, begins. */
bool rp_batch_accepts_member(const struct rp_batch_member *first,
                             const struct rp_batch_member *other);

#endif
