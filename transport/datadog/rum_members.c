#include "transport/datadog/rum_members.h"

#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"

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

bool rp_rum_add_keys(json_t *event, const json_t *source, bool is_launch)
{
    const json_t *items = json_object_get(source, "rum_events");
    bool whole = copy_id(event, "application.id", source, "application_id") &&
                 copy_id(event, "session.id", source, "session_id") &&
                 add_views(event, json_object_get(source, "views"));
    for (size_t i = 0; whole && i < json_array_size(items); i++)
        whole = add_event(event, json_array_get(items, i));
    return whole &&
           (is_launch || (ensure_list(event, "error.id") && ensure_list(event, "long_task.id")));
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
    const json_t *items = json_object_get(source, "rum_events");
    return json_is_array(items) ? rp_json_format(items, JSON_COMPACT) : strdup("[]");
}
