#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/version.h"
#include "exporter/symbolizer/debug_folders.h"
#include "sdk/settings/settings.h"
#include "tools/cli/arguments.h"

static void print_commands(FILE *stream)
{
    fprintf(stream, "rumprof shows where a native program waits (wall time) and where it computes"
                    " (CPU time).\n\nUsage: rumprof COMMAND [OPTIONS]\n\n");
    rp_arguments_print_commands(stream, rp_commands);
    fprintf(stream, "\nStart with `rumprof demo`. `rumprof COMMAND --help` lists its options.\n");
}

/* Keeps our files off descriptors 0 to 2. A program that we start still finds them closed. */
static void fill_closed_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static int refuse_subcommand(const struct rp_command *command, const char *word)
{
    if (!word) {
        rp_arguments_print_help(stderr, command);
        return RP_EXIT_USAGE;
    }
    if (word[0] == '-')
        return rp_cli_fail(RP_EXIT_USAGE, "the command comes before its options: rumprof %s %s",
                           command->name, command->usage);
    return rp_cli_fail(RP_EXIT_USAGE, "unknown command '%s %s' (see `rumprof %s --help`)",
                       command->name, word, command->name);
}

static bool asks_for_help(const char *word)
{
    return word &&
           (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0);
}

static int read_switches(struct rp_invocation *invocation, struct rp_error *error)
{
    const struct rp_options *options = &invocation->options;
    if (rp_settings_read_switch(options, RP_OPTION_JSON, &invocation->as_json, error) != 0)
        return -EINVAL;
    return rp_settings_read_switch(options, RP_OPTION_FOLDED, &invocation->is_folded, error);
}

static int run_with_namer(const struct rp_command *command, struct rp_invocation *invocation)
{
    const char *folders = invocation->options.values[RP_OPTION_DEBUG_DIR];
    struct rp_error error;
    if (rp_debug_folders_check(folders, &error) != 0)
        return rp_cli_fail(command->runs_program ? RP_EXIT_REFUSED : RP_EXIT_USAGE, "%s: %s",
                           rp_option_source(&invocation->options, RP_OPTION_DEBUG_DIR),
                           error.message);
    if (folders && !(invocation->namer = rp_namer_create(folders, false)))
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    int status = command->run(invocation);
    rp_namer_destroy(invocation->namer);
    return status;
}

static int invoke(const struct rp_command *command, char **words)
{
    struct rp_arguments arguments;
    struct rp_error error;
    int status = RP_EXIT_OK;
    if (rp_arguments_parse(&arguments, command, words, &error) != 0)
        status = rp_cli_fail(command->runs_program ? RP_EXIT_REFUSED : RP_EXIT_USAGE,
                             "%s (see `rumprof %s --help`)", error.message, command->name);
    else if (arguments.wants_help)
        rp_arguments_print_help(stdout, command);
    else if (read_switches(&arguments.invocation, &error) != 0)
        status = rp_cli_fail(RP_EXIT_USAGE, "%s", error.message);
    else
        status = run_with_namer(command, &arguments.invocation);
    rp_arguments_free(&arguments);
    return status;
}

static int dispatch(char **words)
{
    if (!words[0]) {
        print_commands(stderr);
        return RP_EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("rumprof %s\n", RP_VERSION);
        return RP_EXIT_OK;
    }
    bool wants_help = asks_for_help(words[0]);
    const char *name = words[wants_help];
    if (!name) {
        print_commands(stdout);
        return RP_EXIT_OK;
    }
    const struct rp_command *command = rp_command_find(rp_commands, name);
    if (!command)
        return rp_cli_fail(RP_EXIT_USAGE, "unknown command '%s' (see `rumprof --help`)", name);
    words += wants_help + 1;
    const struct rp_command *subcommand = rp_command_find(command->subcommands, words[0]);
    if (subcommand) {
        command = subcommand;
        words++;
    }
    if (!wants_help && !command->subcommands)
        return invoke(command, words);
    if (!wants_help && !asks_for_help(words[0]))
        return refuse_subcommand(command, words[0]);
    rp_arguments_print_help(stdout, command);
    return RP_EXIT_OK;
}

int main(int count, char **words)
{
    fill_closed_standard_descriptors();
    int status = dispatch(count > 0 ? words + 1 : words);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == RP_EXIT_OK)
        return rp_cli_fail(RP_EXIT_FAILED, "cannot write to standard output: %s", strerror(errno));
    return status;
}
