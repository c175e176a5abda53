#include "tools/cli/arguments.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HELP_COLUMN 26

/* Sets `value` to what is attached to the name, as in --hz=10 and -oFILE, or to NULL. */
static const struct rp_option_info *find_option(const struct rp_command *command, const char *word,
                                                const char **value)
{
    const struct rp_option_info *info;
    size_t length = strcspn(word + 2, "=");
    for (size_t cursor = 0; (info = rp_command_next_option(command, &cursor));) {
        if (word[1] == info->letter) {
            *value = word[2] ? word + 2 : NULL;
            break;
        }
        if (word[1] == '-' && length == strlen(info->name) &&
            memcmp(word + 2, info->name, length) == 0) {
            *value = word[2 + length] ? word + 3 + length : NULL;
            break;
        }
    }
    return info;
}

/* A negative number is none, so that it is refused as the wrong value that it is. */
static bool is_option(const char *word, const struct rp_command *command)
{
    bool is_number = word[0] == '-' && word[1] >= '0' && word[1] <= '9';
    return word[0] == '-' && word[1] != '\0' && (!is_number || command->runs_program);
}

static int add_tag(struct rp_arguments *arguments, const char *tag, struct rp_error *error)
{
    if (strchr(tag, ','))
        return rp_fail(error, -EINVAL, "--tag: '%s' holds a comma; give each tag its own --tag",
                       tag);
    rp_buffer_printf(&arguments->tags, "%s,", tag);
    arguments->invocation.options.values[RP_OPTION_TAG] = arguments->tags.data;
    return arguments->tags.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
}

static int add_debug_folder(struct rp_arguments *arguments, const char *path,
                            struct rp_error *error)
{
    rp_buffer_printf(&arguments->debug_folders, "%s\n", path);
    arguments->invocation.options.values[RP_OPTION_DEBUG_DIR] = arguments->debug_folders.data;
    return arguments->debug_folders.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
}

static int store(struct rp_arguments *arguments, const struct rp_option_info *info,
                 const char *value, struct rp_error *error)
{
    if (!info->variable)
        return rp_array_push(&arguments->invocation.given, (struct rp_given_option){info, value})
                   ? 0
                   : rp_fail(error, -ENOMEM, "out of memory");
    enum rp_option option = (enum rp_option)(info - rp_option_table);
    if (option == RP_OPTION_TAG)
        return add_tag(arguments, value, error);
    if (option == RP_OPTION_DEBUG_DIR)
        return add_debug_folder(arguments, value, error);
    arguments->invocation.options.values[option] = value;
    return 0;
}

/* Returns how many words the option took, or a negative errno value. */
static int parse_option(struct rp_arguments *arguments, const struct rp_command *command,
                        char **words, struct rp_error *error)
{
    const char *value = NULL;
    const struct rp_option_info *info = find_option(command, words[0], &value);
    /* Without its value, which may be a secret that was given in the wrong place. */
    int name_length = (int)strcspn(words[0], "=");
    if (!info)
        return rp_fail(error, -EINVAL, "unknown option %.*s", name_length, words[0]);
    const char *argument = info->argument;
    if (value && !argument && !info->variable)
        return rp_fail(error, -EINVAL, "%.*s takes no value", name_length, words[0]);
    int taken = !value && argument ? 2 : 1;
    if (!value)
        value = argument ? words[1] : "true";
    if (!value || !*value || (taken == 2 && strncmp(value, "--", 2) == 0))
        return rp_fail(error, -EINVAL, "%.*s needs a value: %s", name_length, words[0],
                       argument ? argument : "true or false");
    int result = store(arguments, info, value, error);
    return result == 0 ? taken : result;
}

int rp_arguments_parse(struct rp_arguments *arguments, const struct rp_command *command,
                       char **words, struct rp_error *error)
{
    *arguments = (struct rp_arguments){.invocation.operands = words};
    int count = 0;
    bool options_ended = false;
    for (char **word = words; *word;) {
        if (options_ended || !is_option(*word, command)) {
            words[count++] = *word++;
            options_ended |= command->runs_program;
        } else if (strcmp(*word, "--") == 0) {
            options_ended = true;
            word++;
        } else if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            arguments->wants_help = true;
            return 0;
        } else {
            int taken = parse_option(arguments, command, word, error);
            if (taken < 0)
                return taken;
            word += taken;
        }
    }
    words[count] = NULL;
    if (count < command->min_operands)
        return rp_fail(error, -EINVAL, "an argument is missing: rumprof %s %s", command->name,
                       command->usage);
    if (count > command->max_operands)
        return rp_fail(error, -EINVAL, "unexpected argument '%s'", words[command->max_operands]);
    arguments->invocation.operand_count = count;
    rp_options_add_environment(&arguments->invocation.options, command->options);
    return 0;
}

static void print_option(FILE *stream, const struct rp_option_info *info)
{
    int width = fprintf(stream, "  ");
    if (info->letter)
        width += fprintf(stream, "-%c, ", info->letter);
    width += fprintf(stream, "--%s %s", info->name, info->argument ? info->argument : "");
    fprintf(stream, "%*s%s\n", RP_MAX(HELP_COLUMN - width, 1), "", info->help);
    if (!info->variable)
        return;
    fprintf(stream, "%*s[%s", HELP_COLUMN, "", info->variable);
    if (info->datadog_variable)
        fprintf(stream, ", %s", info->datadog_variable);
    fprintf(stream, "]\n");
}

void rp_arguments_print_commands(FILE *stream, const struct rp_command *const *list)
{
    for (; *list; list++)
        fprintf(stream, "  %-9s %s\n", rp_command_last_word(*list), (*list)->summary);
}

void rp_arguments_print_help(FILE *stream, const struct rp_command *command)
{
    fprintf(stream, "Usage: rumprof %s%s%s\n\n", command->name, *command->usage ? " " : "",
            command->usage);
    if (command->description)
        fputs(command->description, stream);
    else
        fprintf(stream, "%s\n", command->summary);
    if (command->subcommands) {
        fputc('\n', stream);
        rp_arguments_print_commands(stream, command->subcommands);
    }
    if (command->print_reference)
        command->print_reference(stream);
    if (command->options || command->own_options)
        fprintf(stream, "\nOptions, and the variables that set them:\n");
    const struct rp_option_info *info;
    for (size_t cursor = 0; (info = rp_command_next_option(command, &cursor));)
        print_option(stream, info);
}

void rp_arguments_free(struct rp_arguments *arguments)
{
    rp_buffer_free(&arguments->tags);
    rp_buffer_free(&arguments->debug_folders);
    free(arguments->invocation.given.items);
}
