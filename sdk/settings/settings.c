#include "sdk/settings/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/statvfs.h>

#include "base/seconds.h"
#include "sdk/settings/size.h"
#include "spool/quota.h"
#include "spool/spool.h"

#define REPAIRED_NAME_SIZE 101 /* where Datadog cuts a service's name */

struct resolver {
    struct rp_settings *settings;
    const struct rp_options *options;
    const struct rp_logger *logger;
    bool refused;
};

/* Other tools read Datadog's variables too, so a fault in one must not stop the program. */
static void complain(struct resolver *resolver, const char *source, const char *message)
{
    if (rp_is_datadogs(source)) {
        rp_log(resolver->logger, RP_LOG_WARNING, "%s: %s; it is ignored", source, message);
        return;
    }
    rp_log(resolver->logger, RP_LOG_ERROR, "%s: %s", source, message);
    resolver->refused = true;
}

static void add_tag(struct resolver *resolver, rp_tags *tags, const char *source, const char *tag,
                    size_t length)
{
    struct rp_error error;
    if (rp_tags_add(tags, tag, length, &error) != 0)
        complain(resolver, source, error.message);
}

static void add_list(struct resolver *resolver, rp_tags *tags, const char *source, const char *list)
{
    size_t length = 0;
    for (const char *tag = list; list && rp_tags_next(list, &tag, &length);)
        add_tag(resolver, tags, source, tag, length);
}

/* Adds the tag `key` from the first that has it: the option, the listed tags, the fallback. */
static void add_named_tag(struct resolver *resolver, const char *key, enum rp_option option,
                          rp_tags *listed, const char *fallback)
{
    rp_tags *tags = &resolver->settings->tags;
    const char *source = rp_option_source(resolver->options, option);
    const char *given = resolver->options->values[option];
    char repaired[REPAIRED_NAME_SIZE];
    if (given && rp_is_datadogs(source)) {
        rp_tag_repair(repaired, sizeof repaired, given);
        given = repaired;
    }
    const char *candidates[] = {given, rp_tags_find(listed, key), fallback};
    for (size_t i = 0; i < RP_COUNT(candidates) && !rp_tags_find(tags, key); i++) {
        if (!candidates[i])
            continue;
        char tag[RP_MAX_TAG_BYTES + 2];
        snprintf(tag, sizeof tag, "%s:%s", key, candidates[i]);
        add_tag(resolver, tags, source, tag, strlen(tag));
    }
    rp_tags_remove(listed, key);
}

static void resolve_tags(struct resolver *resolver, const char *program)
{
    const struct rp_option_variables *names = &rp_option_variables[RP_OPTION_TAG];
    const struct rp_options *options = resolver->options;
    const char *source = rp_option_source(options, RP_OPTION_TAG);
    rp_tags listed = {0};
    /* Unlike other options, tags from several places add up. */
    if (!options->skips_datadog)
        add_list(resolver, &listed, names->datadog, rp_environment_get(names->datadog));
    add_list(resolver, &listed, names->own, rp_environment_get(names->own));
    if (!options->variables[RP_OPTION_TAG])
        add_list(resolver, &listed, source, options->values[RP_OPTION_TAG]);

    char name[REPAIRED_NAME_SIZE];
    rp_tag_repair(name, sizeof name, rp_path_base_name(program));
    add_named_tag(resolver, "service", RP_OPTION_SERVICE, &listed, name[0] ? name : "unnamed");
    add_named_tag(resolver, "env", RP_OPTION_ENV, &listed, NULL);
    add_named_tag(resolver, "version", RP_OPTION_APP_VERSION, &listed, NULL);
    rp_tags *tags = &resolver->settings->tags;
    for (size_t i = 0; i < listed.count; i++)
        add_tag(resolver, tags, source, listed.items[i], strlen(listed.items[i]));
    rp_tags_free(&listed);
    resolver->settings->service = rp_tags_find(tags, "service");
}

static void resolve_uuid(struct resolver *resolver, enum rp_option option, char uuid[RP_UUID_SIZE])
{
    const char *text = resolver->options->values[option];
    if (!text || rp_uuid_parse(text, uuid))
        return;
    struct rp_error error;
    rp_error_set(&error, "'%.60s' is not a UUID, such as 123e4567-e89b-42d3-a456-426614174000",
                 text);
    complain(resolver, rp_option_source(resolver->options, option), error.message);
}

static void resolve_path(struct resolver *resolver, enum rp_option option, char path[PATH_MAX])
{
    const char *text = resolver->options->values[option];
    struct rp_error error;
    if (!text || rp_path_make_absolute(path, text, &error) == 0)
        return;
    path[0] = '\0';
    complain(resolver, rp_option_source(resolver->options, option), error.message);
}

