/* `rumprof status`: gathers one JSON document from its sections, and then shows it. */
#include <errno.h>
#include <string.h>

#include "base/version.h"
#include "sdk/settings/settings.h"
#include "tools/cli/commands.h"
#include "tools/cli/status/document.h"

/* Raised only when a member goes or changes its meaning. */
#define FORMAT 1

static void keep_problem(void *status, enum rp_log_level level, const char *message)
{
    if (level <= RP_LOG_WARNING)
        rp_status_add_problem(status, message);
}

static json_t *describe_flag(enum rp_flag flag, struct rp_flag_decision decision)
{
    return json_pack("{s:o, s:s, s:b}", "value", rp_cli_json_flag_value(flag, decision.value),
                     "source", rp_layer_name(decision.layer), "kill_switch", decision.killed);
}

static const char *const defaults_fixes[] = {
    [RP_SOURCE_LAST_GOOD] = "repair the plist; its last good values apply until then",
    [RP_SOURCE_UNKNOWN] = ("repair or delete the plist; it has no last good values, so what it "
                           "might switch off stays off until then"),
};

/* As a program that `rumprof run` started now, in our environment, would find them. */
static void add_settings(json_t *status, const struct rp_options *typed, const char *service)
{
    struct rp_options options = *typed;
    struct rp_settings settings;
    rp_options_add_environment(&options, RP_SETTINGS_OPTIONS);
    /* The spool knows better than a variable that was meant for another. */
    if (service[0] && options.values[RP_OPTION_SPOOL] &&
        (!options.values[RP_OPTION_SERVICE] || options.variables[RP_OPTION_SERVICE]))
        options.values[RP_OPTION_SERVICE] = service;
    const char *spool =
        json_string_value(json_object_get(json_object_get(status, "spool"), "path"));
    options.values[RP_OPTION_SPOOL] = spool;
    rp_settings_resolve(&settings, &options, spool ? spool : "", true,
                        &(struct rp_logger){keep_problem, status});
    snprintf(settings.spool, sizeof settings.spool, "%s", spool ? spool : "");
    rp_settings_read_files(&settings, &(struct rp_logger){keep_problem, status});
    json_t *tags = json_array(), *flags = json_object();
    for (size_t i = 0; i < settings.tags.count; i++)
        json_array_append_new(tags, rp_cli_json_text(settings.tags.items[i]));
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        json_object_set_new(flags, rp_flag_table[flag].key,
                            describe_flag(flag, settings.flags[flag]));
    json_object_set_new(
        status, "settings",
        json_pack("{s:o, s:o, s:s, s:s?, s:o, s:o}", "service", rp_cli_json_text(settings.service),
                  "defaults_file", rp_cli_json_text(settings.defaults), "defaults_state",
                  rp_source_state_name(settings.defaults_state), "defaults_fix",
                  defaults_fixes[settings.defaults_state], "tags", tags, "flags", flags));
    rp_settings_free(&settings);
}

static void add_spools(json_t *status)
{
    rp_names paths = {0};
    rp_path_list_spools(NULL, &paths);
    json_t *spools = json_array();
    for (size_t i = 0; i < paths.count; i++)
        json_array_append_new(spools, json_pack("{s:o}", "path", rp_cli_json_text(paths.items[i])));
    json_object_set_new(status, "spools", spools);
    rp_names_free(&paths);
}

static int find_spool(char spool[PATH_MAX], const struct rp_options *options)
{
    struct rp_settings settings;
    struct rp_error error;
    int status = RP_EXIT_OK, result;
    /* What is wrong is said later, with the settings; only an error is said here. */
    if (rp_settings_resolve(&settings, options, "", true, NULL) != 0) {
        rp_settings_free(&settings);
        rp_settings_resolve(&settings, options, "", true, &rp_cli_logger);
        status = RP_EXIT_USAGE;
    } else if (settings.spool[0]) {
        memcpy(spool, settings.spool, PATH_MAX);
    } else if ((result = rp_default_spool_look_up(spool, settings.service, settings.application_id,
                                                  &error)) == -EEXIST) {
        status = rp_cli_fail(RP_EXIT_USAGE, "%s", error.message);
    } else if (result != 0) {
        status = rp_cli_fail(RP_EXIT_FAILED,
                             "found no spool of '%s'; give its path with --spool, or list those "
                             "that this user can reach with `rumprof status`",
                             settings.service);
    }
    rp_settings_free(&settings);
    return status;
}

static int describe_spool(json_t *status, const char *spool, const struct rp_options *options)
{
    static struct rp_notes notes;
    struct rp_error error;
    if (rp_status_add_spool(status, spool, &notes, &error) != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    add_settings(status, options, notes.service);
    return RP_EXIT_OK;
}

static int run_status(const struct rp_invocation *invocation)
{
    const struct rp_options *options = &invocation->options;
    char spool[PATH_MAX] = "";
    int result = RP_EXIT_OK;
    if (options->values[RP_OPTION_SPOOL] || options->values[RP_OPTION_SERVICE])
        result = find_spool(spool, options);
    if (result != RP_EXIT_OK)
        return result;

    json_t *status = json_pack("{s:s, s:[]}", "rumprof_version", RP_VERSION, "problems");
    if (!status)
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    if (spool[0])
        result = describe_spool(status, spool, options);
    else
        add_spools(status);
    if (result == RP_EXIT_OK) {
        json_object_set_new(status, "machine", rp_status_probe_machine());
        if (invocation->as_json)
            result = rp_cli_print_json(FORMAT, json_incref(status));
        else
            rp_status_print(stdout, status);
    }
    json_decref(status);
    return result;
}

const struct rp_command rp_status_command = {
    .name = "status",
    .usage = "[--service NAME | --spool DIR] [--json]",
    .summary = "show a spool's backlog, errors and losses, and what this machine supports",
    .description =
        "Shows what waits in a spool, how its uploads and remote flags are going, what was\n"
        "lost and why, the settings in effect, and what this machine supports. It changes "
        "nothing.\n"
        "With neither a name nor a path, it lists the spools that it finds.\n",
    .options = RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(APPLICATION_ID) | RP_OPTION_BIT(SPOOL) |
               RP_OPTION_BIT(DEFAULTS) | RP_OPTION_BIT(ENV) | RP_OPTION_BIT(APP_VERSION) |
               RP_OPTION_BIT(JSON),
    .run = run_status,
};
