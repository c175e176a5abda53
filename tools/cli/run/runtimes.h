/*
 * This tells from a profile which flags a language's runtime needs for whole, named stacks. The
 * summary of `run` and `attach` calls it, on the main thread.
 */
#ifndef RP_TOOLS_CLI_RUN_RUNTIMES_H
#define RP_TOOLS_CLI_RUN_RUNTIMES_H

#include "proto/profile.h"

/* `interpreter` is the path of one that ran, or NULL. */
void rp_runtimes_advise(const struct rp_profile *profile, const char *interpreter);

#endif
