/*
 * The commands of the CLI, their exit statuses, and how they speak to the user. main.c finds a
 * command and runs it on the main thread. Any thread may use rp_cli_say and the loggers.
 */
#ifndef RP_TOOLS_CLI_COMMANDS_H
#define RP_TOOLS_CLI_COMMANDS_H

#include <stdbool.h>
#include <stdio.h>

#include "base/array.h"
#include "base/log.h"
#include "sdk/settings/options.h"
#include "tools/inputs/namer.h"

/* The options that say where to upload. */
#define RP_DESTINATION_OPTIONS                                                                     \
    (RP_OPTION_BIT(ENDPOINT) | RP_OPTION_BIT(PROTOCOL) | RP_OPTION_BIT(CA_FILE) |                  \
     RP_OPTION_BIT(API_KEY_FILE) | RP_OPTION_BIT(CLIENT_TOKEN_FILE) |                              \
     RP_OPTION_BIT(PLAIN_SECRETS) | RP_OPTION_BIT(UPLOAD_TIMEOUT) | RP_OPTION_BIT(RETRY_DELAY))

enum rp_exit {
    RP_EXIT_OK = 0,
    RP_EXIT_FAILED = 1,
    RP_EXIT_USAGE = 2,
    RP_EXIT_REFUSED = 125,
    RP_EXIT_CANNOT_RUN = 126,
    RP_EXIT_NOT_FOUND = 127,
};

/* One use of an own option. A switch has the value "true". */
struct rp_given_option {
    const struct rp_option_info *option;
    const char *value;
};

struct rp_invocation {
    struct rp_options options; /* the command line over the environment */
    char **operands;           /* ends with NULL */
    int operand_count;         /* within the command's bounds */
    bool as_json, is_folded;   /* the switches that several commands share */
    struct rp_namer *namer;    /* for the profiles that it reads; NULL without --debug-dir */
    RP_ARRAY(struct rp_given_option) given; /* in the command line's order */
};

struct rp_command {
    const char *name;
    const char *usage;       /* what follows the name: "FILE [--by wall|cpu]" */
    const char *summary;     /* one short line, for the list of commands */
    const char *description; /* whole lines for its --help, or NULL */
    uint64_t options;        /* a set of RP_OPTION_BITs */
    /* Options that put one question, so no variable may set them. A NULL name ends the list. */
    const struct rp_option_info *own_options;
    int min_operands, max_operands;
    bool runs_program; /* options end at the first operand, and wrong usage gives 125 */
    int (*run)(const struct rp_invocation *invocation); /* returns the exit status */
    void (*print_reference)(FILE *stream);              /* adds to its --help; may be NULL */
    /* In place of `run`. Ends with NULL. Their names are whole, as in "flags list". */
    const struct rp_command *const *subcommands;
};

extern const struct rp_command rp_run_command, rp_attach_command, rp_demo_command,
    rp_service_command, rp_status_command, rp_flags_command, rp_top_command, rp_why_command,
    rp_diff_command, rp_view_command, rp_symbolize_command, rp_validate_command,
    rp_fixtures_command, rp_send_command, rp_intake_command;
extern const struct rp_command *const rp_commands[]; /* ends with NULL */

/* "list", for the subcommand "flags list". */
const char *rp_command_last_word(const struct rp_command *command);

/* The command in `list` with that last word, or NULL. Either argument may be NULL. */
const struct rp_command *rp_command_find(const struct rp_command *const *list, const char *word);

bool rp_command_takes(const struct rp_command *command, enum rp_option option);

/* Each option that it takes, its own first, and then NULL. The cursor starts at 0. */
const struct rp_option_info *rp_command_next_option(const struct rp_command *command,
                                                    size_t *cursor);

/* The last value given for one of the command's own options, or NULL. */
const char *rp_own_value(const struct rp_invocation *invocation,
                         const struct rp_option_info *option);

/* One line on standard error, after "rumprof: ". Control characters are made harmless. */
void rp_cli_say(const char *format, ...) RP_PRINTF(1, 2);

/* Says it, and evaluates to the exit status. */
#define rp_cli_fail(status, ...) (rp_cli_say(__VA_ARGS__), (status))

/* Says everything but debug messages. */
extern const struct rp_logger rp_cli_logger;

/* The same, but each line starts with its priority when standard error is systemd's journal. */
extern const struct rp_logger rp_cli_daemon_logger;

#endif
