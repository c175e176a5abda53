/*
 * The options that make a filter, and what is said when they match nothing. `rumprof top`, `diff`
 * and `why` call these on the main thread.
 */
#ifndef RP_TOOLS_CLI_FILTER_OPTIONS_H
#define RP_TOOLS_CLI_FILTER_OPTIONS_H

#include "tools/cli/commands.h"
#include "tools/inputs/filter.h"

/* Rows for a command's own options. Each of the first four may be repeated. */
/* clang-format off */
#define RP_FILTER_OPTIONS                                                                          \
    {.name = "thread", .argument = "NAME", .help = "only the threads with this name or id"},       \
    {.name = "tag", .argument = "KEY:VALUE", .help = "only the samples with this tag or label"},   \
    {.name = "focus", .argument = "TEXT",                                                          \
     .help = "only the stacks with this text in a function or its file"},                          \
    {.name = "ignore", .argument = "TEXT", .help = "leave out the stacks with this text"}
#define RP_HIDE_IDLE_OPTION                                                                        \
    {.name = "hide-idle", .help = "leave out the time in which threads waited for work"}
/* clang-format on */

/* All these return an exit status. Free the filter whatever the result. */
int rp_cli_read_filter(const struct rp_invocation *invocation, struct rp_input_filter *filter);

/* After the last profile: says what matched nothing, and fails if no sample was kept. */
int rp_cli_check_filter(const struct rp_input_filter *filter);

/* Each lists what there is instead. `relation` is as in "no function RELATION 'wanted'". */
int rp_cli_miss_thread(const struct rp_choices *threads, const char *wanted);
int rp_cli_miss_function(const struct rp_choices *functions, const char *relation,
                         const char *wanted);

#endif
