/*
 * The subcommands of `rumprof flags`, which the CLI runs on its main thread. Each is named in full,
 * as in "flags list".
 */
#ifndef RP_TOOLS_CLI_FLAGS_COMMAND_H
#define RP_TOOLS_CLI_FLAGS_COMMAND_H

#include "tools/cli/commands.h"

extern const struct rp_command rp_flags_list_command, rp_flags_get_command, rp_flags_set_command,
    rp_flags_unset_command, rp_flags_rollout_command, rp_flags_keygen_command,
    rp_flags_sign_command;

/* The table of flags, for a --help. */
void rp_flags_print_reference(FILE *stream);

#endif
