/* Where signed flags come from, and who may sign them. */
#ifndef RP_SERVICE_REMOTE_SOURCE_H
#define RP_SERVICE_REMOTE_SOURCE_H

#include "sdk/settings/options.h"
#include "transport/destination.h"
#include "transport/signature.h"

#define RP_REMOTE_OPTIONS                                                                          \
    (RP_OPTION_BIT(FLAGS_URL) | RP_OPTION_BIT(FLAGS_KEY) | RP_OPTION_BIT(FLAGS_INTERVAL))

/* Plain data. Nothing is fetched unless the server is configured. */
struct rp_remote_source {
    struct rp_destination server;
    char key_file[PATH_MAX]; /* absolute */
    struct rp_public_keys keys;
    int64_t interval_ns;
};

/* Checks the options and reads the keys. Touches no network. */
int rp_remote_source_resolve(const struct rp_options *options, struct rp_remote_source *source,
                             struct rp_error *error);

#endif
