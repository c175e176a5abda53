#include "sdk/host/setup.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sized.h"
#include "base/system.h"
#include "flags/install.h"
#include "flags/plist.h"
#include "flags/rollout.h"
#include "sampler/os.h"
#include "sdk/host/app_options.h"
#include "spool/spool.h"

static void tell_app(void *context, enum rp_log_level level, const char *message)
{
    const struct rp_setup *setup = context;
    if (setup->app_options.log)
        setup->app_options.log(setup->app_options.log_context, (enum rumprof_log_level)level,
                               message);
}

static void keep_note(void *context, enum rp_log_level level, const char *message)
{
    struct rp_setup *setup = context;
    tell_app(setup, level, message);
    /* It may quote the user's variable, which is not for the app's vendor to see. */
    if (setup->options.role != RP_ROLE_OPERATOR && rp_is_datadogs(message))
        return;
    char *copy = setup->config.note_count < RP_MAX_SETUP_NOTES ? strdup(message) : NULL;
    if (copy)
        setup->notes[setup->config.note_count++] = copy;
}

static int refuse(struct rp_setup *setup, const char *field, const struct rp_error *error)
{
    rp_log(&setup->logger, RP_LOG_ERROR, "the option %s: %s", field, error->message);
    return -EINVAL;
}

static void take_texts(struct rp_setup *setup, char size_text[24])
{
    const struct rumprof_options *app = &setup->app_options;
    if (app->spool_size != 0)
        snprintf(size_text, 24, "%llu", (unsigned long long)app->spool_size);
    const struct rp_text_options *set = &setup->texts;
    const char *texts[RP_OPTION_COUNT][2] = {
        [RP_OPTION_SERVICE] = {app->service, set->service},
        [RP_OPTION_ENV] = {app->env, set->env},
        [RP_OPTION_APP_VERSION] = {app->app_version, set->app_version},
        [RP_OPTION_APPLICATION_ID] = {app->application_id, set->application_id},
        [RP_OPTION_INSTALL_ID] = {app->install_id, set->install_id},
        [RP_OPTION_SPOOL] = {app->spool, set->spool},
        [RP_OPTION_SPOOL_SIZE] = {size_text, set->spool_size},
        [RP_OPTION_DEFAULTS] = {app->defaults, set->defaults},
    };
    for (int option = 0; option < RP_OPTION_COUNT; option++)
        setup->options.values[option] =
            texts[option][texts[option][0] && texts[option][0][0] ? 0 : 1];
    setup->options.skips_datadog = setup->options.values[RP_OPTION_APPLICATION_ID];
    rp_options_add_environment(&setup->options, RP_SETTINGS_OPTIONS);
}

static int take_tag(struct rp_setup *setup, const char *tag, size_t length)
{
    struct rp_error error;
    if (rp_tags_add(&setup->settings.tags, tag, length, &error) != 0 ||
        (setup->own_tags.count && rp_tags_add(&setup->own_tags, tag, length, &error) != 0))
        return refuse(setup, "tags", &error);
    return 0;
}

static int take_tags(struct rp_setup *setup)
{
    int result = 0;
    for (const char *const *tag = setup->app_options.tags; tag && *tag; tag++)
        result = take_tag(setup, *tag, strlen(*tag)) != 0 ? -EINVAL : result;
    const char *list = setup->texts.tags;
    size_t length = 0;
    for (const char *tag = list; list && rp_tags_next(list, &tag, &length);)
        result = take_tag(setup, tag, length) != 0 ? -EINVAL : result;
    return result;
}

static bool has_datadog_tags(const struct rp_options *options)
{
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++)
        if (rp_is_datadogs(options->variables[option]))
            return true;
    return !options->skips_datadog &&
           rp_environment_get(rp_option_variables[RP_OPTION_TAG].datadog);
}

static int resolve(struct rp_setup *setup)
{
    struct rp_settings *settings = &setup->settings;
    bool is_app = setup->options.role != RP_ROLE_OPERATOR;
    if (is_app && has_datadog_tags(&setup->options)) {
        struct rp_options own = rp_options_without_datadog(&setup->options);
        int result = rp_settings_resolve_options(settings, &own, setup->process_name, false, NULL);
        setup->own_tags = settings->tags;
        if (result == -ENOMEM)
            return result;
    }
    return rp_settings_resolve_app(settings, &setup->options, setup->process_name,
                                   !is_app && rp_is_preloaded(), &setup->logger);
}

static double rate_of(float rate)
{
    return rate == RUMPROF_RATE_NEVER ? 0 : rp_flag_widen(rate);
}

/* Its value was checked when it was set. */
static void take_text_flag(void *layer, const char *key, const char *value)
{
    if (rp_app_option_flag(key) != RP_FLAG_COUNT)
        rp_flag_set_text(layer, rp_app_option_flag(key), value, NULL);
}

