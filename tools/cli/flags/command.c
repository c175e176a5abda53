/* `rumprof flags`: the list of its subcommands. */
#include "tools/cli/flags/command.h"

#include "flags/flags.h"

static const struct rp_command *const subcommands[] = {
    &rp_flags_list_command,    &rp_flags_get_command,
    &rp_flags_set_command,     &rp_flags_unset_command,
    &rp_flags_rollout_command, &rp_flags_keygen_command,
    &rp_flags_sign_command,    NULL,
};

void rp_flags_print_reference(FILE *stream)
{
    fprintf(stream, "\nFlags:\n");
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        const struct rp_flag_info *info = &rp_flag_table[flag];
        char range[RP_FLAG_TEXT_SIZE], built_in[RP_FLAG_TEXT_SIZE];
        fprintf(stream, "  %-34s%s (default %s)\n      %s\n", info->key,
                rp_flag_describe_range(flag, range), rp_flag_format(flag, info->built_in, built_in),
                info->help);
    }
}

const struct rp_command rp_flags_command = {
    .name = "flags",
    .usage = "COMMAND [OPTIONS]",
    .summary = "show and change the flags, and stage a rollout",
    .description = "Shows and changes the flags that turn profiling and CPU time on and off.\n",
    .print_reference = rp_flags_print_reference,
    .subcommands = subcommands,
};
