#include "flags/flags.h"
#include "tools/cli/commands.h"
#include "tools/describe/describe.h"

static void print_subcommands(const char *name, const struct rp_command *const *list)
{
    printf("        ['rumprof%s%s']='", *name ? " " : "", name);
    for (; *list; list++)
        printf("%s ", rp_command_last_word(*list));
    puts("'");
}

static void print_options(const struct rp_command *command)
{
    printf("        ['rumprof %s']='", command->name);
    const struct rp_option_info *info;
    for (size_t cursor = 0; (info = rp_command_next_option(command, &cursor));)
        printf("--%s ", info->name);
    puts("'");
}

static void print_argument(const struct rp_option_info *info)
{
    if (!info->argument)
        return;
    printf("        [--%s]='%s'\n", info->name, info->argument);
    if (info->letter)
        printf("        [-%c]='%s'\n", info->letter, info->argument);
}

void rp_describe_for_bash(void)
{
    puts("    local -A subcommands=(");
    print_subcommands("", rp_commands);
    for (const struct rp_command *const *command = rp_commands; *command; command++)
        if ((*command)->subcommands)
            print_subcommands((*command)->name, (*command)->subcommands);
    puts("    )\n    local -A options=(\n        [rumprof]=--version");
    for (const struct rp_command *const *command = rp_commands; *command; command++) {
        print_options(*command);
        for (const struct rp_command *const *sub = (*command)->subcommands; sub && *sub; sub++)
            print_options(*sub);
    }
    puts("    )\n    local -A arguments=(");
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++)
        print_argument(&rp_option_table[option]);
    for (const struct rp_command *const *command = rp_commands; *command; command++)
        for (const struct rp_option_info *own = (*command)->own_options; own && own->name; own++)
            print_argument(own);
    fputs("    )\n    local flags='", stdout);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        printf("%s ", rp_flag_table[flag].key);
    puts("'");
}
