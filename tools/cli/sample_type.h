/*
 * This picks the sample type that --by names. `rumprof top` and `rumprof view --folded` call it on
 * the main thread.
 */
#ifndef RP_TOOLS_CLI_SAMPLE_TYPE_H
#define RP_TOOLS_CLI_SAMPLE_TYPE_H

#include "proto/profile.h"
#include "tools/cli/commands.h"

/* Sets the type's index, or says why the profile has no such type. Returns an exit status. */
int rp_cli_choose_type(const struct rp_options *options, const struct rp_profile *profile,
                       int *type);

#endif
