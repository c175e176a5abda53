#include "exporter/event.h"

#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "exporter/comments.h"
#include "exporter/stacks.h"

struct view_times {
    int64_t cpu_ns, wait_ns;
};

int64_t rp_server_epoch_ns(const struct rp_window *window, uint64_t epoch_ns)
{
    return RP_MAX(rp_value_add((int64_t)epoch_ns, window->server_offset_ns), 0);
}

static void set_number(struct rp_profile *profile, json_t *object, const char *key, int64_t number)
{
    profile->failed |= json_object_set_new(object, key, json_integer(number)) != 0;
}

static void list(struct rp_profile *profile, const char *prefix, json_t *event, const char *key,
                 json_t *item)
{
    if (!json_object_get(event, key))
        json_object_set_new(event, key, json_array());
    char *text = rp_json_format(item, JSON_COMPACT);
    if (text)
        rp_profile_add_comment(profile, "%s%s", prefix, text);
    profile->failed |= !text || json_array_append(json_object_get(event, key), item) != 0;
    free(text);
}

static void list_views(struct rp_profile *profile, json_t *event, const struct rp_window *window,
                       const struct view_times *times)
{
    size_t listed = 0, count = window->views.count;
    for (size_t i = 0; i < count; i++) {
        const struct rp_view_record *view = &window->views.items[i];
        int64_t end_ns = i + 1 < count ? (int64_t)view[1].time_ns : window->duration_ns;
        int64_t duration_ns = end_ns - (int64_t)view->time_ns;
        if (!view->id[0] || (duration_ns == 0 && times[i].cpu_ns == 0 && times[i].wait_ns == 0))
            continue;
        if (listed++ == RP_MAX_LISTED_VIEWS) {
            rp_profile_add_comment(profile,
                                   RP_COMMENT_NOTE "Only the first %d views of a window are "
                                                   "listed. Samples still carry the later ones.",
                                   RP_MAX_LISTED_VIEWS);
            return;
        }
        json_t *item = json_pack("{s:o, s:o}", "id", rp_json_of_text(view->id), "name",
                                 rp_json_of_text(view->name));
        set_number(profile, item, "start_ns",
                   rp_value_add(profile->start_epoch_ns, (int64_t)view->time_ns));
        set_number(profile, item, "duration_ns", duration_ns);
        if (window->begin.records_cpu_time) {
            set_number(profile, item, "cpu_ns", times[i].cpu_ns);
            set_number(profile, item, "wait_ns", RP_MAX(times[i].wait_ns, 0));
        }
        list(profile, RP_COMMENT_VIEW, event, "views", item);
        json_decref(item);
    }
}

static void describe_views(struct rp_profile *profile, json_t *event,
                           const struct rp_window *window, const rp_slices *slices)
{
    struct view_times *times = calloc(window->views.count + 1, sizeof *times);
    if (!times) {
        profile->failed = true;
        return;
    }
    for (size_t i = 0; i < slices->count; i++) {
        const struct rp_slice *slice = &slices->items[i];
        struct view_times *sum = &times[slice->view];
        sum->cpu_ns = rp_value_add(sum->cpu_ns, slice->cpu_ns);
        if (slice->thread)
            sum->wait_ns = rp_value_add(sum->wait_ns, slice->wall_ns - slice->cpu_ns);
    }
    list_views(profile, event, window, times + 1);
    free(times);
}

static bool has_died(const struct rp_window *window)
{
    return window->seal == RP_SEAL_NONE && window->was_left_open && !window->damaged;
}

static void mark_fatal(struct rp_profile *profile, json_t *item, const struct rp_window *window,
                       const struct rp_event_record *hang)
{
    int64_t end_ns = (int64_t)window->begin.start_epoch_ns + window->duration_ns;
    set_number(profile, item, "duration_ns", RP_MAX(0, end_ns - (int64_t)hang->start_epoch_ns));
    profile->failed |= json_object_set_new(item, "is_fatal", json_true()) != 0;
}

