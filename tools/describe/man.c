#include <ctype.h>

#include "flags/flags.h"
#include "tools/cli/commands.h"
#include "tools/describe/describe.h"

/* So that what is copied from the page can be typed, and no line is taken for a request. */
static void print_text(const char *text)
{
    for (const char *next = text; *next; next++) {
        if (*next == '.' && (next == text || next[-1] == '\n'))
            fputs("\\&", stdout);
        if (*next == '-')
            fputs("\\-", stdout);
        else if (*next == '\\')
            fputs("\\e", stdout);
        else if (*next == '\'' || *next == '`')
            fputs(*next == '`' ? "\\(ga" : "\\(aq", stdout);
        else
            putchar(*next);
    }
}

static void print_bold(const char *before, const char *text, const char *after)
{
    fputs("\\fB", stdout);
    print_text(before);
    print_text(text);
    printf("\\fR%s", after);
}

static void print_sentence(const char *phrase)
{
    putchar(toupper((unsigned char)phrase[0]));
    print_text(phrase + 1);
    puts(".");
}

static void print_option(const struct rp_option_info *info)
{
    fputs(".TP\n", stdout);
    if (info->letter)
        print_bold("-", (char[]){info->letter, '\0'}, ", ");
    print_bold("--", info->name, "");
    if (info->argument) {
        fputs(" \\fI", stdout);
        print_text(info->argument);
        fputs("\\fR", stdout);
    }
    putchar('\n');
    print_sentence(info->help);
    if (info->variable)
        printf("[%s%s%s]\n", info->variable, info->datadog_variable ? ", " : "",
               info->datadog_variable ? info->datadog_variable : "");
}

static void print_command(const struct rp_command *command)
{
    fputs(".TP\n", stdout);
    print_bold("rumprof ", command->name, " ");
    print_text(command->usage);
    putchar('\n');
    if (command->description)
        print_text(command->description);
    else
        print_sentence(command->summary);
    const char *before = ".IP\nOptions: ";
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++) {
        if (rp_command_takes(command, option)) {
            fputs(before, stdout);
            print_bold("--", rp_option_table[option].name, "");
            before = ",\n";
        }
    }
    if (command->options)
        puts(".");
    if (!command->own_options)
        return;
    puts(".RS");
    for (const struct rp_option_info *own = command->own_options; own->name; own++)
        print_option(own);
    puts(".RE");
}

static void print_flag(enum rp_flag flag)
{
    const struct rp_flag_info *info = &rp_flag_table[flag];
    char range[RP_FLAG_TEXT_SIZE], built_in[RP_FLAG_TEXT_SIZE];
    fputs(".TP\n", stdout);
    print_bold("", info->key, "\n");
    print_sentence(info->help);
    printf("It is %s (default %s).\n", rp_flag_describe_range(flag, range),
           rp_flag_format(flag, info->built_in, built_in));
}

void rp_describe_for_man(void)
{
    puts(".SH COMMANDS");
    for (const struct rp_command *const *command = rp_commands; *command; command++) {
        print_command(*command);
        for (const struct rp_command *const *sub = (*command)->subcommands; sub && *sub; sub++)
            print_command(*sub);
    }
    puts(".SH OPTIONS\nThe variables in brackets set an option that the command line leaves out.");
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++)
        print_option(&rp_option_table[option]);
    puts(".SH FLAGS");
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        print_flag(flag);
}
