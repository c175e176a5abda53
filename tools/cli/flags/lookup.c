#include "tools/cli/flags/lookup.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "flags/plist.h"
#include "tools/cli/flags/services.h"
#include "tools/cli/json_output.h"

static int refuse_without_service(void)
{
    rp_cli_say("name a service with --service NAME, or a plist with --defaults FILE");
    rp_flags_print_services(stderr);
    return RP_EXIT_USAGE;
}

static int find_files(struct rp_flags_lookup *lookup, char name[NAME_MAX + 1])
{
    struct rp_options *options = &lookup->options;
    struct rp_settings *settings = &lookup->settings;
    struct rp_error error;
    const char *spool = options->values[RP_OPTION_SPOOL];
    /* The spool knows better than a variable that was meant for another. */
    if (spool && (!options->values[RP_OPTION_SERVICE] || options->variables[RP_OPTION_SERVICE]) &&
        rp_flags_name_spool(name, spool))
        options->values[RP_OPTION_SERVICE] = name;
    if (rp_settings_resolve_options(settings, options, "", true, &rp_cli_logger) != 0)
        return RP_EXIT_USAGE;
    if (spool && access(spool, F_OK) == 0 && rp_spool_inspect(settings->spool, &error) != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    lookup->service = options->values[RP_OPTION_SERVICE] ? settings->service : NULL;
    if (lookup->service && !spool &&
        rp_default_spool_look_up(settings->spool, lookup->service, settings->application_id,
                                 &error) == -EEXIST)
        rp_cli_say("only the service's plist is read: %s", error.message);
    rp_settings_take_owner(settings);
    if (lookup->service && !settings->defaults[0])
        rp_path_find_defaults(settings->defaults, lookup->service, &settings->claim.owner);
    memcpy(lookup->files[RP_LAYER_DEFAULTS], settings->defaults, PATH_MAX);
    if (settings->spool[0] &&
        (rp_spool_join(lookup->files[RP_LAYER_APPLICATION], settings->spool, RP_LAUNCH_PLIST) !=
             0 ||
         rp_spool_join(lookup->files[RP_LAYER_REMOTE], settings->spool, RP_REMOTE_PLIST) != 0))
        return rp_cli_fail(RP_EXIT_USAGE, "the spool's path is too long");
    return RP_EXIT_OK;
}

int rp_flags_with_lookup(const struct rp_invocation *invocation,
                         int (*act)(struct rp_flags_lookup *lookup, char **operands))
{
    if (!rp_flags_names_service(&invocation->options))
        return refuse_without_service();
    struct rp_flags_lookup lookup = {.options = invocation->options,
                                     .as_json = invocation->as_json};
    rp_options_add_environment(&lookup.options, RP_FLAGS_VALUE_OPTIONS);
    lookup.problems = json_array();
    char name[NAME_MAX + 1];
    int status = find_files(&lookup, name);
    if (status == RP_EXIT_OK)
        status = act(&lookup, invocation->operands);
    json_decref(lookup.problems);
    rp_settings_free(&lookup.settings);
    return status;
}

static void keep_problem(void *context, enum rp_log_level level, const char *message)
{
    struct rp_flags_lookup *lookup = context;
    if (level > RP_LOG_WARNING)
        return;
    json_array_append_new(lookup->problems, rp_cli_json_text(message));
    if (!lookup->as_json)
        rp_cli_say("%s", message);
}

/* Somebody may count on a kill switch in the one that is not read. */
static void warn_of_hidden_plist(const struct rp_flags_lookup *lookup,
                                 const struct rp_logger *logger)
{
    char places[RP_DEFAULTS_PLACES][PATH_MAX] = {""};
    if (!lookup->service || lookup->options.values[RP_OPTION_DEFAULTS])
        return;
    rp_path_list_defaults(places, lookup->service, &lookup->settings.claim.owner);
    const char *first = NULL;
    for (size_t i = 0; i < RP_DEFAULTS_PLACES; i++) {
        if (access(places[i], F_OK) != 0)
            continue;
        if (first)
            rp_log(logger, RP_LOG_WARNING,
                   "this user's programs do not read %s, since %s comes first", places[i], first);
        else
            first = places[i];
    }
}

/* A launch that cannot read it is not profiled, so it needs no last good values. */
static void read_application(struct rp_flags_lookup *lookup, const struct rp_logger *logger)
{
    char *path = lookup->files[RP_LAYER_APPLICATION];
    struct rp_flag_layer *layer = &lookup->settings.layers[RP_LAYER_APPLICATION];
    struct rp_error error;
    int result = path[0] ? rp_flag_plist_read(path, layer, logger, &error) : 0;
    if (result == -ENOENT) {
        path[0] = '\0';
    } else if (result != 0) {
        lookup->is_damaged = true;
        rp_log(logger, RP_LOG_WARNING, "%s; its flags are left out here", error.message);
    }
}

static void read_source(struct rp_flags_lookup *lookup, enum rp_layer layer,
                        const struct rp_logger *logger)
{
    char *path = lookup->files[layer];
    if (!path[0])
        return;
    struct stat status;
    if (lstat(path, &status) != 0 && errno == ENOENT) {
        if (layer == RP_LAYER_DEFAULTS)
            rp_log(logger, RP_LOG_WARNING, "%s does not exist, so it sets no flag", path);
        else
            path[0] = '\0';
        return;
    }
    struct rp_flag_source source = rp_settings_source(&lookup->settings, layer, path);
    struct rp_source_reading reading = rp_source_read(&source, NULL, logger);
    lookup->settings.layers[layer] = reading.layer;
    lookup->is_damaged |= reading.result != 0;
}

void rp_flags_lookup_read(struct rp_flags_lookup *lookup)
{
    struct rp_settings *settings = &lookup->settings;
    struct rp_logger logger = {keep_problem, lookup};
    warn_of_hidden_plist(lookup, &logger);
    read_application(lookup, &logger);
    read_source(lookup, RP_LAYER_REMOTE, &logger);
    read_source(lookup, RP_LAYER_DEFAULTS, &logger);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        settings->flags[flag] = rp_flag_decide(settings->layers, flag);
    struct rp_flag_decision *rate = &settings->flags[RP_FLAG_CONTINUOUS_RATE];
    if (settings->application_id[0] && rate->layer == RP_LAYER_BUILT_IN)
        rate->value = RP_RUM_CONTINUOUS_RATE;
}

bool rp_flags_lookup_is_sound(const struct rp_flags_lookup *lookup, enum rp_flag flag)
{
    for (enum rp_layer layer = 0; layer < RP_LAYER_COUNT; layer++)
        for (enum rp_flag each = 0; each < RP_FLAG_COUNT; each++)
            if (lookup->settings.layers[layer].is_bad[each] &&
                (flag == each || flag == RP_FLAG_COUNT))
                return false;
    return !lookup->is_damaged;
}

const char *rp_flags_lookup_origin(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                                   enum rp_layer layer)
{
    if (layer != RP_LAYER_ENVIRONMENT && layer != RP_LAYER_COMMAND_LINE)
        return lookup->files[layer];
    switch (flag) {
    case RP_FLAG_ENABLED:
        return RP_ENABLED_VARIABLE;
    case RP_FLAG_CPU_TIME:
        return rp_option_source(&lookup->options, RP_OPTION_CPU_TIME);
    case RP_FLAG_SAMPLING_HZ:
        return rp_option_source(&lookup->options, RP_OPTION_HZ);
    case RP_FLAG_WINDOW_SECONDS:
        return rp_option_source(&lookup->options, RP_OPTION_WINDOW);
    default:
        return "";
    }
}

void rp_flags_lookup_explain(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                             struct rp_buffer *text)
{
    struct rp_flag_decision decision = lookup->settings.flags[flag];
    const char *origin = rp_flags_lookup_origin(lookup, flag, decision.layer);
    char value[RP_FLAG_TEXT_SIZE];
    rp_buffer_printf(text, "%s is %s (%s%s%s%s)", rp_flag_table[flag].key,
                     rp_flag_format(flag, decision.value, value),
                     decision.killed ? "the kill switch in " : "", rp_layer_name(decision.layer),
                     origin[0] ? ": " : "", origin);
}

int rp_flags_lookup_print_json(const struct rp_flags_lookup *lookup, const char *name,
                               json_t *member)
{
    uint64_t version = lookup->settings.layers[RP_LAYER_REMOTE].version;
    return rp_cli_print_json(RP_FLAGS_JSON_FORMAT,
                             json_pack("{s:o, s:o, s:o, s:o, s:O, s:o}", "service",
                                       rp_cli_json_text(lookup->service), "defaults_file",
                                       rp_cli_json_text(lookup->files[RP_LAYER_DEFAULTS]), "spool",
                                       rp_cli_json_text(lookup->settings.spool), "remote_version",
                                       version ? json_integer((json_int_t)version) : json_null(),
                                       "problems", lookup->problems, name, member));
}

enum rp_flag rp_flags_find_typed(const char *key)
{
    enum rp_flag flag = rp_flag_find(key);
    if (flag != RP_FLAG_COUNT)
        return flag;
    enum rp_flag meant = rp_flag_find_similar(key);
    for (flag = 0; flag < RP_FLAG_COUNT && meant == RP_FLAG_COUNT; flag++)
        if (key[0] && rp_name_ends_with(rp_flag_table[flag].key, key))
            meant = flag;
    if (meant != RP_FLAG_COUNT)
        rp_cli_say("'%s' is not a flag; did you mean %s?", key, rp_flag_table[meant].key);
    else
        rp_cli_say("'%s' is not a flag (`rumprof flags --help` lists them)", key);
    return RP_FLAG_COUNT;
}
