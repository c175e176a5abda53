/* The protocol of Datadog's profilers, which an Agent and a site's profiling intake both take. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/version.h"
#include "transport/datadog/event_json.h"
#include "transport/datadog/site.h"
#include "transport/destination_options.h"
#include "transport/request.h"

#define AGENT_PATH "/profiling/v1/input"
#define DEFAULT_AGENT_PORT "8126"

static const struct rp_multipart_form form = {.pprof_file = "profile.pprof", .ending = "\r\n"};

static const struct rp_leading_tag leading_tags[] = {
    {"service", NULL},      {"env", NULL}, {"version", NULL}, {"profiler_version", RP_VERSION},
    {"language", "native"},
};

static int use_agent_host(struct rp_destination *destination, struct rp_trimmed host,
                          struct rp_trimmed port, struct rp_error *error)
{
    host = host.length > 0 ? host : rp_trim("localhost");
    port = port.length > 0 ? port : rp_trim(DEFAULT_AGENT_PORT);
    char name[300], url[sizeof destination->url];
    struct in6_addr address;
    snprintf(name, sizeof name, "%.*s", host.length, host.text);
    if ((size_t)host.length >= sizeof name || strpbrk(name, "/@?#") ||
        strspn(port.text, "0123456789") != (size_t)port.length)
        return rp_fail(error, -EINVAL,
                       "DD_AGENT_HOST must be a host alone and DD_TRACE_AGENT_PORT a number; "
                       "a URL belongs in DD_TRACE_AGENT_URL");
    bool is_ipv6 = inet_pton(AF_INET6, name, &address) == 1;
    snprintf(url, sizeof url, "http://%s%s%s:%.*s", is_ipv6 ? "[" : "", name, is_ipv6 ? "]" : "",
             port.length, port.text);
    return rp_destination_set_url(destination, rp_trim(url), AGENT_PATH,
                                  "DD_AGENT_HOST with DD_TRACE_AGENT_PORT", error);
}

static int choose_address(const struct rp_destination_options *options,
                          struct rp_destination *destination, struct rp_error *error)
{
    struct rp_secret *key = &destination->secrets[RP_SECRET_KEY];
    struct rp_secret_source source = {options->api_key, options->api_key_file, "DD_API_KEY",
                                      "--api-key-file", options->skips_datadog};
    struct rp_trimmed endpoint = rp_trim(options->endpoint);
    if (endpoint.length > 0) {
        /* An Agent has a key of its own, and needs none from us. */
        bool agent = rp_url_names_socket(endpoint) || strstr(endpoint.text, AGENT_PATH);
        int result = agent ? 0 : rp_secret_read(key, RP_SECRET_KEY, source, error);
        return result != 0
                   ? result
                   : rp_destination_set_url(destination, endpoint, "", "the endpoint", error);
    }

    bool has_key = rp_secret_is_set(source);
    struct rp_trimmed site = rp_datadog_setting(options, options->site, "DD_SITE");
    struct rp_trimmed agentless = rp_datadog_setting(options, NULL, "DD_PROFILING_AGENTLESS");
    if (!rp_trimmed_is(agentless, "true") && !rp_trimmed_is(agentless, "1")) {
        struct rp_trimmed url = rp_datadog_setting(options, NULL, "DD_TRACE_AGENT_URL");
        struct rp_trimmed host = rp_datadog_setting(options, NULL, "DD_AGENT_HOST");
        struct rp_trimmed port = rp_datadog_setting(options, NULL, "DD_TRACE_AGENT_PORT");
        if (url.length > 0)
            return rp_destination_set_url(destination, url, AGENT_PATH, "DD_TRACE_AGENT_URL",
                                          error);
        if (host.length > 0 || port.length > 0)
            return use_agent_host(destination, host, port, error);
        /* A key that is in the environment for other tools' sake must not start uploads. */
        bool meant = rp_trim(source.text).length > 0 || rp_trim(source.file).length > 0 ||
                     (site.length > 0 && !rp_trimmed_is(agentless, "false") &&
                      !rp_trimmed_is(agentless, "0"));
        if (!has_key || !meant)
            return 0;
    }
    if (!has_key)
        return rp_fail(error, -EINVAL, "DD_PROFILING_AGENTLESS needs DD_API_KEY, or an endpoint");
    int result = rp_secret_read(key, RP_SECRET_KEY, source, error);
    return result != 0 ? result : rp_site_set_url(destination, site, RP_SITE_PROFILING, error);
}

static int find_address(const struct rp_destination_options *options,
                        struct rp_destination *destination, struct rp_error *error)
{
    int result = choose_address(options, destination, error);
    if (result == 0 && destination->url[0])
        rp_container_identify("", &destination->container);
    if (options->skips_datadog)
        destination->container.external_env[0] = '\0';
    return result;
}

static void write_event(const struct rp_entry_event *event, struct rp_wire_event *wire)
{
    static const struct rp_event_json_style style = {leading_tags, RP_COUNT(leading_tags),
                                                     .tags_application = true, .tags_host = true,
                                                     .fraction_digits = 9};
    bool has_rum = rp_rum_is_present(event->root);
    wire->pprof_file = form.pprof_file;
    wire->rum_events = has_rum ? rp_rum_write_events(event->root) : NULL;
    json_t *more =
        json_pack("{s:n, s:n, s:{}, s:{}}", "endpoint_counts", "process_tags", "internal", "info");
    json_t *object = rp_event_json_create(event, wire, &style, more);
    if (object && (!has_rum || (wire->rum_events && rp_rum_add_internal(object, event->root))))
        wire->text = rp_json_format(object, JSON_COMPACT);
    json_decref(object);
}

static void write_body(struct rp_buffer *body, const char *boundary,
                       const struct rp_wire_event *event, struct rp_bytes pprof)
{
    rp_request_add_part(body, boundary, "event", "event.json", "application/json",
                        (struct rp_bytes){event->text, strlen(event->text)});
    if (event->rum_events)
        rp_request_add_part(body, boundary, RP_RUM_EVENTS_FILE, RP_RUM_EVENTS_FILE, NULL,
                            (struct rp_bytes){event->rum_events, strlen(event->rum_events)});
    rp_request_add_part(body, boundary, event->pprof_file, event->pprof_file, NULL, pprof);
    rp_buffer_printf(body, "--%s--%s", boundary, form.ending);
}

static void add_headers(struct rp_request *request, const struct rp_destination *destination,
                        const struct rp_attempt *attempt)
{
    (void)attempt;
    rp_request_add_header(request, destination, "DD-EVP-ORIGIN: ", "rumprof");
    rp_request_add_header(request, destination, "DD-EVP-ORIGIN-VERSION: ", RP_VERSION);
}

const struct rp_protocol_ops rp_datadog_protocol = {
    .path = AGENT_PATH,
    .multipart = &form,
    .find_address = find_address,
    .write_event = write_event,
    .write_body = write_body,
    .add_headers = add_headers,
};
