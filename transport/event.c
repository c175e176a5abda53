#include "transport/event.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/version.h"
#include "transport/pyroscope.h"
#include "transport/rum.h"

struct event {
    json_int_t start_ns, end_ns;
    json_t *root, *tags;
    const char *application_id, *session_id;
};

/* A tag that leads the list. The entry's own value wins; without either value it is left out. */
struct leading_tag {
    const char *key, *fallback;
};

static const struct leading_tag rum_tags[] = {
    {"service", NULL},           {"version", NULL},
    {"sdk_version", RP_VERSION}, {"profiler_version", RP_VERSION},
    {"runtime_version", NULL},   {"env", NULL},
    {"source", "rumprof"},       {"language", "native"},
    {"format", "pprof"},         {"operation", "continuous"},
};

static const struct leading_tag datadog_tags[] = {
    {"service", NULL},      {"env", NULL}, {"version", NULL}, {"profiler_version", RP_VERSION},
    {"language", "native"},
};

static bool has_key(const char *tag, const char *key)
{
    size_t length = strlen(key);
    return strncmp(tag, key, length) == 0 && tag[length] == ':';
}

static const char *find_tag(const json_t *tags, const char *key)
{
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        if (tag && has_key(tag, key))
            return tag;
    }
    return NULL;
}

/* The list has no escapes, so a comma inside a tag would start another. */
static void append_tag(struct rp_buffer *list, const char *key, const char *text)
{
    rp_buffer_printf(list, "%s%s%s", list->size ? "," : "", key, key[0] ? ":" : "");
    for (; *text; text++) {
        bool breaks = *text == ',' || (unsigned char)*text < ' ';
        rp_buffer_append(list, breaks ? "_" : text, 1);
    }
}

static void join_tags(const struct event *event, enum rp_protocol protocol, struct rp_buffer *list)
{
    bool rum = protocol == RP_PROTOCOL_RUM;
    const struct leading_tag *leading = rum ? rum_tags : datadog_tags;
    size_t leading_count = rum ? RP_COUNT(rum_tags) : RP_COUNT(datadog_tags);
    for (size_t i = 0; i < leading_count; i++) {
        const char *own = find_tag(event->tags, leading[i].key);
        if (own)
            append_tag(list, "", own);
        else if (leading[i].fallback)
            append_tag(list, leading[i].key, leading[i].fallback);
    }
    for (size_t i = 0; i < json_array_size(event->tags); i++) {
        const char *tag = json_string_value(json_array_get(event->tags, i));
        bool skip = !tag || !tag[0];
        for (size_t k = 0; !skip && k < leading_count; k++)
            skip = has_key(tag, leading[k].key) && tag == find_tag(event->tags, leading[k].key);
        if (!skip)
            append_tag(list, "", tag);
    }
    if (!rum && event->application_id && !find_tag(event->tags, "rum.application_id"))
        append_tag(list, "rum.application_id", event->application_id);
}

void rp_event_format_time(char text[RP_TIME_TEXT_SIZE], int64_t epoch_ns, enum rp_protocol protocol)
{
    time_t seconds = epoch_ns / RP_SECOND;
    int fraction_ns = (int)(epoch_ns % RP_SECOND);
    struct tm parts;
    size_t used =
        strftime(text, RP_TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    if (protocol == RP_PROTOCOL_RUM)
        snprintf(text + used, RP_TIME_TEXT_SIZE - used, ".%03dZ", fraction_ns / (int)RP_MS);
    else
        snprintf(text + used, RP_TIME_TEXT_SIZE - used, ".%09dZ", fraction_ns);
}

/* Takes over `more`. */
static bool extend(json_t *object, json_t *more)
{
    bool extended = json_object_update(object, more) == 0;
    json_decref(more);
    return extended;
}

static char *write_event(const struct event *event, enum rp_protocol protocol,
                         const struct rp_wire_event *wire)
{
    char start[RP_TIME_TEXT_SIZE], end[RP_TIME_TEXT_SIZE];
    rp_event_format_time(start, event->start_ns, protocol);
    rp_event_format_time(end, event->end_ns, protocol);
    struct rp_buffer tags = {0};
    join_tags(event, protocol, &tags);

    /* Not "s*", which also leaves out a string that there was no memory for. */
    json_t *files =
        json_pack(wire->rum_events ? "[s,s]" : "[s]", wire->pprof_file, RP_RUM_EVENTS_FILE);
    json_t *object =
        json_pack("{s:o, s:s, s:s, s:s, s:s, s:s}", "attachments", files, "tags_profiler",
                  tags.data, "start", start, "end", end, "family", "native", "version", "4");
    bool complete = object && !tags.failed;
    if (complete && protocol == RP_PROTOCOL_RUM)
        complete = extend(object, json_pack("{s:s}", "runtime", "native"));
    else if (complete)
        complete = extend(object, json_pack("{s:n, s:n, s:{}, s:{}}", "endpoint_counts",
                                            "process_tags", "internal", "info"));
    const char *operation = find_tag(event->tags, "operation");
    if (complete && wire->rum_events)
        complete = rp_rum_add_keys(object, event->root,
                                   operation && strcmp(operation, "operation:launch") == 0) &&
                   (protocol == RP_PROTOCOL_RUM || rp_rum_add_internal(object, event->root));
    char *json = complete ? rp_json_format(object, JSON_COMPACT) : NULL;
    json_decref(object);
    rp_buffer_free(&tags);
    return json;
}

static char *write_series_name(const struct event *event)
{
    struct rp_buffer name = {0};
    rp_pyroscope_write_name(event->tags, &name);
    if (name.failed)
        rp_buffer_free(&name);
    return name.data;
}

int rp_event_translate(struct rp_bytes event, enum rp_protocol protocol, struct rp_wire_event *wire,
                       struct rp_error *error)
{
    struct event read = {0};
    json_error_t problem;
    json_t *root;
    if (rp_json_parse(event.data, event.size, &root, &problem) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory");
    int result = 0;
    errno = 0;
    if (!root ||
        json_unpack_ex(root, &problem, 0, "{s:I, s:I, s:o, s?s, s?s}", "start_ns", &read.start_ns,
                       "end_ns", &read.end_ns, "tags", &read.tags, "application_id",
                       &read.application_id, "session_id", &read.session_id) != 0) {
        result = errno == ENOMEM
                     ? rp_fail(error, -ENOMEM, "out of memory")
                     : rp_fail(error, -EBADMSG, "its event is malformed (%s)", problem.text);
    } else if (read.start_ns < 0 || read.end_ns < read.start_ns) {
        result = rp_fail(error, -EBADMSG, "its event has impossible times");
    } else {
        bool rum = protocol == RP_PROTOCOL_RUM;
        wire->pprof_file = rum ? "wall.pprof" : "profile.pprof";
        bool has_rum_events = rum || rp_rum_is_present(root);
        wire->rum_events = has_rum_events ? rp_rum_write_events(root) : NULL;
        read.root = root;
        wire->start_epoch_ns = read.start_ns;
        wire->end_epoch_ns = read.end_ns;
        wire->text = protocol == RP_PROTOCOL_PYROSCOPE ? write_series_name(&read)
                                                       : write_event(&read, protocol, wire);
        if (!wire->text || (has_rum_events && !wire->rum_events)) {
            free(wire->text);
            free(wire->rum_events);
            result = rp_fail(error, -ENOMEM, "out of memory");
        }
    }
    json_decref(root);
    return result;
}
