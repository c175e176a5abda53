#include "sdk/service/setup.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "sdk/service/remote_options.h"
#include "sdk/settings/settings.h"

#define MAX_SECONDS 1e6
#define NUMBER_SIZE 32

/* The options as text, which is how the environment gives them too. */
struct request {
    struct rp_options options;
    char spool_size[NUMBER_SIZE], upload_timeout[NUMBER_SIZE], retry_delay[NUMBER_SIZE];
    char flags_interval[NUMBER_SIZE];
};

static void forward_log(void *context, enum rp_log_level level, const char *message)
{
    const struct rumprof_service_options *given = context;
    if (given->log)
        given->log(given->log_context, (enum rumprof_log_level)level, message);
}

struct rp_logger rp_service_app_logger(struct rumprof_service_options *given)
{
    return (struct rp_logger){forward_log, given};
}

static bool forward_upload(void *context, const struct rp_entry *entry,
                           const struct rp_wire_event *event)
{
    const struct rumprof_service_options *given = context;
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
    return given->upload(given->upload_context, &upload) == RUMPROF_UPLOAD_TAKEN;
}

static void give(struct request *request, enum rp_option option, const char *field,
                 const char *text)
{
    if (!text || !text[0])
        return;
    request->options.values[option] = text;
    request->options.variables[option] = field;
}

/* Without %f, which follows the app's locale. */
static int give_seconds(struct request *request, enum rp_option option, const char *field,
                        double seconds, char text[NUMBER_SIZE], struct rp_error *error)
{
    if (seconds == 0)
        return 0;
    if (!(seconds > 0 && seconds <= MAX_SECONDS))
        return rp_fail(error, -EINVAL, "%s is out of range", field);
    int64_t microseconds = (int64_t)(seconds * 1e6);
    snprintf(text, NUMBER_SIZE, "%" PRId64 ".%06" PRId64, microseconds / 1000000,
             microseconds % 1000000);
    give(request, option, field, text);
    return 0;
}

static int give_switch(struct request *request, enum rp_option option, const char *field,
                       enum rumprof_switch value, struct rp_error *error)
{
    static const char *const words[] = {NULL, "true", "false"};
    if ((unsigned)value >= RP_COUNT(words))
        return rp_fail(error, -EINVAL, "%s is not a RUMPROF_SWITCH_ value", field);
    give(request, option, field, words[value]);
    return 0;
}

#define GIVE(how, id, field, ...) how(request, RP_OPTION_##id, #field, given->field, __VA_ARGS__)
#define GIVE_TEXT(id, field) give(request, RP_OPTION_##id, #field, given->field)

static int gather(struct request *request, const struct rumprof_service_options *given,
                  struct rp_error *error)
{
    GIVE_TEXT(SPOOL, spool);
    GIVE_TEXT(SERVICE, service);
    GIVE_TEXT(ENDPOINT, endpoint);
    GIVE_TEXT(PROTOCOL, protocol);
    GIVE_TEXT(CA_FILE, ca_file);
    GIVE_TEXT(API_KEY_FILE, api_key_file);
    GIVE_TEXT(CLIENT_TOKEN_FILE, client_token_file);
    GIVE_TEXT(FLAGS_URL, flags_url);
    GIVE_TEXT(FLAGS_KEY, flags_key_file);
    if (given->spool_size > 0)
        snprintf(request->spool_size, NUMBER_SIZE, "%" PRIu64, given->spool_size);
    give(request, RP_OPTION_SPOOL_SIZE, "spool_size", request->spool_size);
    if (GIVE(give_seconds, UPLOAD_TIMEOUT, upload_timeout_seconds, request->upload_timeout,
             error) ||
        GIVE(give_seconds, RETRY_DELAY, retry_delay_seconds, request->retry_delay, error) ||
        GIVE(give_seconds, FLAGS_INTERVAL, flags_interval_seconds, request->flags_interval,
             error) ||
        GIVE(give_switch, PLAIN_SECRETS, allow_unencrypted_secrets, error) ||
        GIVE(give_switch, DEBUGINFOD, debuginfod, error))
        return -EINVAL;
    if (given->upload && request->options.values[RP_OPTION_ENDPOINT])
        return rp_fail(error, -EINVAL, "give an endpoint or an upload callback, but not both");
    rp_options_add_environment(
        &request->options, RP_OPTION_BIT(SPOOL) | RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(ENDPOINT) |
                               RP_OPTION_BIT(PROTOCOL) | RP_OPTION_BIT(SPOOL_SIZE) |
                               RP_OPTION_BIT(API_KEY_FILE) | RP_OPTION_BIT(CLIENT_TOKEN_FILE) |
                               RP_OPTION_BIT(DEBUGINFOD) | RP_REMOTE_OPTIONS);
    return 0;
}

struct rp_destination_options rp_service_destination_options(const struct rp_options *options)
{
    return (struct rp_destination_options){
        .endpoint = options->values[RP_OPTION_ENDPOINT],
        .protocol = options->values[RP_OPTION_PROTOCOL],
        .ca_file = options->values[RP_OPTION_CA_FILE],
        .api_key_file = options->values[RP_OPTION_API_KEY_FILE],
        .client_token_file = options->values[RP_OPTION_CLIENT_TOKEN_FILE],
        .plain_secrets = options->values[RP_OPTION_PLAIN_SECRETS],
        .upload_timeout = options->values[RP_OPTION_UPLOAD_TIMEOUT],
        .retry_delay = options->values[RP_OPTION_RETRY_DELAY],
    };
}

static int find_destination(const struct rp_options *options,
                            const struct rumprof_service_options *given,
                            struct rp_destination *destination, struct rp_error *error)
{
    struct rp_destination_options wanted = rp_service_destination_options(options);
    wanted.api_key = given->api_key;
    wanted.client_token = given->client_token;
    wanted.site = given->site;
    return given->upload ? rp_destination_for_callback(&wanted, destination, error)
                         : rp_destination_resolve(&wanted, destination, error);
}

int rp_service_start_in_app(struct rumprof_service_options *given, struct rp_service **service,
                            bool *uploads)
{
    struct request request = {0};
    struct rp_destination destination = {0};
    struct rp_remote_source remote;
    struct rp_settings settings = {0};
    struct rp_error error = {""};
    struct rp_service_options options = {
        .destination = &destination,
        .remote = &remote,
        .upload_callback = {given->upload ? forward_upload : NULL, given},
        .hurries_backlog = true,
        .logger = rp_service_app_logger(given),
    };
    int result = gather(&request, given, &error);
    if (result == 0)
        result = rp_settings_read_switch(&request.options, RP_OPTION_DEBUGINFOD,
                                         &options.debuginfod, &error);
    if (result == 0)
        result = find_destination(&request.options, given, &destination, &error);
    if (result == 0)
        result = rp_remote_source_resolve(&request.options, &remote, &error);
    if (result == 0)
        result = rp_settings_resolve(&settings, &request.options, program_invocation_short_name,
                                     true, &options.logger);
    if (result == 0)
        result = rp_settings_prepare_spool(&settings, &options.logger, &error);
    if (result == 0) {
        options.spool = settings.spool;
        options.spool_size = settings.spool_size;
        result = rp_service_start(&options, service, &error);
    }
    if (result != 0 && error.message[0])
        rp_log(&options.logger, RP_LOG_ERROR, "%s", error.message);
    *uploads = destination.configured;
    rp_settings_free(&settings);
    return result;
}
