#include "tools/send/send_file.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/text.h"
#include "exporter/comments.h"
#include "exporter/event.h"
#include "tools/inputs/times.h"

struct span {
    int64_t start_ns, end_ns; /* both 0 when unknown */
};

struct describer {
    const struct rp_profile *profile;
    json_t *event, *tags;
    bool failed;
};

static struct span span_of_profile(const struct rp_profile *profile)
{
    if (profile->start_epoch_ns > 0)
        return (struct span){
            profile->start_epoch_ns,
            rp_value_add(profile->start_epoch_ns, RP_MAX(profile->duration_ns, 0))};
    struct span span = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t time_ns = profile->samples.items[i].end_epoch_ns;
        if (time_ns > 0)
            span = (struct span){span.start_ns ? RP_MIN(span.start_ns, time_ns) : time_ns,
                                 RP_MAX(span.end_ns, time_ns)};
    }
    return span;
}

static struct span span_between(const char *start, const char *end)
{
    struct span span;
    if (!start || !rp_time_parse(start, &span.start_ns) || span.start_ns == 0)
        return (struct span){0};
    if (!end || !rp_time_parse(end, &span.end_ns) || span.end_ns < span.start_ns)
        span.end_ns = span.start_ns;
    return span;
}

static struct span span_of_query(struct rp_bytes target)
{
    struct rp_buffer from = {0}, until = {0};
    rp_http_query(target, "from", &from);
    rp_http_query(target, "until", &until);
    struct span span = span_between(from.data, until.data);
    rp_buffer_free(&from);
    rp_buffer_free(&until);
    return span;
}

/* A merged profile has several of these, and an event has its first window's. */
static bool is_second_of_its_key(const json_t *tags, const char *tag)
{
    static const char *const keys[] = {
        "runtime-id:", "profile_seq:", "profiling_cohort:", "profiling_flags_version:"};
    for (size_t k = 0; k < RP_COUNT(keys); k++)
        for (size_t i = 0; !strncmp(tag, keys[k], strlen(keys[k])) && i < json_array_size(tags);
             i++)
            if (strncmp(json_string_value(json_array_get(tags, i)), keys[k], strlen(keys[k])) == 0)
                return true;
    return false;
}

static void add_tag(struct describer *describer, const char *key, const char *text, size_t size)
{
    struct rp_buffer tag = {0};
    rp_buffer_printf(&tag, "%s", key);
    rp_text_append_utf8(&tag, text, size);
    describer->failed |= tag.failed;
    if (!tag.failed && size > 0 && !is_second_of_its_key(describer->tags, tag.data))
        describer->failed |= json_array_append_new(describer->tags, json_string(tag.data)) != 0;
    rp_buffer_free(&tag);
}

static void add_listed_tags(struct describer *describer, const char *list)
{
    for (size_t size; list && *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        add_tag(describer, "", list, size);
    }
}

/* SERVICE{KEY=VALUE,...} */
static void add_series_tags(struct describer *describer, const char *name)
{
    size_t size = strcspn(name, "{");
    add_tag(describer, "service:", name, size);
    for (name += size; *name == '{' || *name == ','; name += size) {
        name += 1 + strspn(name + 1, " ");
        size = strcspn(name, ",}");
        size_t key_size = strcspn(name, "=");
        char key[RP_MAX_TAG_BYTES];
        snprintf(key, sizeof key, "%.*s:", (int)RP_MIN(key_size, sizeof key - 2), name);
        if (key_size < size && rp_text_is_utf8(key, strlen(key)))
            add_tag(describer, key, name + key_size + 1, size - key_size - 1);
    }
}

static void add_tags(struct describer *describer, struct rp_send_file *file, const json_t *sent,
                     const rp_tags *defaults)
{
    size_t cursor = 0;
    for (const char *tag; (tag = rp_next_comment(describer->profile, RP_COMMENT_TAG, &cursor));)
        add_tag(describer, "", tag, strlen(tag));
    if (json_array_size(describer->tags) > 0)
        return;
    add_listed_tags(describer, json_string_value(json_object_get(sent, "tags_profiler")));
    if (file->input.series_name.data)
        add_series_tags(describer, file->input.series_name.data);
    file->took_default_tags = file->input.kind == RP_INPUT_PPROF;
    for (size_t i = 0; file->took_default_tags && i < defaults->count; i++)
        add_tag(describer, "", defaults->items[i], strlen(defaults->items[i]));
}

/* The event's, or else the one that all labelled samples share. */
static void add_id(struct describer *describer, const char *key, const json_t *sent_id,
                   const char *label_key)
{
    const struct rp_profile *profile = describer->profile;
    uint32_t text = 0;
    for (uint32_t id = 1; !sent_id && id <= rp_intern_table_count(&profile->label_sets); id++) {
        const struct rp_label *label = rp_profile_find_label(profile, id, label_key);
        if (label && text && label->text != text)
            return;
        text = label ? label->text : text;
    }
    const char *id = text ? rp_profile_string(profile, text) : json_string_value(sent_id);
    if (id)
        describer->failed |= json_object_set_new(describer->event, key, json_string(id)) != 0;
}

