#include "tools/cli/commands.h"

#include <string.h>

const struct rp_command *const rp_commands[] = {
    &rp_run_command,      &rp_attach_command, &rp_demo_command,      &rp_service_command,
    &rp_status_command,   &rp_flags_command,  &rp_top_command,       &rp_why_command,
    &rp_diff_command,     &rp_view_command,   &rp_symbolize_command, &rp_validate_command,
    &rp_fixtures_command, &rp_send_command,   &rp_intake_command,    NULL,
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

const struct rp_option_info *rp_command_next_option(const struct rp_command *command,
                                                    size_t *cursor)
{
    size_t own_count = 0;
    while (command->own_options && command->own_options[own_count].name)
        own_count++;
    if (command->own_options && *cursor < own_count)
        return &command->own_options[(*cursor)++];
    while (*cursor < own_count + RP_OPTION_COUNT) {
        enum rp_option option = (enum rp_option)((*cursor)++ - own_count);
        if (rp_command_takes(command, option))
            return &rp_option_table[option];
    }
    return NULL;
}

const char *rp_own_value(const struct rp_invocation *invocation,
                         const struct rp_option_info *option)
{
    for (size_t i = invocation->given.count; i-- > 0;)
        if (invocation->given.items[i].option == option)
            return invocation->given.items[i].value;
    return NULL;
}
