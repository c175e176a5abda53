#include "tools/cli/commands.h"

#include <string.h>

const struct rp_command *const rp_commands[] = {
    &rp_run_command,       &rp_attach_command,   &rp_demo_command,
    &rp_service_command,   &rp_status_command,   &rp_flags_command,
    &rp_top_command,       &rp_why_command,      &rp_view_command,
    &rp_symbolize_command, &rp_validate_command, &rp_fixtures_command,
    &rp_send_command,      &rp_intake_command,   NULL,
};

const char *rp_command_last_word(const struct rp_command *command)
{
    const char *space = strrchr(command->name, ' ');
    return space ? space + 1 : command->name;
}

const struct rp_command *rp_command_find(const struct rp_command *const *list, const char *word)
{
    for (; list && *list && word; list++)
        if (strcmp(word, rp_command_last_word(*list)) == 0)
            return *list;
    return NULL;
}

bool rp_command_takes(const struct rp_command *command, enum rp_option option)
{
    return command->options >> option & 1;
}
