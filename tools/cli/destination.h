/*
 * The options that say where to upload, and the destination that they resolve to. `rumprof run`,
 * `rumprof send` and `rumprof service` call it on their main thread.
 */
#ifndef RP_TOOLS_CLI_DESTINATION_H
#define RP_TOOLS_CLI_DESTINATION_H

#include "sdk/settings/options.h"
#include "transport/destination_options.h"

#define RP_DESTINATION_OPTIONS                                                                     \
    (RP_OPTION_BIT(ENDPOINT) | RP_OPTION_BIT(PROTOCOL) | RP_OPTION_BIT(CA_FILE) |                  \
     RP_OPTION_BIT(API_KEY_FILE) | RP_OPTION_BIT(CLIENT_TOKEN_FILE) |                              \
     RP_OPTION_BIT(PLAIN_SECRETS) | RP_OPTION_BIT(UPLOAD_TIMEOUT) | RP_OPTION_BIT(RETRY_DELAY))

int rp_cli_resolve_destination(const struct rp_options *options, struct rp_destination *destination,
                               struct rp_error *error);

#endif
