#include "transport/datadog/event_json.h"

#include <string.h>

#include "base/encoding/rfc3339.h"
#include "transport/datadog/rum_members.h"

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
    if (style->tags_application && event->application_id &&
        !find_tag(event->tags, "rum.application_id"))
        append_tag(list, "rum.application_id", event->application_id);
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
    const char *operation = find_tag(event->tags, "operation");
    bool is_launch = operation && strcmp(operation, "operation:launch") == 0;
    if (complete && (!wire->rum_events || rp_rum_add_keys(object, event->root, is_launch)))
        return object;
    json_decref(object);
    return NULL;
}
