#include "transport/request.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/version.h"

static void make_upper_case_uuid(char uuid[RP_UUID_SIZE])
{
    rp_uuid_generate(uuid);
    for (char *next = uuid; *next; next++)
        if (*next >= 'a')
            *next = (char)(*next - 'a' + 'A');
}

struct rp_attempt rp_attempt_make(unsigned retry_count, int previous_status)
{
    struct rp_attempt attempt = {.retry_count = retry_count, .previous_status = previous_status};
    make_upper_case_uuid(attempt.boundary);
    make_upper_case_uuid(attempt.request_id);
    return attempt;
}

void rp_request_add_part(struct rp_buffer *body, const char *boundary, const char *name,
                         const char *file, const char *type, struct rp_bytes contents)
{
    rp_buffer_printf(body,
                     "--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n",
                     boundary, name, file);
    if (type)
        rp_buffer_printf(body, "Content-Type: %s\r\n", type);
    rp_buffer_printf(body, "\r\n");
    rp_buffer_append(body, contents.data, contents.size);
    rp_buffer_printf(body, "\r\n");
}

static void write_url(struct rp_buffer *url, const struct rp_destination *destination,
                      const struct rp_wire_event *event, const struct rp_attempt *attempt)
{
    const struct rp_protocol_ops *ops = rp_protocol_ops(destination->protocol);
    size_t before_fragment = strcspn(destination->url, "#");
    const char *joint = memchr(destination->url, '?', before_fragment) ? "&" : "?";
    rp_buffer_append(url, destination->url, before_fragment);
    struct rp_buffer query = {0};
    if (ops->write_query)
        ops->write_query(&query, event, attempt);
    if (query.size > 0)
        rp_buffer_printf(url, "%s%s", joint, query.data);
    url->failed |= query.failed;
    rp_buffer_free(&query);
}

static void append_header(struct rp_request *request, const char *start, const char *rest,
                          size_t length)
{
    char line[64 + RP_SECRET_SIZE];
    snprintf(line, sizeof line, "%s%.*s", start, (int)length, rest);
    struct curl_slist *longer = rp_header_list_append(request->headers, line);
    if (longer)
        request->headers = longer;
    request->headers_failed |= !longer;
}

/* A header of the user's replaces ours of that name. */
static bool is_replaced(const char *start, const char *extra_lines)
{
    for (const char *line = extra_lines; *line; line += strcspn(line, "\n") + 1)
        if (strncasecmp(line, start, strcspn(start, ":") + 1) == 0)
            return true;
    return false;
}

void rp_request_add_header(struct rp_request *request, const struct rp_destination *destination,
                           const char *start, const char *value)
{
    if (value[0] && !is_replaced(start, destination->secrets[RP_SECRET_HEADERS].text))
        append_header(request, start, value, strlen(value));
}

static void add_credentials(struct rp_request *request, const struct rp_destination *destination)
{
    const struct rp_secret *secrets = destination->secrets;
    rp_request_add_header(request, destination, "Authorization: Basic ",
                          secrets[RP_SECRET_BASIC_AUTH].text);
    rp_request_add_header(request, destination, "DD-API-KEY: ", secrets[RP_SECRET_KEY].text);
}

static void add_headers(struct rp_request *request, const struct rp_destination *destination,
                        const struct rp_entry *entry, const struct rp_attempt *attempt)
{
    const struct rp_protocol_ops *ops = rp_protocol_ops(destination->protocol);
    if (ops->multipart)
        rp_request_add_header(request, destination,
                              "Content-Type: multipart/form-data; boundary=", attempt->boundary);
    else
        rp_request_add_header(request, destination, "Content-Type: ", ops->content_type);
    rp_request_add_header(request, destination, "User-Agent: rumprof/", RP_VERSION);
    add_credentials(request, destination);
    if (ops->add_headers)
        ops->add_headers(request, destination, attempt);
    char key[RP_KEY_TEXT_SIZE + 24];
    rp_entry_key_text(entry, key);
    if (attempt->part > 0)
        snprintf(key + RP_KEY_TEXT_SIZE - 1, sizeof key - RP_KEY_TEXT_SIZE, "-%zu", attempt->part);
    rp_request_add_header(request, destination, "DD-IDEMPOTENCY-KEY: ", key);
    const struct rp_container *container = &destination->container;
    rp_request_add_header(request, destination, "Datadog-Container-ID: ", container->id);
    rp_request_add_header(request, destination, "Datadog-Entity-ID: ", container->entity_id);
    rp_request_add_header(request, destination, "Datadog-External-Env: ", container->external_env);
}

/* Adds the URL and the last headers, and tells whether any step lacked memory. */
static int finish(struct rp_request *request, const struct rp_destination *destination,
                  const struct rp_wire_event *event, const struct rp_attempt *attempt,
                  struct rp_error *error)
{
    write_url(&request->url, destination, event, attempt);
    /* Without this, curl waits up to a second for permission to send a large body. */
    rp_request_add_header(request, destination, "Expect", ":");
    const char *extra = destination->secrets[RP_SECRET_HEADERS].text;
    for (; *extra; extra += strcspn(extra, "\n") + 1)
        append_header(request, "", extra, strcspn(extra, "\n"));
    if (request->headers_failed || request->url.failed || request->body.failed)
        return rp_fail(error, -ENOMEM, "out of memory");
    return 0;
}

int rp_request_address(const struct rp_destination *destination, const char *const lines[][2],
                       size_t line_count, const struct rp_attempt *attempt,
                       struct rp_request *request, struct rp_error *error)
{
    for (size_t i = 0; i < line_count; i++)
        rp_request_add_header(request, destination, lines[i][0], lines[i][1]);
    add_credentials(request, destination);
    return finish(request, destination, &(struct rp_wire_event){.text = ""}, attempt, error);
}

int rp_request_build(const struct rp_destination *destination, const struct rp_entry *entry,
                     const struct rp_attempt *attempt, struct rp_request *request,
                     struct rp_error *error)
{
    struct rp_wire_event event;
    int result = rp_event_translate_for(entry->event, destination, &event, error);
    if (result != 0)
        return result;
    request->start_epoch_ns = event.start_epoch_ns;
    rp_protocol_ops(destination->protocol)
        ->write_body(&request->body, attempt->boundary, &event, entry->pprof);
    add_headers(request, destination, entry, attempt);
    result = finish(request, destination, &event, attempt, error);
    rp_wire_event_free(&event);
    return result;
}

void rp_request_free(struct rp_request *request)
{
    rp_buffer_free(&request->url);
    rp_buffer_free(&request->body);
    rp_header_list_free(request->headers);
    request->headers = NULL;
}
