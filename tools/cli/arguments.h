/*
 * This parses a command's arguments and prints its help, both from the table of options. main.c
 * calls it on the main thread, before the command runs.
 */
#ifndef RP_TOOLS_CLI_ARGUMENTS_H
#define RP_TOOLS_CLI_ARGUMENTS_H

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "tools/cli/commands.h"

struct rp_arguments {
    struct rp_invocation invocation;
    bool wants_help;
    struct rp_buffer tags, debug_folders; /* each as one list */
};

/*
 * Parses the words after the command's name, which end with NULL, and may reorder them. Options
 * cannot be abbreviated, so that a new one never changes what an old script means.
 */
int rp_arguments_parse(struct rp_arguments *arguments, const struct rp_command *command,
                       char **words, struct rp_error *error);
/* Whatever the parse returned. */
void rp_arguments_free(struct rp_arguments *arguments);

void rp_arguments_print_commands(FILE *stream, const struct rp_command *const *list);
void rp_arguments_print_help(FILE *stream, const struct rp_command *command);

#endif
