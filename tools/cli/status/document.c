#include "tools/cli/status/document.h"

#include <errno.h>
#include <string.h>

#include "base/version.h"
#include "sdk/settings/settings.h"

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
static void add_settings(json_t *status, const struct rp_options *typed, const char *service,
                         const struct rp_logger *logger)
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
    rp_settings_resolve(&settings, &options, spool ? spool : "", true, logger);
    snprintf(settings.spool, sizeof settings.spool, "%s", spool ? spool : "");
    rp_settings_read_files(&settings, logger);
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

json_t *rp_status_create(void)
{
    return json_pack("{s:s, s:[]}", "rumprof_version", RP_VERSION, "problems");
}

json_t *rp_status_gather(const char *spool, const struct rp_options *options,
                         enum rp_status_depth depth, struct rp_error *error)
{
    static struct rp_notes notes;
    memset(&notes, 0, sizeof notes);
    json_t *status = rp_status_create();
    bool is_full = depth == RP_STATUS_FULL;
    int result = status ? rp_status_add_spool(status, spool, is_full, &notes, error)
                        : rp_fail(error, -ENOMEM, "out of memory");
    if (result != 0) {
        json_decref(status);
        return NULL;
    }
    add_settings(status, options, notes.service,
                 is_full ? &(struct rp_logger){keep_problem, status} : NULL);
    return status;
}
