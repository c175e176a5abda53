/* The protocol of Datadog's mobile SDKs, which a site's RUM intake takes with a client token. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/version.h"
#include "transport/datadog/event_json.h"
#include "transport/datadog/site.h"
#include "transport/destination_options.h"
#include "transport/request.h"

static const struct rp_multipart_form form = {.pprof_file = "wall.pprof",
                                              .ending = "",
                                              .needs_rum_events = true,
                                              .has_request_id = true,
                                              .names_runtime = true};

static const struct rp_leading_tag leading_tags[] = {
    {"service", NULL},           {"version", NULL},
    {"sdk_version", RP_VERSION}, {"profiler_version", RP_VERSION},
    {"runtime_version", NULL},   {"env", NULL},
    {"source", "rumprof"},       {"language", "native"},
    {"format", "pprof"},         {"operation", "continuous"},
};

/* It gets the token, so it is checked as an endpoint is. Call it before the endpoint is set. */
static int use_quota_url(struct rp_destination *destination, struct rp_trimmed url,
                         struct rp_error *error)
{
    if (url.length == 0)
        return 0;
    if (rp_url_names_socket(url))
        return rp_fail(error, -EINVAL, "the quota URL must begin with https:// or http://");
    struct rp_destination *server = malloc(sizeof *server);
    if (!server)
        return rp_fail(error, -ENOMEM, "out of memory");
    *server = *destination;
    int result = rp_destination_set_url(server, url, "", "the quota URL", error);
    if (result == 0)
        result = rp_destination_check_secret(server, &server->secrets[RP_SECRET_KEY], RP_SECRET_KEY,
                                             error);
    memcpy(destination->quota_url, server->url, sizeof destination->quota_url);
    destination->quota_is_local = server->local;
    free(server);
    return result;
}

static int find_address(const struct rp_destination_options *options,
                        struct rp_destination *destination, struct rp_error *error)
{
    struct rp_secret_source token = rp_client_token_source(options);
    struct rp_trimmed endpoint = rp_trim(options->endpoint);
    if (endpoint.length == 0 && !rp_secret_is_set(token))
        return rp_fail(error, -EINVAL, "the rum protocol needs %s, or an endpoint", token.variable);
    int result = rp_secret_read(&destination->secrets[RP_SECRET_KEY], RP_SECRET_KEY, token, error);
    if (result == 0)
        result = use_quota_url(destination, rp_trim(options->quota_url), error);
    if (result != 0)
        return result;
    if (endpoint.length > 0)
        return rp_destination_set_url(destination, endpoint, "", "the endpoint", error);
    return rp_site_set_url(destination, rp_datadog_setting(options, options->site, "DD_SITE"),
                           RP_SITE_RUM, error);
}

static void write_event(const struct rp_entry_event *event, struct rp_wire_event *wire)
{
    static const struct rp_event_json_style style = {leading_tags, RP_COUNT(leading_tags),
                                                     .fraction_digits = 3};
    wire->pprof_file = form.pprof_file;
    wire->rum_events = rp_rum_write_events(event->root);
    if (!wire->rum_events)
        return;
    json_t *object =
        rp_event_json_create(event, wire, &style, json_pack("{s:s}", RP_RUM_RUNTIME_KEY, "native"));
    wire->text = rp_json_format(object, JSON_COMPACT);
    json_decref(object);
}

static void write_body(struct rp_buffer *body, const char *boundary,
                       const struct rp_wire_event *event, struct rp_bytes pprof)
{
    rp_request_add_part(body, boundary, "event", "event.json", "application/json",
                        (struct rp_bytes){event->text, strlen(event->text)});
    rp_request_add_part(body, boundary, event->pprof_file, event->pprof_file,
                        "application/octet-stream", pprof);
    rp_request_add_part(body, boundary, RP_RUM_EVENTS_FILE, RP_RUM_EVENTS_FILE, "application/json",
                        (struct rp_bytes){event->rum_events, strlen(event->rum_events)});
    rp_buffer_printf(body, "--%s--%s", boundary, form.ending);
}

static void write_query(struct rp_buffer *query, const struct rp_wire_event *event,
                        const struct rp_attempt *attempt)
{
    (void)event;
    if (attempt->retry_count == 0)
        return;
    rp_buffer_printf(query, "ddtags=retry_count:%u", attempt->retry_count);
    /* Despite its name, this one holds the status. */
    if (attempt->previous_status != 0)
        rp_buffer_printf(query, ",retry_after:%d", attempt->previous_status);
}

static void add_headers(struct rp_request *request, const struct rp_destination *destination,
                        const struct rp_attempt *attempt)
{
    rp_request_add_header(request, destination, "DD-EVP-ORIGIN: ", "rumprof");
    rp_request_add_header(request, destination, "DD-EVP-ORIGIN-VERSION: ", RP_VERSION);
    rp_request_add_header(request, destination, "DD-REQUEST-ID: ", attempt->request_id);
}

const struct rp_protocol_ops rp_rum_protocol = {
    .path = RP_SITE_PATH,
    .multipart = &form,
    .find_address = find_address,
    .write_event = write_event,
    .write_body = write_body,
    .write_query = write_query,
    .add_headers = add_headers,
};
