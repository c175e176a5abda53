/*
 * A window's identity, which both its first record and its file's name hold. The scanner collects
 * these on the service's thread, and the publisher derives an entry's idempotency key from them.
 */
#ifndef RP_SERVICE_WINDOW_ID_H
#define RP_SERVICE_WINDOW_ID_H

#include "spool/format/window.h"

struct rp_window_id {
    const char *runtime_id;
    uint64_t sequence, start_epoch_ns;
};

/* It points into the window. */
struct rp_window_id rp_window_id_of(const struct rp_window *window);

/* It points into the name, which is cut up. False when no host would give a window that name. */
bool rp_window_id_from_name(char *name, struct rp_window_id *id);

#endif
