#include "sdk/service/in_app.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/sized.h"
#include "base/system.h"
#include "sdk/service/remote_options.h"
#include "sdk/settings/app_identity.h"
#include "sdk/settings/settings.h"
#include "sdk/settings/text_options.h"

#define MAX_SECONDS 1e6
#define NUMBER_SIZE 32

/* The options as text, which is how the environment gives them too. */
struct text_options {
    struct rp_text_options set_by_name;
    struct rp_options options;
    struct rp_app_identity identity;
    bool is_in_app; /* and not in a helper that only uploads for one */
    char spool_size[NUMBER_SIZE], upload_timeout[NUMBER_SIZE], retry_delay[NUMBER_SIZE];
    char flags_interval[NUMBER_SIZE], spool_age[NUMBER_SIZE];
};

static void forward_log(void *context, enum rp_log_level level, const char *message)
{
    const struct rumprof_service_options *app = context;
    if (app->log)
        app->log(app->log_context, (enum rumprof_log_level)level, message);
}

static bool forward_upload(void *context, const struct rp_entry *entry,
                           const struct rp_wire_event *event)
{
    const struct rumprof_service_options *app = context;
    char key[RP_KEY_TEXT_SIZE];
    rp_entry_key_text(entry, key);
    struct rumprof_upload upload = {
        .size = sizeof upload,
        .idempotency_key = key,
        .event = event->text,
        .rum_events = event->rum_events,
        .pprof_name = event->pprof_file,
        .pprof = entry->pprof.data,
        .pprof_size = entry->pprof.size,
        .start_epoch_ns = event->start_epoch_ns,
        .end_epoch_ns = event->end_epoch_ns,
    };
    return app->upload(app->upload_context, &upload) == RUMPROF_UPLOAD_TAKEN;
}

static void set_text(struct text_options *texts, enum rp_option option, const char *field,
                     const char *text)
{
    if (!text || !text[0])
        return;
    texts->options.values[option] = text;
    texts->options.variables[option] = field;
}

/* Without %f, which follows the app's locale. */
static int set_seconds(struct text_options *texts, enum rp_option option, const char *field,
                       double seconds, char text[NUMBER_SIZE], struct rp_error *error)
{
    if (seconds == 0)
        return 0;
    if (!(seconds > 0 && seconds <= MAX_SECONDS))
        return rp_fail(error, -EINVAL, "%s is out of range", field);
    int64_t microseconds = (int64_t)(seconds * 1e6);
    snprintf(text, NUMBER_SIZE, "%" PRId64 ".%06" PRId64, microseconds / 1000000,
             microseconds % 1000000);
    set_text(texts, option, field, text);
    return 0;
}

static int set_switch(struct text_options *texts, enum rp_option option, const char *field,
                      enum rumprof_switch value, struct rp_error *error)
{
    static const char *const words[] = {NULL, "true", "false"};
    if ((unsigned)value >= RP_COUNT(words))
        return rp_fail(error, -EINVAL, "%s is not a RUMPROF_SWITCH_ value", field);
    set_text(texts, option, field, words[value]);
    return 0;
}

#define SET(how, id, field, ...) how(texts, RP_OPTION_##id, #field, app->field, __VA_ARGS__)
#define SET_TEXT(id, field) set_text(texts, RP_OPTION_##id, #field, app->field)

static bool is_given(const char *text)
{
    return rp_trim(text).length > 0;
}

/* Two parts of an app may share the library, and one's secret is not for the other's address. */
static bool has_destination_or_secret(const struct rumprof_service_options *app)
{
    return app->upload || is_given(app->endpoint) || is_given(app->site) ||
           is_given(app->quota_url) || is_given(app->api_key) || is_given(app->api_key_file) ||
           is_given(app->client_token) || is_given(app->client_token_file) ||
           is_given(app->basic_auth) || is_given(app->headers);
}

#define FILL(field) app->field = app->field && app->field[0] ? app->field : set->field
#define FILL_TEXT(id, field) set_text(texts, RP_OPTION_##id, #field, set->field)

