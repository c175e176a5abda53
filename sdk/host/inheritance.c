#include "sdk/host/inheritance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

/* Lasts as long as the process: the host's environment points into it. */
static struct {
    char **environment;
    char *variables[RP_OPTION_COUNT];
} kept;

bool rp_is_preloaded(void)
{
    const char *libraries = rp_environment_get("LD_PRELOAD");
    return libraries && strstr(libraries, RP_PRELOAD_LIBRARY);
}

bool rp_inherit_run(struct rp_setup *setup)
{
    const char *run_id = rp_environment_get(RP_RUN_ID_VARIABLE), *spool = setup->settings.spool;
    /* A run's temporary spool has the run's id in its name, and must not come back after it. */
    return !run_id || !rp_uuid_parse(run_id, setup->run_id) || !strstr(spool, setup->run_id) ||
           access(spool, F_OK) == 0;
}

/* Not setenv: bash has its own, which hides the whole environment when called before its main. */
static void pass_on(enum rp_option option, const char *value)
{
    const char *name = rp_option_table[option].variable, *present = rp_environment_get(name);
    char **variables = *rp_system_environment();
    if (!variables || !value[0] || (present && strcmp(present, value) == 0))
        return;
    size_t count = 0, used = 0, name_length = strlen(name);
    while (variables[count])
        count++;
    char **copy = calloc(count + 2, sizeof *copy);
    if (!copy || asprintf(&kept.variables[option], "%s=%s", name, value) < 0) {
        free(copy);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (strncmp(variables[i], kept.variables[option], name_length + 1) != 0)
            copy[used++] = variables[i];
    copy[used] = kept.variables[option];
    *rp_system_environment() = copy;
    free(kept.environment);
    kept.environment = copy;
}

void rp_pass_settings_to_children(const struct rp_setup *setup)
{
    pass_on(RP_OPTION_SERVICE, setup->settings.service);
    if (setup->options.values[RP_OPTION_SPOOL])
        pass_on(RP_OPTION_SPOOL, setup->settings.spool);
    if (setup->options.values[RP_OPTION_DEFAULTS])
        pass_on(RP_OPTION_DEFAULTS, setup->settings.defaults);
}
