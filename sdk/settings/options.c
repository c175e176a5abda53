#include "sdk/settings/options.h"

#include <string.h>

#include "base/system.h"

#define VARIABLES(id, name, letter, argument, own, datadog, help) {own, datadog},
const struct rp_option_variables rp_option_variables[RP_OPTION_COUNT] = {RP_OPTIONS(VARIABLES)};

const char *rp_environment_get(const char *name)
{
    const char *value = rp_system_variable(name);
    return value && *value ? value : NULL;
}

static void add_variable(struct rp_options *options, enum rp_option option, const char *name)
{
    if (options->values[option] || !name)
        return;
    options->values[option] = rp_environment_get(name);
    options->variables[option] = options->values[option] ? name : NULL;
}

void rp_options_add_environment(struct rp_options *options, uint64_t wanted)
{
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++) {
        if (!(wanted >> option & 1))
            continue;
        add_variable(options, option, rp_option_variables[option].own);
        if (!options->skips_datadog)
            add_variable(options, option, rp_option_variables[option].datadog);
    }
}

bool rp_is_datadogs(const char *source)
{
    return source && strncmp(source, "DD_", 3) == 0;
}

struct rp_options rp_options_without_datadog(const struct rp_options *options)
{
    struct rp_options own = *options;
    own.skips_datadog = true;
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++)
        if (rp_is_datadogs(own.variables[option]))
            own.values[option] = own.variables[option] = NULL;
    return own;
}

const char *rp_option_source(const struct rp_options *options, enum rp_option option)
{
#define DASHED(id, name, ...) "--" name,
    static const char *const dashed[] = {RP_OPTIONS(DASHED)};
    return options->variables[option] ? options->variables[option] : dashed[option];
}