static void describe_events(struct rp_profile *profile, json_t *event,
                            const struct rp_window *window, enum rp_event_type type,
                            const char *type_name)
{
    json_t *by_id = json_object(), *item;
    for (size_t i = 0; i < window->events.count; i++) {
        const struct rp_event_record *record = &window->events.items[i];
        if (record->type != type)
            continue;
        item = json_pack("{s:o, s:s}", "id", rp_json_of_text(record->id), "type", type_name);
        if (type == RP_EVENT_VITAL)
            profile->failed |=
                json_object_set_new(item, "name", rp_json_of_text(record->name)) != 0;
        set_number(profile, item, "start_ns", rp_server_epoch_ns(window, record->start_epoch_ns));
        if (record->has_ended)
            set_number(profile, item, "duration_ns", (int64_t)record->duration_ns);
        if (record->thread != 0 && record->thread <= INT64_MAX)
            set_number(profile, item, "thread_id", (int64_t)record->thread);
        if (type == RP_EVENT_HANG && !record->has_ended && has_died(window))
            mark_fatal(profile, item, window, record);
        profile->failed |= json_object_set_new_nocheck(by_id, record->id, item) != 0;
    }
    for (void *at = json_object_iter(by_id); at; at = json_object_iter_next(by_id, at))
        list(profile, RP_COMMENT_RUM_EVENT, event, "rum_events", json_object_iter_value(at));
    json_decref(by_id);
}

void rp_describe_rum(struct rp_profile *profile, json_t *event, const struct rp_window *window,
                     const rp_slices *slices)
{
    describe_views(profile, event, window, slices);
    describe_events(profile, event, window, RP_EVENT_VITAL, "vital");
    describe_events(profile, event, window, RP_EVENT_HANG, "error");
    describe_events(profile, event, window, RP_EVENT_LONG_TASK, "long_task");
}

static bool lacks_name(const struct rp_profile *profile, struct rp_location location)
{
    if (location.line_count == 0)
        return true;
    uint32_t id = rp_profile_function(profile, location.lines[0].function).name;
    return !id || strstr(rp_profile_string(profile, id), RP_UNNAMED_INFIX);
}

bool rp_describe_symbols(const struct rp_profile *profile, json_t *event)
{
    for (uint32_t id = 1; !profile->failed && id <= rp_intern_table_count(&profile->locations);
         id++) {
        struct rp_location location = rp_profile_location(profile, id);
        if (location.mapping && profile->mappings.items[location.mapping - 1].build_id &&
            lacks_name(profile, location))
            return json_object_set_new(event, "remote_symbols", json_true()) == 0;
    }
    return true;
}

static bool set_text(json_t *event, const char *key, const char *text)
{
    return !*text || json_object_set_new(event, key, rp_json_of_text(text)) == 0;
}

static bool describe_sampling(json_t *event, const struct rp_window *window)
{
    if (!window->session.has_sampling)
        return true;
    uint32_t bits = (uint32_t)window->session.session_rate;
    float rate;
    memcpy(&rate, &bits, sizeof rate);
    json_t *sampling = json_pack("{s:I, s:f}", "overridden_flags",
                                 (json_int_t)(uint32_t)window->session.overridden_flags,
                                 "session_rate", rate >= 0 && rate <= 100 ? (double)rate : 100.0);
    return json_object_set_new(event, "sampling", sampling) == 0;
}

void rp_append_event(struct rp_buffer *out, const struct rp_window *windows, size_t count,
                     const struct rp_profile *profile, json_t *rum)
{
    bool recovered = false;
    for (size_t i = 0; i < count; i++)
        recovered |= windows[i].seal == RP_SEAL_NONE;
    struct rp_profile first = {0};
    rp_add_tags(&first, windows, recovered);
    json_t *event =
        json_pack("{s:I, s:I, s:[]}", "start_ns", (json_int_t)profile->start_epoch_ns, "end_ns",
                  (json_int_t)rp_value_add(profile->start_epoch_ns, profile->duration_ns), "tags");
    bool whole = event && set_text(event, "application_id", windows->session.application_id) &&
                 set_text(event, "session_id", windows->session.session_id) &&
                 describe_sampling(event, windows) && json_object_update(event, rum) == 0 &&
                 rp_describe_symbols(profile, event);
    size_t cursor = 0;
    for (const char *tag; whole && (tag = rp_next_comment(&first, RP_COMMENT_TAG, &cursor));)
        whole = json_array_append_new(json_object_get(event, "tags"), json_string(tag)) == 0;
    if (whole && !first.failed)
        rp_json_append(out, event, JSON_COMPACT);
    else
        out->failed = true;
    json_decref(event);
    rp_profile_free(&first);
}
