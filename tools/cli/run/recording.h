/*
 * These are the steps that `rumprof run` and `rumprof attach` share: they read the settings, start
 * the observer and the service, and at the end save the profile and summarize it. Both commands
 * call them in this order, on the main thread. A step that fails has said why.
 */
#ifndef RP_TOOLS_CLI_RUN_RECORDING_H
#define RP_TOOLS_CLI_RUN_RECORDING_H

#include "sdk/service/remote_options.h"
#include "tools/cli/commands.h"
#include "tools/cli/run/run_state.h"

#define RP_RECORDING_OPTIONS                                                                       \
    (RP_SETTINGS_OPTIONS | RP_DESTINATION_OPTIONS | RP_REMOTE_OPTIONS | RP_OPTION_BIT(OUTPUT) |    \
     RP_OPTION_BIT(DEBUGINFOD) | RP_OPTION_BIT(DEBUG_DIR) | RP_OPTION_BIT(QUOTA_URL) |             \
     RP_OPTION_BIT(OBSERVER) | RP_OPTION_BIT(SAMPLER))

void rp_recording_init(struct rp_run *run, const struct rp_options *options);

/* Once run->program is known. `name` names the service when nothing else does. */
int rp_recording_read_settings(struct rp_run *run, const char *name);

/* Blocks every signal, and starts the service's threads. With --exec it does neither. */
int rp_recording_start(struct rp_run *run);

void rp_recording_finish(struct rp_run *run);

/* After any of the steps. */
void rp_recording_free(struct rp_run *run);

#endif
