/*
 * Where signed flags come from, and who may sign them. sdk/service/remote_options.h fills this
 * before a service starts, and the poller's thread works on its own copy.
 */
#ifndef RP_SERVICE_REMOTE_REMOTE_SOURCE_H
#define RP_SERVICE_REMOTE_REMOTE_SOURCE_H

#include "transport/destination.h"
#include "transport/signature.h"

/* Plain data. Nothing is fetched unless the server is configured. */
struct rp_remote_source {
    struct rp_destination server;
    char key_file[PATH_MAX]; /* absolute */
    struct rp_public_keys keys;
    int64_t interval_ns;
};

#endif
