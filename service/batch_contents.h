/*
 * Reads the windows of a batch's folder into memory, and sorts out those that cannot be used. The
 * scanner calls it on the service's thread, before it publishes the batch.
 */
#ifndef RP_SERVICE_BATCH_CONTENTS_H
#define RP_SERVICE_BATCH_CONTENTS_H

#include "service/publisher.h"
#include "spool/files.h"

struct rp_unusable_file {
    char path[PATH_MAX];
    struct rp_error reason;
};

struct rp_batch_contents {
    RP_ARRAY(struct rp_window) windows;
    RP_ARRAY(struct rp_unusable_file) unusable;
    /* Of unusable windows too: a power cut may have emptied one after the entry was stored. */
    RP_ARRAY(struct rp_window_id) ids;
    rp_names names;
};

/* Whether this result of rp_window_read would be the same at every attempt. */
bool rp_is_unusable_window(int result);

/* Fills a zeroed `batch`; free it whatever the result. */
int rp_batch_contents_read(struct rp_batch_contents *batch, const char *folder,
                           struct rp_error *error);
void rp_batch_contents_free(struct rp_batch_contents *batch);

#endif
