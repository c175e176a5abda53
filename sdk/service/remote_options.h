/*
 * Reads the options that say where remote flags come from. librumprof-service, `rumprof run` and
 * `rumprof service` call it on their own thread, before they start a service.
 */
#ifndef RP_SDK_SERVICE_REMOTE_OPTIONS_H
#define RP_SDK_SERVICE_REMOTE_OPTIONS_H

#include "sdk/settings/options.h"
#include "service/remote/update.h"

#define RP_REMOTE_OPTIONS                                                                          \
    (RP_OPTION_BIT(FLAGS_URL) | RP_OPTION_BIT(FLAGS_KEY) | RP_OPTION_BIT(FLAGS_INTERVAL))

/* Checks the options and reads the keys. Touches no network. */
int rp_remote_source_resolve(const struct rp_options *options, struct rp_remote_source *source,
                             struct rp_error *error);

#endif