/* What the app set by name is as much its code's as the struct is. The struct's fields win. */
static int take_options_set_by_name(struct text_options *texts, struct rumprof_service_options *app,
                                    struct rp_error *error)
{
    struct rp_text_options *set = &texts->set_by_name;
    if (!rp_app_options_find(set))
        return rp_fail(error, -EBUSY,
                       "several copies of librumprof have options: call rumprof_enable first");
    if (set->is_out_of_memory)
        return rp_fail(error, -ENOMEM, "out of memory");
    if (set->has_unknown_key)
        return rp_fail(error, -ENOTSUP, "an option of a later release is set");
    FILL(spool), FILL(service), FILL(application_id), FILL(protocol), FILL(ca_file);
    FILL(flags_url), FILL(flags_key_file);
    if (!has_destination_or_secret(app)) {
        FILL(endpoint), FILL(site), FILL(quota_url), FILL(basic_auth), FILL(headers);
        FILL(api_key), FILL(api_key_file), FILL(client_token), FILL(client_token_file);
    }
    FILL_TEXT(SPOOL_SIZE, spool_size);
    FILL_TEXT(UPLOAD_TIMEOUT, upload_timeout_seconds);
    FILL_TEXT(RETRY_DELAY, retry_delay_seconds);
    FILL_TEXT(FLAGS_INTERVAL, flags_interval_seconds);
    FILL_TEXT(PLAIN_SECRETS, allow_unencrypted_secrets);
    FILL_TEXT(DEBUGINFOD, debuginfod);
    if (set->spool_age_seconds &&
        snprintf(texts->spool_age, NUMBER_SIZE, "%ss", set->spool_age_seconds) >= NUMBER_SIZE)
        return rp_fail(error, -EINVAL, "spool_age_seconds is out of range");
    return 0;
}

static int gather(struct text_options *texts, const struct rumprof_service_options *app,
                  struct rp_error *error)
{
    SET_TEXT(SPOOL, spool);
    SET_TEXT(SERVICE, service);
    SET_TEXT(APPLICATION_ID, application_id);
    SET_TEXT(ENDPOINT, endpoint);
    SET_TEXT(PROTOCOL, protocol);
    SET_TEXT(CA_FILE, ca_file);
    SET_TEXT(API_KEY_FILE, api_key_file);
    SET_TEXT(CLIENT_TOKEN_FILE, client_token_file);
    SET_TEXT(FLAGS_URL, flags_url);
    SET_TEXT(FLAGS_KEY, flags_key_file);
    if (app->spool_size > 0)
        snprintf(texts->spool_size, NUMBER_SIZE, "%" PRIu64, app->spool_size);
    set_text(texts, RP_OPTION_SPOOL_SIZE, "spool_size", texts->spool_size);
    if (app->spool_age_seconds > 0)
        snprintf(texts->spool_age, NUMBER_SIZE, "%" PRIu64 "s", app->spool_age_seconds);
    set_text(texts, RP_OPTION_SPOOL_AGE, "spool_age_seconds", texts->spool_age);
    if (SET(set_seconds, UPLOAD_TIMEOUT, upload_timeout_seconds, texts->upload_timeout, error) ||
        SET(set_seconds, RETRY_DELAY, retry_delay_seconds, texts->retry_delay, error) ||
        SET(set_seconds, FLAGS_INTERVAL, flags_interval_seconds, texts->flags_interval, error) ||
        SET(set_switch, PLAIN_SECRETS, allow_unencrypted_secrets, error) ||
        SET(set_switch, DEBUGINFOD, debuginfod, error))
        return -EINVAL;
    if (app->upload && texts->options.values[RP_OPTION_ENDPOINT])
        return rp_fail(error, -EINVAL, "give an endpoint or an upload callback, but not both");
    return 0;
}

static void add_surroundings(struct text_options *texts)
{
    struct rp_options *options = &texts->options;
    texts->is_in_app = rp_app_identity_find(&texts->identity);
    if (!options->values[RP_OPTION_APPLICATION_ID])
        set_text(texts, RP_OPTION_APPLICATION_ID, "application_id", texts->identity.application_id);
    options->role = texts->identity.was_enabled ? RP_ROLE_APP : RP_ROLE_APP_UNSURE;
    options->skips_datadog = options->values[RP_OPTION_APPLICATION_ID];
    rp_options_add_environment(options, RP_OPTION_BIT(SPOOL) | RP_OPTION_BIT(SERVICE) |
                                            RP_OPTION_BIT(APPLICATION_ID) |
                                            RP_OPTION_BIT(SPOOL_SIZE) | RP_OPTION_BIT(SPOOL_AGE) |
                                            RP_OPTION_BIT(DEBUGINFOD) | RP_REMOTE_OPTIONS);
}

struct rp_destination_options rp_service_destination_options(const struct rp_options *options)
{
    return (struct rp_destination_options){
        .endpoint = options->values[RP_OPTION_ENDPOINT],
        .protocol = options->values[RP_OPTION_PROTOCOL],
        .quota_url = options->values[RP_OPTION_QUOTA_URL],
        .ca_file = options->values[RP_OPTION_CA_FILE],
        .api_key_file = options->values[RP_OPTION_API_KEY_FILE],
        .client_token_file = options->values[RP_OPTION_CLIENT_TOKEN_FILE],
        .plain_secrets = options->values[RP_OPTION_PLAIN_SECRETS],
        .upload_timeout = options->values[RP_OPTION_UPLOAD_TIMEOUT],
        .retry_delay = options->values[RP_OPTION_RETRY_DELAY],
        .names_host = !options->values[RP_OPTION_APPLICATION_ID],
    };
}

