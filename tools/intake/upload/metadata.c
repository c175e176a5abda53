#include "tools/intake/upload/metadata.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "tools/inputs/times.h"

#define MAX_LISTED_SIZE (32 * RP_KIB)
#define MAX_VIEWS 20000

const char *rp_common_type_name(const struct rp_profile *profile, size_t index)
{
    const char *name = rp_profile_string(profile, profile->types.items[index].type);
    const char *unit = rp_profile_string(profile, profile->types.items[index].unit);
    const struct rp_sample_type *known = rp_sample_type_named(name);
    return known && strcmp(unit, known->unit) == 0 && rp_profile_find_type(profile, known->name) < 0
               ? known->name
               : name;
}

int rp_common_type_index(const struct rp_profile *profile, enum rp_sample_type_id id)
{
    for (size_t i = 0; i < profile->types.count; i++)
        if (strcmp(rp_common_type_name(profile, i), rp_sample_types[id].name) == 0 &&
            strcmp(rp_profile_string(profile, profile->types.items[i].unit),
                   rp_sample_types[id].unit) == 0)
            return (int)i;
    return -1;
}

json_t *rp_common_type_text(const struct rp_profile *profile, size_t index)
{
    return json_sprintf("%s/%s", rp_common_type_name(profile, index),
                        rp_profile_string(profile, profile->types.items[index].unit));
}

/* Takes over the item. Gives NULL, having freed the array, when memory ran out. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *list_types(const struct rp_profile *profile)
{
    json_t *types = json_array();
    for (size_t i = 0; i < profile->types.count; i++)
        types = append(types, rp_common_type_text(profile, i));
    return types;
}

static json_t *list_parts(const struct rp_body *body)
{
    json_t *parts = json_array();
    for (size_t i = 0; i < body->part_count; i++)
        parts = append(parts, json_pack("{s:o, s:I}", "name", rp_json_of_text(body->parts[i].name),
                                        "size", (json_int_t)body->parts[i].contents.size));
    return parts;
}

static json_t *list_tags(const char *text)
{
    json_t *tags = json_array();
    for (size_t length; *(text += strspn(text, ", ")); text += length) {
        length = strcspn(text, ",");
        tags = append(tags, json_stringn(text, length));
    }
    return tags;
}

static const char *find_tag(const json_t *tags, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        if (strncmp(tag, key, length) == 0 && tag[length] == ':')
            return tag + length + 1;
    }
    return "";
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

const char *rp_sample_label_text(const struct rp_profile *profile, uint32_t labels, const char *key)
{
    const struct rp_label *label = rp_profile_find_label(profile, labels, key);
    return label ? rp_profile_string(profile, label->text) : "";
}

/* "" unless those samples that have the label agree. */
static const char *sole_label(const struct rp_profile *profile, const char *key)
{
    const char *found = "";
    for (uint32_t labels = 1; labels <= rp_intern_table_count(&profile->label_sets); labels++) {
        const char *text = rp_sample_label_text(profile, labels, key);
        if (text[0] && found[0] && text != found)
            return "";
        found = text[0] ? text : found;
    }
    return found;
}

/* In lower case, since clients differ in how they write a UUID. */
static json_t *rum_id(const struct rp_parsed_upload *upload, const char *name, const char *other,
                      const char *label)
{
    const char *id = text_of(rp_event_member(upload->event, name, "id"));
    char *copy = strdup(id[0] ? id : other[0] ? other : sole_label(upload->profile, label));
    for (char *next = copy; next && *next; next++)
        *next = (char)tolower((unsigned char)*next);
    json_t *value = json_string(copy);
    free(copy);
    return value;
}

struct view_list {
    json_t *views;
    struct rp_intern_table seen;
    struct rp_buffer key;
    size_t size;
};

static void add_view(struct view_list *list, const char *id, const char *name)
{
    if (list->size > RP_HTTP_MAX_BODY_SIZE || (!id[0] && !name[0]))
        return;
    list->key.size = 0;
    rp_buffer_printf(&list->key, "%s%c%s", id, '\0', name);
    if (list->key.failed || !rp_intern_table_find(&list->seen, list->key.data, list->key.size)) {
        bool added =
            !list->key.failed && rp_intern_table_add(&list->seen, list->key.data, list->key.size);
        list->views =
            append(list->views, added ? json_pack("{s:s, s:s}", "id", id, "name", name) : NULL);
        list->size += list->key.size + RP_HTTP_MAX_BODY_SIZE / MAX_VIEWS;
    }
}