static void resolve_spool_size(struct resolver *resolver)
{
    const char *text = resolver->options->values[RP_OPTION_SPOOL_SIZE];
    uint64_t size = 0;
    if (!text || (rp_size_parse(text, &size) && size >= RP_QUOTA_LEAST_SIZE)) {
        resolver->settings->spool_size = size;
        return;
    }
    struct rp_error error;
    rp_error_set(&error, "'%.60s' is not a size of at least %zuK, such as 512M or 1.5G", text,
                 RP_QUOTA_LEAST_SIZE / RP_KIB);
    complain(resolver, rp_option_source(resolver->options, RP_OPTION_SPOOL_SIZE), error.message);
}

static void resolve_spool_age(struct resolver *resolver)
{
    const char *text = resolver->options->values[RP_OPTION_SPOOL_AGE];
    int64_t age_ns = 0;
    if (!text ||
        (rp_age_parse(text, &age_ns) && age_ns >= RP_SECOND && age_ns <= RP_QUOTA_LONGEST_AGE_NS)) {
        resolver->settings->spool_age_ns = age_ns;
        return;
    }
    struct rp_error error;
    rp_error_set(&error, "'%.60s' is not a time from 1s to 3650d with its unit (s, m, h, d or w)",
                 text);
    complain(resolver, rp_option_source(resolver->options, RP_OPTION_SPOOL_AGE), error.message);
}

static void set_flag(struct resolver *resolver, enum rp_flag flag, enum rp_layer layer,
                     const char *source, const char *text)
{
    struct rp_error error;
    if (text && rp_flag_set_text(&resolver->settings->layers[layer], flag, text, &error) != 0)
        complain(resolver, source, error.message);
}

static void set_flag_from_option(struct resolver *resolver, enum rp_flag flag,
                                 enum rp_option option)
{
    const struct rp_options *options = resolver->options;
    set_flag(resolver, flag,
             options->variables[option] ? RP_LAYER_ENVIRONMENT : RP_LAYER_COMMAND_LINE,
             rp_option_source(options, option), options->values[option]);
}

static void resolve_flags(struct resolver *resolver, bool enabled)
{
    rp_flag_set(&resolver->settings->layers[RP_LAYER_BUILT_IN], RP_FLAG_ENABLED, enabled, NULL);
    /* "auto" leaves the choice to the profiler. */
    const char *text = rp_environment_get(RP_ENABLED_VARIABLE);
    bool is_on = true;
    if (resolver->options->skips_datadog ? text && rp_flag_parse_switch(text, &is_on) && !is_on
                                         : text && strcasecmp(text, "auto") != 0)
        set_flag(resolver, RP_FLAG_ENABLED, RP_LAYER_ENVIRONMENT, RP_ENABLED_VARIABLE, text);
    set_flag_from_option(resolver, RP_FLAG_CPU_TIME, RP_OPTION_CPU_TIME);
    set_flag_from_option(resolver, RP_FLAG_SAMPLING_HZ, RP_OPTION_HZ);
    set_flag_from_option(resolver, RP_FLAG_WINDOW_SECONDS, RP_OPTION_WINDOW);
}

static void resolve_claim(struct rp_settings *settings, const struct rp_options *options)
{
    struct rp_claim *claim = &settings->claim;
    claim->role = options->role;
    /* A user's DD_SERVICE reaches every app that the user starts, so it makes no two of them one.
     */
    claim->is_named = options->role == RP_ROLE_OPERATOR ||
                      (options->values[RP_OPTION_SERVICE] &&
                       !rp_is_datadogs(options->variables[RP_OPTION_SERVICE]));
    memcpy(claim->owner.application_id, settings->application_id, RP_UUID_SIZE);
    claim->owner.is_shared = claim->is_named && !settings->application_id[0];
    if (options->role != RP_ROLE_OPERATOR)
        rp_claim_set_program(claim, NULL);
}

int rp_settings_resolve_options(struct rp_settings *settings, const struct rp_options *options,
                                const char *program, bool enabled, const struct rp_logger *logger)
{
    memset(settings, 0, sizeof *settings);
    struct resolver resolver = {.settings = settings, .options = options, .logger = logger};
    resolve_tags(&resolver, program);
    if (!settings->service)
        return -ENOMEM;
    resolve_uuid(&resolver, RP_OPTION_APPLICATION_ID, settings->application_id);
    resolve_uuid(&resolver, RP_OPTION_SESSION_ID, settings->session_id);
    resolve_path(&resolver, RP_OPTION_SPOOL, settings->spool);
    resolve_path(&resolver, RP_OPTION_DEFAULTS, settings->defaults);
    resolve_spool_size(&resolver);
    resolve_spool_age(&resolver);
    resolve_flags(&resolver, enabled);
    resolve_claim(settings, options);
    return resolver.refused ? -EINVAL : 0;
}

