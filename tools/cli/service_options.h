/* The options of a service that the CLI starts. The commands call this on the main thread. */
#ifndef RP_TOOLS_CLI_SERVICE_OPTIONS_H
#define RP_TOOLS_CLI_SERVICE_OPTIONS_H

#include "sdk/settings/settings.h"
#include "service/service_types.h"

/* Those that every command sets. The result points into the arguments. */
static inline struct rp_service_options
rp_cli_service_options(const struct rp_settings *settings, const struct rp_destination *destination,
                       const struct rp_remote_source *remote, bool debuginfod,
                       struct rp_logger logger)
{
    return (struct rp_service_options){
        .spool = settings->spool,
        .spool_size = settings->spool_size,
        .spool_age_ns = settings->spool_age_ns,
        .destination = destination,
        .remote = remote,
        .debuginfod = debuginfod,
        .logger = logger,
    };
}

#endif