/* The app's code and its user's environment never mix: each one's secrets go to its own address. */
static int find_destination(const struct text_options *texts,
                            const struct rumprof_service_options *app,
                            struct rp_destination *destination, struct rp_error *error)
{
    bool has_secret = is_given(app->api_key) || is_given(app->client_token) ||
                      is_given(app->basic_auth) || is_given(app->headers);
    bool has_file = is_given(app->api_key_file) || is_given(app->client_token_file);
    bool has_variable = is_given(rp_environment_get(rp_option_variables[RP_OPTION_ENDPOINT].own));
    /* A key alone stands for Datadog's default site, unless the operator has named an endpoint. */
    bool is_in_code = is_given(app->endpoint) || is_given(app->site) ||
                      ((has_secret || has_file) && !has_variable);
    struct rp_options options = texts->options;
    if (!is_in_code || app->upload)
        rp_options_add_environment(&options, RP_OPTION_BIT(ENDPOINT) | RP_OPTION_BIT(PROTOCOL) |
                                                 RP_OPTION_BIT(API_KEY_FILE) |
                                                 RP_OPTION_BIT(CLIENT_TOKEN_FILE) |
                                                 RP_OPTION_BIT(QUOTA_URL));
    struct rp_destination_options wanted = rp_service_destination_options(&options);
    wanted.skips_datadog =
        is_in_code || options.skips_datadog || texts->identity.session_application_id[0];
    wanted.skips_own_secrets = is_in_code;
    /* Any app may yet give an id to rumprof_set_session, and so turn out to be a RUM app. */
    wanted.names_host &=
        !has_destination_or_secret(app) && !texts->identity.session_application_id[0];
    if (is_in_code) {
        wanted.api_key = app->api_key;
        wanted.client_token = app->client_token;
        wanted.basic_auth = app->basic_auth;
        wanted.headers = app->headers;
        wanted.site = app->site;
        wanted.quota_url = app->quota_url;
    } else if (is_given(app->client_token) && !wanted.protocol) {
        wanted.protocol = rp_protocol_name(RP_PROTOCOL_RUM);
    }
    if (app->upload)
        return rp_destination_for_callback(&wanted, destination, error);
    int result = rp_destination_resolve(&wanted, destination, error);
    if (result == 0 && !destination->configured && is_given(app->site))
        return rp_fail(error, -EINVAL,
                       "site needs an api_key or a client_token beside it, or the file of one: "
                       "keys in the environment never go to a destination that is set in code");
    return result;
}

static int prepare_spool(const struct text_options *texts, struct rp_settings *settings,
                         const struct rp_logger *logger, struct rp_error *error)
{
    int result = 0;
    if (!settings->spool[0] && !texts->is_in_app &&
        (settings->claim.is_named || settings->application_id[0])) {
        settings->claim.role = RP_ROLE_OPERATOR;
        settings->claim.owner.executable = 0;
        result = rp_default_spool_serve(settings->spool, settings->service, &settings->claim,
                                        logger, error);
    }
    return result != 0 ? result : rp_settings_prepare_spool(settings, logger, error);
}

int rp_service_start_in_app(const struct rumprof_service_options *given,
                            struct rumprof_service_options *app, struct rp_service **service,
                            bool *uploads)
{
    struct text_options texts = {0};
    struct rp_destination destination = {0};
    struct rp_remote_source remote;
    struct rp_settings settings = {0};
    struct rp_error error = {""};
    struct rp_service_options options = {
        .destination = &destination,
        .remote = &remote,
        .hurries_backlog = true,
        .logger = {forward_log, app},
    };
    int result = rp_sized_read(app, sizeof *app, given, &error);
    options.upload_callback = (struct rp_upload_callback){app->upload ? forward_upload : NULL, app};
    if (result == 0)
        result = take_options_set_by_name(&texts, app, &error);
    if (result == 0)
        result = gather(&texts, app, &error);
    if (result == 0) {
        add_surroundings(&texts);
        result = rp_settings_resolve_app(&settings, &texts.options, rp_system_program_name(), true,
                                         &options.logger);
    }
    if (result == 0)
        result = rp_settings_read_switch(&texts.options, RP_OPTION_DEBUGINFOD, &options.debuginfod,
                                         &error);
    if (result == 0)
        result = find_destination(&texts, app, &destination, &error);
    if (result == 0)
        result = rp_remote_source_resolve(&texts.options, &remote, &error);
    if (result == 0)
        result = prepare_spool(&texts, &settings, &options.logger, &error);
    if (result == 0) {
        memcpy(options.application_id, texts.identity.session_application_id, RP_UUID_SIZE);
        options.spool = settings.spool;
        options.spool_size = settings.spool_size;
        options.spool_age_ns = settings.spool_age_ns;
        result = rp_service_start(&options, service, &error);
    }
    if (result != 0 && error.message[0])
        rp_log(&options.logger, RP_LOG_ERROR, "%s", error.message);
    *uploads = destination.configured;
    rp_settings_free(&settings);
    rp_text_options_free(&texts.set_by_name);
    return result;
}