static void add_listed(struct describer *describer, const char *key, const char *prefix)
{
    size_t cursor = 0;
    for (const char *text; (text = rp_next_comment(describer->profile, prefix, &cursor));) {
        json_t *item;
        describer->failed |= rp_json_parse(text, strlen(text), &item, NULL) == -ENOMEM;
        if (item && !json_object_get(describer->event, key))
            json_object_set_new(describer->event, key, json_array());
        if (item)
            describer->failed |=
                json_array_append_new(json_object_get(describer->event, key), item) != 0;
    }
}

static void write_event(struct rp_send_file *file, const struct rp_profile *profile,
                        const json_t *sent, struct span span, const rp_tags *default_tags)
{
    struct describer describer = {.profile = profile};
    describer.event = json_pack("{s:I, s:I, s:[]}", "start_ns", (json_int_t)span.start_ns, "end_ns",
                                (json_int_t)span.end_ns, "tags");
    describer.tags = json_object_get(describer.event, "tags");
    add_tags(&describer, file, sent, default_tags);
    add_id(&describer, "application_id", json_object_get(sent, "application.id"),
           RP_LABEL_APPLICATION_ID);
    add_id(&describer, "session_id", json_object_get(sent, "session.id"), RP_LABEL_SESSION_ID);
    add_listed(&describer, "views", RP_COMMENT_VIEW);
    add_listed(&describer, "rum_events", RP_COMMENT_RUM_EVENT);
    describer.failed |= !rp_describe_symbols(profile, describer.event);
    rp_json_append(&file->event, describer.failed ? NULL : describer.event, JSON_COMPACT);
    json_decref(describer.event);
}

static int describe(struct rp_send_file *file, const struct rp_profile *profile, const json_t *sent,
                    const struct rp_send_file_defaults *defaults, struct rp_error *error)
{
    struct span own = span_of_profile(profile);
    struct span told = sent ? span_between(json_string_value(json_object_get(sent, "start")),
                                           json_string_value(json_object_get(sent, "end")))
                            : span_of_query(file->input.request.target);
    if (!own.start_ns && !told.start_ns)
        own = (struct span){RP_MAX(defaults->now_ns - RP_MAX(profile->duration_ns, 0), 1),
                            defaults->now_ns};
    own = own.start_ns ? own : told;
    told = told.start_ns ? told : own;
    file->start_ns = RP_MIN(own.start_ns, told.start_ns);
    file->end_ns = RP_MAX(own.end_ns, told.end_ns);
    size_t cursor = 0;
    file->is_rumprofs = rp_next_comment(profile, RP_COMMENT_PROCESS, &cursor) != NULL;
    const struct rp_bytes *stored = &file->input.entry.event;
    if (file->input.kind == RP_INPUT_ENTRY)
        rp_buffer_append(&file->event, stored->data, stored->size);
    else
        write_event(file, profile, sent, file->is_rumprofs ? own : told, defaults->tags);
    return file->event.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
}

static int load_json(struct rp_bytes text, const char *what, json_t **value, struct rp_error *error)
{
    json_error_t problem;
    int result = text.size > 0 ? rp_json_parse(text.data, text.size, value, &problem) : 0;
    if (result == -ENOMEM)
        return rp_fail(error, result, "out of memory");
    return result == 0 ? 0 : rp_fail(error, result, "its %s is not JSON: %s", what, problem.text);
}

int rp_send_file_read(struct rp_send_file *file, const char *path,
                      const struct rp_send_file_defaults *defaults, struct rp_error *error)
{
    const struct rp_input *input = &file->input;
    snprintf(file->path, sizeof file->path, "%s", path);
    int result = rp_input_read_upload(&file->input, path, error);
    if (result != 0)
        return result;
    struct rp_profile profile = {0};
    struct rp_error cause;
    json_t *sent = NULL, *rum_events = NULL;
    result = rp_profile_parse(&profile, input->pprof.data, input->pprof.size, &cause);
    if (result == 0)
        result = load_json(input->event, "event", &sent, &cause);
    if (result == 0)
        result = load_json(input->rum_events, RP_RUM_EVENTS_FILE, &rum_events, &cause);
    if (result == 0 && sent && !json_is_object(sent))
        result = rp_fail(&cause, -EBADMSG, "its event is not a JSON object");
    if (result == 0)
        result = describe(file, &profile, sent, defaults, &cause);
    if (result != 0)
        rp_error_set(error, "%s: %s", path, cause.message);
    json_decref(sent);
    json_decref(rum_events);
    rp_profile_free(&profile);
    return result;
}

void rp_send_file_free(struct rp_send_file *file)
{
    rp_input_free(&file->input);
    rp_buffer_free(&file->event);
}