static const json_t *item_of(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static int list_views(const struct rp_parsed_upload *upload, json_t **views, struct rp_error *error)
{
    struct view_list list = {.views = json_array()};
    const json_t *ids = rp_event_member(upload->event, "view", "id");
    const json_t *names = rp_event_member(upload->event, "view", "name");
    for (size_t i = 0; i == 0 || i < json_array_size(ids); i++)
        add_view(&list, text_of(item_of(ids, i)), text_of(item_of(names, i)));
    const struct rp_profile *profile = upload->profile;
    for (uint32_t labels = 1; labels <= rp_intern_table_count(&profile->label_sets); labels++)
        add_view(&list, rp_sample_label_text(profile, labels, RP_LABEL_VIEW_ID),
                 rp_sample_view_name(profile, labels));
    rp_intern_table_free(&list.seen);
    rp_buffer_free(&list.key);
    *views = list.views;
    return list.size <= RP_HTTP_MAX_BODY_SIZE
               ? 0
               : rp_fail(error, -EFBIG, "the upload has more views than the limit of about %d",
                         MAX_VIEWS);
}

const char *rp_sample_view_name(const struct rp_profile *profile, uint32_t labels)
{
    const char *name = rp_sample_label_text(profile, labels, RP_LABEL_VIEW_NAME);
    return name[0] ? name : rp_sample_label_text(profile, labels, "trace_endpoint");
}

static json_t *total_of(const struct rp_profile *profile, enum rp_sample_type_id id)
{
    int index = rp_common_type_index(profile, id);
    int64_t sum = rp_profile_sum(profile, index);
    return index < 0 || sum == INT64_MAX || sum == INT64_MIN ? json_null() : json_integer(sum);
}

/*
 * The profile's own is the more exact, but the event's wins where they differ: dd-trace for Node.js
 * stamps a profile with its end. Pyroscope's query counts only for a profile without a time.
 */
static json_t *describe_span(const struct rp_parsed_upload *upload)
{
    const struct rp_profile *profile = upload->profile;
    int64_t now_ns = rp_epoch_ns(), start_ns = now_ns, end_ns = 0;
    bool stated = rp_time_parse(text_of(json_object_get(upload->event, "start")), &start_ns);
    bool own = profile->start_epoch_ns > 0 && (!stated || !upload->body->event ||
                                               llabs(profile->start_epoch_ns - start_ns) < RP_MS);
    start_ns = own ? profile->start_epoch_ns : stated ? start_ns : now_ns;
    if ((own && profile->duration_ns > 0) ||
        !rp_time_parse(text_of(json_object_get(upload->event, "end")), &end_ns))
        end_ns = rp_value_add(start_ns, profile->duration_ns);
    return json_pack("{s:I, s:I, s:I}", "received_ns", (json_int_t)now_ns, "start_ns",
                     (json_int_t)start_ns, "end_ns", (json_int_t)RP_MAX(start_ns, end_ns));
}

static json_t *describe_origin(const struct rp_parsed_upload *upload)
{
    json_t *tags = list_tags(text_of(json_object_get(upload->event, "tags_profiler")));
    const json_t *sessions =
        json_object_get(json_object_get(upload->event, "internal"), "sessions");
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:o, s:o, s:o, s:o}", "protocol",
                     rp_protocol_name(upload->body->protocol), "idempotency_key",
                     upload->idempotency_key, "service", find_tag(tags, "service"), "env",
                     find_tag(tags, "env"), "version", find_tag(tags, "version"), "cohort",
                     find_tag(tags, "profiling_cohort"), "application_id",
                     rum_id(upload, "application", find_tag(tags, "rum.application_id"),
                            RP_LABEL_APPLICATION_ID),
                     "session_id",
                     rum_id(upload, "session",
                            text_of(json_object_get(json_array_get(sessions, 0), "sessionId")),
                            RP_LABEL_SESSION_ID),
                     "types", list_types(upload->profile), "tags", tags);
}

static json_t *describe_contents(const struct rp_parsed_upload *upload)
{
    const struct rp_validation *validation = upload->validation;
    const struct rp_findings *findings = &validation->findings;
    return json_pack("{s:I, s:o, s:o, s:I, s:I, s:I, s:o, s:o, s:o, s:o}", "samples",
                     (json_int_t)upload->profile->samples.count, "wall_ns",
                     total_of(upload->profile, RP_SAMPLE_WALL), "cpu_ns",
                     total_of(upload->profile, RP_SAMPLE_CPU), "profile_size",
                     (json_int_t)upload->body->profile->contents.size, "errors",
                     (json_int_t)rp_findings_count(findings, RP_SEVERITY_ERROR), "warnings",
                     (json_int_t)rp_findings_count(findings, RP_SEVERITY_WARNING), "findings",
                     rp_findings_json(findings), "parts", list_parts(upload->body), "runtime_id",
                     rp_json_of_text(validation->window.runtime_id), "series_window",
                     rp_validated_window_json(&validation->window));
}

static int refuse_size(struct rp_error *error)
{
    return rp_fail(error, -EFBIG,
                   "the tags, RUM ids and sample types are past the limit of %zu KiB",
                   MAX_LISTED_SIZE / RP_KIB);
}

int rp_metadata_build(const struct rp_parsed_upload *upload, json_t **metadata,
                      struct rp_error *error)
{
    if (json_string_length(json_object_get(upload->event, "tags_profiler")) > MAX_LISTED_SIZE)
        return refuse_size(error);
    json_t *views, *object = *metadata = describe_origin(upload);
    if (json_dumpb(object, NULL, 0, JSON_COMPACT) > MAX_LISTED_SIZE)
        return refuse_size(error);
    int result = list_views(upload, &views, error);
    if (json_object_set_new(object, "views", views) != 0 ||
        json_object_update_new(object, describe_span(upload)) != 0 ||
        json_object_update_new(object, describe_contents(upload)) != 0)
        return rp_fail(error, -ENOMEM, "out of memory");
    return result;
}
