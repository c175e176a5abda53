/*
 * remote.json, which records how fetching the signed flags is going. The poller's thread stores it,
 * and `rumprof status` shows it. No decision depends on it.
 */
#ifndef RP_SERVICE_REMOTE_REMOTE_STATE_H
#define RP_SERVICE_REMOTE_REMOTE_STATE_H

#include <stdint.h>

#include "base/error.h"

#define RP_REMOTE_STATE_FILE "remote.json"

struct rp_remote_failure {
    char reason[16]; /* a word that docs/reference/service.md lists */
    struct rp_error error;
};

struct rp_remote_state {
    char url[256]; /* without any secret */
    int64_t interval_ns;
    int64_t last_success_epoch_ns, last_error_epoch_ns; /* 0 for never */
    int64_t failures;                                   /* in a row */
    struct rp_remote_failure last_failure;
};

/* A missing file is a zeroed state, and so is one that cannot be read. */
int rp_remote_state_read(const char *spool, struct rp_remote_state *state, struct rp_error *error);

int rp_remote_state_store(const char *spool, const struct rp_remote_state *state,
                          struct rp_error *error);

#endif
