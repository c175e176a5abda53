/*
 * This builds the environment of the profiled command: ours, plus the preload library and the
 * settings. `rumprof run` calls it on the main thread, before it starts the command.
 */
#ifndef RP_TOOLS_CLI_RUN_ENVIRONMENT_H
#define RP_TOOLS_CLI_RUN_ENVIRONMENT_H

#include "sdk/settings/settings.h"

/* Owns its strings, and ends with NULL. */
typedef RP_ARRAY(char *) rp_run_environment;

/* Fills a zeroed environment; free it whatever the result. */
int rp_run_environment_build(rp_run_environment *environment, const struct rp_options *options,
                             const struct rp_settings *settings, const char *run_id,
                             struct rp_error *error);
void rp_run_environment_free(rp_run_environment *environment);

#endif