static int take_flags(struct rp_setup *setup)
{
    rp_text_options_visit(&setup->texts, take_text_flag,
                          &setup->settings.layers[RP_LAYER_APPLICATION]);
    const struct rumprof_options *app = &setup->app_options;
    const struct {
        const char *field;
        enum rp_flag flag;
        bool is_set;
        double value;
    } flags[] = {
        {"window_seconds", RP_FLAG_WINDOW_SECONDS, app->window_seconds != 0, app->window_seconds},
        {"continuous_sample_rate", RP_FLAG_CONTINUOUS_RATE, app->continuous_sample_rate != 0,
         rate_of(app->continuous_sample_rate)},
        {"app_launch_sample_rate", RP_FLAG_LAUNCH_RATE, app->app_launch_sample_rate != 0,
         rate_of(app->app_launch_sample_rate)},
        {"operation_sample_rate", RP_FLAG_OPERATION_RATE, app->operation_sample_rate != 0,
         rate_of(app->operation_sample_rate)},
        {"cpu_time_rollout", RP_FLAG_CPU_TIME_ROLLOUT, app->cpu_time_rollout != 0,
         rate_of(app->cpu_time_rollout)},
        {"sampling_hz", RP_FLAG_SAMPLING_HZ, app->sampling_hz != 0, app->sampling_hz},
        {"record_cpu_time", RP_FLAG_CPU_TIME, app->record_cpu_time != RUMPROF_SWITCH_DEFAULT,
         (double)RUMPROF_SWITCH_OFF - (double)app->record_cpu_time},
    };
    int result = 0;
    struct rp_error error;
    for (size_t i = 0; i < RP_COUNT(flags); i++)
        if (flags[i].is_set && rp_flag_set(&setup->settings.layers[RP_LAYER_APPLICATION],
                                           flags[i].flag, flags[i].value, &error) != 0)
            result = refuse(setup, flags[i].field, &error);
    return result;
}

static bool take_install_id(struct rp_setup *setup)
{
    const char *chosen = setup->options.values[RP_OPTION_INSTALL_ID];
    char fallback[RP_DEFAULT_INSTALL_ID_SIZE];
    if (!chosen)
        rp_rollout_default_install_id(fallback, setup->settings.service);
    setup->install_id = strdup(chosen ? chosen : fallback);
    return setup->install_id;
}

static void prepare_logs(struct rp_setup *setup)
{
    setup->logger = (struct rp_logger){keep_note, setup};
    setup->app_logger = (struct rp_logger){tell_app, setup};
    for (size_t file = 0; file < RP_WATCHED_FILES; file++)
        for (size_t i = 0; i < RP_MAX_FILE_PROBLEMS; i++)
            setup->notes[setup->config.note_count++] = setup->watch.files[file].problems.texts[i];
}

int rp_setup_new(const struct rumprof_options *app, enum rp_role role,
                 const struct rp_flag_memory *memory, struct rp_setup **made)
{
    struct rp_setup *setup = *made = calloc(1, sizeof *setup);
    if (!setup)
        return -ENOMEM;
    prepare_logs(setup);
    struct rp_error error;
    int result = rp_sized_read(&setup->app_options, sizeof setup->app_options, app, &error);
    if (result != 0)
        rp_log(&setup->logger, RP_LOG_ERROR, "%s", error.message);

    char size_text[24] = "";
    setup->options.role = role;
    if (role != RP_ROLE_OPERATOR)
        rp_app_options_visit(rp_text_options_take, &setup->texts);
    take_texts(setup, size_text);
    snprintf(setup->process_name, sizeof setup->process_name, "%s", rp_system_program_name());
    const char *home = rp_environment_get("HOME");
    snprintf(setup->home, sizeof setup->home, "%s", home ? home : "");
    struct rp_settings *settings = &setup->settings;
    int resolved = resolve(setup);
    setup->options.values[RP_OPTION_SPOOL_SIZE] = NULL;
    if (resolved == -ENOMEM || setup->texts.is_out_of_memory || !take_install_id(setup)) {
        rp_setup_free(setup);
        *made = NULL;
        return -ENOMEM;
    }
    int tags = take_tags(setup), flags = take_flags(setup);
    rp_flag_watch_begin(&setup->watch, settings, memory);
    setup->config = (struct rp_sampler_config){
        .spool = settings->spool,
        .spool_size = settings->spool_size,
        .spool_age_ns = settings->spool_age_ns,
        .process_name = setup->process_name,
        .home = setup->home,
        .run_id = setup->run_id,
        .tags = (const char *const *)settings->tags.items,
        .tag_count = settings->tags.count,
        .notes = (const char *const *)setup->notes,
        .note_count = setup->config.note_count,
    };
    if (setup->own_tags.count) {
        setup->own_config = setup->config;
        setup->own_config.tags = (const char *const *)setup->own_tags.items;
        setup->own_config.tag_count = setup->own_tags.count;
    }
    return result ? result : resolved ? resolved : tags ? tags : flags;
}

