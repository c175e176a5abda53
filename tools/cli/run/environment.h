/*
 * This builds the environment of the profiled command: ours, plus a library to preload, the
 * observer's address and the settings. recording.c calls it on the main thread, before the observer
 * starts.
 */
#ifndef RP_TOOLS_CLI_RUN_ENVIRONMENT_H
#define RP_TOOLS_CLI_RUN_ENVIRONMENT_H

#include "sdk/settings/settings.h"
#include "spool/files.h"

/* These replace an outer run's, so that no process is profiled twice. */
struct rp_run_variables {
    const char *library;  /* the name of the stub or the preload library, or NULL */
    const char *observer; /* its address, or NULL when it is inside */
    const char *run_id;
};

/* Fills a zeroed environment, and ends it with NULL; free it whatever the result. */
int rp_run_environment_build(rp_names *environment, const struct rp_options *options,
                             const struct rp_settings *settings,
                             const struct rp_run_variables *variables, struct rp_error *error);

#endif
