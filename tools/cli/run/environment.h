/*
 * This builds the environment of the profiled command: ours, plus the preload library and the
 * settings. `rumprof run` calls it on the main thread, before it starts the command.
 */
#ifndef RP_TOOLS_CLI_RUN_ENVIRONMENT_H
#define RP_TOOLS_CLI_RUN_ENVIRONMENT_H

#include "sdk/settings/settings.h"
#include "spool/files.h"

/* Fills a zeroed environment, and ends it with NULL; free it whatever the result. */
int rp_run_environment_build(rp_names *environment, const struct rp_options *options,
                             const struct rp_settings *settings, const char *run_id,
                             struct rp_error *error);

#endif
