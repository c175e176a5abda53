#include "transport/datadog/event_json.h"

#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/encoding/rfc3339.h"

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

static bool is_launch(const struct rp_entry_event *event)
{
    const char *operation = find_tag(event->tags, "operation");
    return operation && strcmp(operation, "operation:launch") == 0;
}

/* A device's name often holds its owner's. A launch may end before its app has given any id. */
static bool may_be_of_rum_app(const struct rp_entry_event *event)
{
    return event->application_id || event->session_id || is_launch(event);
}

static void join_tags(const struct rp_entry_event *event, const struct rp_event_json_style *style,
                      struct rp_buffer *list)
{
    const struct rp_leading_tag *leading = style->leading_tags;
    for (size_t i = 0; i < style->leading_count; i++) {
        const char *own = find_tag(event->tags, leading[i].key);
        if (own)
            append_tag(list, "", own);
        else if (leading[i].fallback)
            append_tag(list, leading[i].key, leading[i].fallback);
    }
    for (size_t i = 0; i < json_array_size(event->tags); i++) {
        const char *tag = json_string_value(json_array_get(event->tags, i));
        bool skip = !tag || !tag[0];
        for (size_t k = 0; !skip && k < style->leading_count; k++)
            skip = has_key(tag, leading[k].key) && tag == find_tag(event->tags, leading[k].key);
        if (!skip)
            append_tag(list, "", tag);
    }
    if (style->tags_host && event->host_name[0] && !may_be_of_rum_app(event) &&
        !find_tag(event->tags, "host"))
        append_tag(list, "host", event->host_name);
    if (style->tags_application && event->application_id &&
        !find_tag(event->tags, "rum.application_id"))
        append_tag(list, "rum.application_id", event->application_id);
    if (json_is_true(json_object_get(event->root, "remote_symbols")) &&
        !find_tag(event->tags, "remote_symbols"))
        append_tag(list, "remote_symbols", "yes");
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool rp_rum_is_present(const json_t *source)
{
    return json_object_get(source, "application_id") || json_object_get(source, "session_id") ||
           json_object_get(source, "views") || json_object_get(source, "rum_events");
}

static bool copy_id(json_t *event, const char *key, const json_t *source, const char *source_key)
{
    json_t *id = json_object_get(source, source_key);
    return !id || json_object_set(event, key, id) == 0;
}

static bool ensure_list(json_t *object, const char *key)
{
    return json_object_get(object, key) || json_object_set_new(object, key, json_array()) == 0;
}

/* Takes over `item`. */
static bool append(json_t *object, const char *key, json_t *item)
{
    ensure_list(object, key);
    return json_array_append_new(json_object_get(object, key), item) == 0;
}

static bool append_text(json_t *event, const char *key, const json_t *item, const char *item_key)
{
    return append(event, key, json_string(text_of(item, item_key)));
}

/* A view that the user came back to is listed once. */
static bool add_views(json_t *event, const json_t *views)
{
    json_t *listed = json_object();
    bool whole = listed != NULL;
    for (size_t i = 0; whole && i < json_array_size(views); i++) {
        const json_t *view = json_array_get(views, i);
        if (!json_object_get(listed, text_of(view, "id")))
            whole = json_object_set_new(listed, text_of(view, "id"), json_true()) == 0 &&
                    append_text(event, "view.id", view, "id") &&
                    append_text(event, "view.name", view, "name");
    }
    json_decref(listed);
    return whole;
}

static bool add_event(json_t *event, const json_t *item)
{
    const char *type = text_of(item, "type");
    if (strcmp(type, "vital") == 0)
        return append_text(event, "vital.id", item, "id") &&
               append_text(event, "vital.label", item, "name");
    if (strcmp(type, "error") == 0)
        return append_text(event, "error.id", item, "id");
    return strcmp(type, "long_task") != 0 || append_text(event, "long_task.id", item, "id");
}

static bool add_rum_keys(json_t *event, const json_t *source, bool omits_empty)
{
    const json_t *items = json_object_get(source, "rum_events");
    bool whole = copy_id(event, "application.id", source, "application_id") &&
                 copy_id(event, "session.id", source, "session_id") &&
                 add_views(event, json_object_get(source, "views"));
    for (size_t i = 0; whole && i < json_array_size(items); i++)
        whole = add_event(event, json_array_get(items, i));
    return whole &&
           (omits_empty || (ensure_list(event, "error.id") && ensure_list(event, "long_task.id")));
}

static json_t *describe_span(json_int_t start_ns, json_int_t duration_ns, const char *key,
                             const char *id)
{
    return json_pack("{s:{s:i, s:I}, s:I, s:s}", "startClocks", "relative", 0, "timeStamp",
                     (json_int_t)(start_ns / RP_MS), "duration", (json_int_t)(duration_ns / RP_MS),
                     key, id);
}

static json_t *describe_view(const json_t *view)
{
    json_t *span = describe_span(number_of(view, "start_ns"), number_of(view, "duration_ns"),
                                 "viewId", text_of(view, "id"));
    bool whole = json_object_set_new(span, "viewName", json_string(text_of(view, "name"))) == 0;
    if (whole && json_object_get(view, "cpu_ns"))
        whole = json_object_set_new(span, "vitals",
                                    json_pack("{s:I, s:I}", "cpuTimeNs", number_of(view, "cpu_ns"),
                                              "waitTimeNs", number_of(view, "wait_ns"))) == 0;
    if (whole)
        return span;
    json_decref(span);
    return NULL;
}

bool rp_rum_add_internal(json_t *event, const json_t *source)
{
    json_t *internal = json_object_get(event, "internal");
    const json_t *views = json_object_get(source, "views");
    for (size_t i = 0; i < json_array_size(views); i++)
        if (!append(internal, "views", describe_view(json_array_get(views, i))))
            return false;
    const char *session_id = text_of(source, "session_id");
    json_int_t start_ns = number_of(source, "start_ns");
    return !session_id[0] || append(internal, "sessions",
                                    describe_span(start_ns, number_of(source, "end_ns") - start_ns,
                                                  "sessionId", session_id));
}

char *rp_rum_write_events(const json_t *source)
{
    if (!json_is_array(json_object_get(source, "rum_events")))
        return strdup("[]");
    json_t *items = json_deep_copy(json_object_get(source, "rum_events"));
    bool whole = items;
    /* Datadog's SDKs give every hang a duration, so one that goes on gets that up to the end. */
    for (size_t i = 0; whole && i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        json_int_t start_ns = RP_MAX(0, number_of(item, "start_ns"));
        json_int_t end_ns = RP_MAX(start_ns, number_of(source, "end_ns"));
        if (strcmp(text_of(item, "type"), "error") == 0 && !json_object_get(item, "duration_ns"))
            whole = json_object_set_new(item, "duration_ns", json_integer(end_ns - start_ns)) == 0;
    }
    char *text = whole ? rp_json_format(items, JSON_COMPACT) : NULL;
    json_decref(items);
    return text;
}

json_t *rp_event_json_create(const struct rp_entry_event *event, const struct rp_wire_event *wire,
                             const struct rp_event_json_style *style, json_t *more)
{
    char start[RP_RFC3339_SIZE], end[RP_RFC3339_SIZE];
    rp_rfc3339_format(start, event->start_ns, style->fraction_digits);
    rp_rfc3339_format(end, event->end_ns, style->fraction_digits);
    struct rp_buffer tags = {0};
    join_tags(event, style, &tags);

    /* Not "s*", which also leaves out a string that there was no memory for. */
    json_t *files =
        json_pack(wire->rum_events ? "[s,s]" : "[s]", wire->pprof_file, RP_RUM_EVENTS_FILE);
    json_t *object =
        json_pack("{s:o, s:s, s:s, s:s, s:s, s:s}", "attachments", files, "tags_profiler",
                  tags.data, "start", start, "end", end, "family", "native", "version", "4");
    bool complete = object && !tags.failed && json_object_update(object, more) == 0;
    json_decref(more);
    rp_buffer_free(&tags);
    if (complete && (!wire->rum_events || add_rum_keys(object, event->root, is_launch(event))))
        return object;
    json_decref(object);
    return NULL;
}