int rp_settings_resolve_app(struct rp_settings *settings, struct rp_options *options,
                            const char *program, bool enabled, const struct rp_logger *logger)
{
    struct rp_owner owner = {0};
    bool has_id = false;
    if (options->role == RP_ROLE_APP_UNSURE && !options->values[RP_OPTION_APPLICATION_ID] &&
        !options->values[RP_OPTION_SPOOL]) {
        struct rp_options own = rp_options_without_datadog(options);
        has_id =
            rp_settings_resolve_options(settings, &own, program, enabled, NULL) == 0 &&
            rp_default_spool_find(settings->spool, settings->service, &settings->claim, &owner) &&
            owner.application_id[0];
        rp_settings_free(settings);
        if (has_id)
            *options = own;
    }
    int result = rp_settings_resolve_options(settings, options, program, enabled, logger);
    if (has_id)
        settings->claim.owner = owner;
    return result;
}

struct rp_flag_source rp_settings_source(const struct rp_settings *settings, enum rp_layer which,
                                         const char *path)
{
    struct rp_remote_target target = {settings->service, rp_tags_find(&settings->tags, "env"),
                                      rp_tags_find(&settings->tags, "version")};
    return (struct rp_flag_source){which, path, settings->spool, target};
}

/* `path` may be empty. */
static enum rp_source_state add_layer(struct rp_settings *settings, enum rp_layer which,
                                      const char *path, const struct rp_logger *logger)
{
    struct rp_flag_source source = rp_settings_source(settings, which, path);
    struct rp_source_reading reading = {0};
    if (path[0])
        reading = rp_source_read(&source, NULL, logger);
    settings->layers[which] = reading.layer;
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        settings->flags[flag] = rp_flag_decide(settings->layers, flag);
    return reading.state;
}

void rp_settings_take_owner(struct rp_settings *settings)
{
    struct rp_owner owner;
    if (settings->spool[0] && rp_owner_read(settings->spool, &owner))
        settings->claim.owner = owner;
}

int rp_settings_resolve(struct rp_settings *settings, const struct rp_options *options,
                        const char *program, bool enabled, const struct rp_logger *logger)
{
    int result = rp_settings_resolve_options(settings, options, program, enabled, logger);
    if (result == -ENOMEM)
        return result;
    rp_settings_take_owner(settings);
    if (!settings->defaults[0])
        rp_path_find_defaults(settings->defaults, settings->service, &settings->claim.owner);
    add_layer(settings, RP_LAYER_DEFAULTS, settings->defaults, NULL);
    return result;
}

void rp_settings_read_files(struct rp_settings *settings, const struct rp_logger *logger)
{
    char path[PATH_MAX];
    settings->defaults_state = add_layer(settings, RP_LAYER_DEFAULTS, settings->defaults, logger);
    if (settings->spool[0] && rp_spool_join(path, settings->spool, RP_REMOTE_PLIST) == 0)
        add_layer(settings, RP_LAYER_REMOTE, path, logger);
}

bool rp_settings_ask_for_profiling(const struct rp_settings *settings)
{
    struct rp_flag_layer layers[RP_LAYER_COUNT];
    memcpy(layers, settings->layers, sizeof layers);
    /* A remote document never starts the profiler in a process that did not ask for it. */
    layers[RP_LAYER_REMOTE] = (struct rp_flag_layer){0};
    layers[RP_LAYER_DEFAULTS].is_set[RP_FLAG_ENABLED] &=
        layers[RP_LAYER_DEFAULTS].values[RP_FLAG_ENABLED] != 0;
    return rp_flag_decide(layers, RP_FLAG_ENABLED).value != 0;
}

int rp_settings_read_switch(const struct rp_options *options, enum rp_option option, bool *is_on,
                            struct rp_error *error)
{
    const char *text = options->values[option];
    *is_on = false;
    if (text && !rp_flag_parse_switch(text, is_on))
        return rp_fail(error, -EINVAL, "%s takes true or false, not '%s'",
                       rp_option_source(options, option), text);
    return 0;
}

/* Filling a container's shared memory would crash the programs that use it. */
static void spare_shared_memory(struct rp_settings *settings)
{
    static const char ours[] = RP_SHARED_MEMORY "/rumprof-";
    struct statvfs disk;
    if (settings->spool_size == 0 && strncmp(settings->spool, ours, strlen(ours)) == 0 &&
        statvfs(settings->spool, &disk) == 0)
        settings->spool_size = RP_MIN(disk.f_blocks * disk.f_frsize / 8, RP_QUOTA_DEFAULT_SIZE);
}

int rp_settings_prepare_spool(struct rp_settings *settings, const struct rp_logger *logger,
                              struct rp_error *error)
{
    int result = settings->spool[0] ? rp_spool_prepare(settings->spool, error)
                                    : rp_default_spool_claim(settings->spool, settings->service,
                                                             &settings->claim, logger, error);
    if (result == 0)
        spare_shared_memory(settings);
    return result;
}

void rp_settings_free(struct rp_settings *settings)
{
    rp_tags_free(&settings->tags);
    settings->service = NULL;
}
