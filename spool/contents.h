/*
 * This measures what a spool holds, as its quota counts it. The CLI and the service call it on any
 * thread. It changes nothing, and takes no lock.
 */
#ifndef RP_SPOOL_CONTENTS_H
#define RP_SPOOL_CONTENTS_H

#include <stdint.h>

#include "base/error.h"

struct rp_contents_group {
    uint64_t count, bytes;
    int64_t oldest_epoch_ns; /* when count is not 0 */
};

struct rp_contents {
    struct rp_contents_group open_windows; /* being written, or left by a process that died */
    struct rp_contents_group windows, entries, aside;
    struct rp_contents_group pending; /* windows, open or sealed, that await consent */
    struct rp_contents_group late_events;
};

int rp_contents_measure(const char *spool, struct rp_contents *contents, struct rp_error *error);
uint64_t rp_contents_bytes(const struct rp_contents *contents);

#endif
