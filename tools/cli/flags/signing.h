/*
 * The subcommands `rumprof flags keygen` and `rumprof flags sign`. command.c lists them, and the
 * CLI runs them on its main thread.
 */
#ifndef RP_TOOLS_CLI_FLAGS_SIGNING_H
#define RP_TOOLS_CLI_FLAGS_SIGNING_H

#include "tools/cli/commands.h"

extern const struct rp_command rp_flags_keygen_command, rp_flags_sign_command;

#endif