int rp_setup_prepare_spool(struct rp_setup *setup)
{
    struct rp_error error;
    if (!setup->settings.spool[0] && setup->options.role == RP_ROLE_OPERATOR)
        rp_claim_set_program(&setup->settings.claim, NULL);
    int result = rp_settings_prepare_spool(&setup->settings, &setup->logger, &error);
    if (result != 0)
        rp_log(&setup->logger, RP_LOG_ERROR, "%s", error.message);
    return result;
}

void rp_setup_resolve_spool(struct rp_setup *setup)
{
    char path[PATH_MAX];
    if (realpath(setup->settings.spool, path))
        memcpy(setup->settings.spool, path, strlen(path) + 1);
}

void rp_setup_read_flags(struct rp_setup *setup)
{
    struct rp_settings *settings = &setup->settings;
    rp_flag_watch_add_spool(&setup->watch, settings, &setup->app_logger);
    if (settings->layers[RP_LAYER_REMOTE].version == 0 && rp_os_may_write_here())
        rp_install_remember(settings->spool, settings->service,
                            setup->options.values[RP_OPTION_INSTALL_ID]);
}

void rp_setup_opt_in(struct rp_setup *setup)
{
    char path[PATH_MAX];
    struct rp_error error = {"the limit on the size of files is too low"};
    if (rp_spool_join(path, setup->settings.spool, RP_LAUNCH_PLIST) != 0 ||
        !rp_os_may_write_here() ||
        rp_flag_plist_write(path, &setup->settings.layers[RP_LAYER_APPLICATION], &error) != 0)
        rp_log(&setup->logger, RP_LOG_WARNING, "the next launch will not be profiled: %s",
               error.message);
}

bool rp_setup_find_spool(const struct rp_setup *setup, char spool[PATH_MAX])
{
    const struct rp_settings *settings = &setup->settings;
    const char *own_name = rp_tags_find(&setup->own_tags, "service");
    struct rp_owner owner;
    snprintf(spool, PATH_MAX, "%s", settings->spool);
    /* Another program of the service may have opted in, under its own user's consent. */
    return spool[0] ||
           ((rp_default_spool_find(spool, settings->service, &settings->claim, &owner) ||
             (own_name && rp_default_spool_find(spool, own_name, &settings->claim, &owner))) &&
            (owner.executable == settings->claim.owner.executable || settings->application_id[0]));
}

bool rp_setup_take_opt_in(struct rp_setup *setup)
{
    struct rp_settings *settings = &setup->settings;
    struct rp_flag_layer *layer = &settings->layers[RP_LAYER_APPLICATION];
    char path[PATH_MAX];
    char spool[PATH_MAX];
    if (!rp_setup_find_spool(setup, spool) || rp_spool_join(path, spool, RP_LAUNCH_PLIST) != 0 ||
        access(path, F_OK) != 0)
        return false;
    memcpy(settings->spool, spool, PATH_MAX);
    if (rp_setup_prepare_spool(setup) != 0)
        return false;
    rp_setup_resolve_spool(setup);
    rp_setup_read_flags(setup);
    *layer = (struct rp_flag_layer){0};
    bool is_read = rp_flag_plist_read(path, layer, &setup->logger, NULL) == 0;
    /* Of several processes that start at once, one succeeds here. */
    return unlink(path) == 0 && is_read;
}

/* Lasts as long as the process: the host's environment points into it. */
static struct {
    char **environment;
    char *variables[RP_OPTION_COUNT];
} kept;

bool rp_is_preloaded(void)
{
    const char *libraries = rp_environment_get("LD_PRELOAD");
    return libraries &&
           (strstr(libraries, RP_PRELOAD_LIBRARY) || strstr(libraries, RP_STUB_LIBRARY));
}

bool rp_setup_join_run(struct rp_setup *setup)
{
    const char *run_id = rp_environment_get(RP_RUN_ID_VARIABLE), *spool = setup->settings.spool;
    /* A run's temporary spool has the run's id in its name, and must not come back after it. */
    return !run_id || !rp_uuid_parse(run_id, setup->run_id) || !strstr(spool, setup->run_id) ||
           access(spool, F_OK) == 0;
}

/* Not setenv: bash has its own, which hides the whole environment when called before its main. */
static void pass_on(enum rp_option option, const char *value)
{
    const char *name = rp_option_variables[option].own, *present = rp_environment_get(name);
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

void rp_setup_pass_to_children(const struct rp_setup *setup)
{
    pass_on(RP_OPTION_SERVICE, setup->settings.service);
    if (setup->options.values[RP_OPTION_SPOOL])
        pass_on(RP_OPTION_SPOOL, setup->settings.spool);
    if (setup->options.values[RP_OPTION_DEFAULTS])
        pass_on(RP_OPTION_DEFAULTS, setup->settings.defaults);
}

void rp_setup_free(struct rp_setup *setup)
{
    if (!setup)
        return;
    rp_settings_free(&setup->settings);
    rp_tags_free(&setup->own_tags);
    rp_text_options_free(&setup->texts);
    free(setup->install_id);
    for (size_t i = RP_WATCH_NOTES; i < setup->config.note_count; i++)
        free(setup->notes[i]);
    free(setup);
}
