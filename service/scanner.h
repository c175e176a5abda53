/*
 * Goes through the windows folder, publishes the windows that their writers have finished with, and
 * batches the short ones. The loop in service.c calls it, on the service's thread.
 */
#ifndef RP_SERVICE_SCANNER_H
#define RP_SERVICE_SCANNER_H

#include <stdatomic.h>

#include "service/inventory.h"
#include "service/publisher.h"

/* Belongs to the service's thread, but for deadline_ns. */
struct rp_scanner {
    struct rp_publisher publisher;
    char folder[PATH_MAX];
    rp_inventory inventory;
    unsigned disk_failures; /* in a row, within this scan */
    int64_t disk_retry_ns;
    bool was_blocked;            /* consent or conditions cut the last scan short */
    _Atomic int64_t deadline_ns; /* past it, only the run's own windows are worked on */
};

/* Publishes what is due, or all. Returns when it next has work that no event will announce. */
int64_t rp_scanner_scan(struct rp_scanner *scanner, bool everything);

/* Publishes all that is finished, due or not. Returns 0 unless it failed or was blocked. */
size_t rp_scanner_flush(struct rp_scanner *scanner);

/* Flushes, and shows the run's own unfinished windows to the callback. */
void rp_scanner_finish(struct rp_scanner *scanner);

#endif
