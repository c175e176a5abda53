/*
 * Verifies a fetched document of flags, and makes it the spool's remote layer if it is newer than
 * the stored one. The poller calls it on its thread, after each fetch.
 */
#ifndef RP_SERVICE_REMOTE_UPDATE_H
#define RP_SERVICE_REMOTE_UPDATE_H

#include "base/buffer.h"
#include "transport/destination.h"
#include "transport/signature.h"

/*
 * Where signed flags come from, and who may sign them. Plain data, which the poller copies.
 * Nothing is fetched unless the server is configured.
 */
struct rp_remote_source {
    struct rp_destination server;
    char key_file[PATH_MAX]; /* absolute */
    struct rp_public_keys keys;
    int64_t interval_ns;
};

/*
 * Stores the document if one of the keys signed it and its version is above the stored one's,
 * and repairs a damaged one from its copy.
 * Returns NULL when it is in force, now or since before, and else the reason as a word of
 * docs/reference/service.md. `new_version` is 0 unless this call stored it.
 */
const char *rp_remote_update(const char *spool, const struct rp_remote_source *source,
                             const struct rp_buffer *document, uint64_t *new_version,
                             struct rp_error *error);

#endif
