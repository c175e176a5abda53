#include "transport/late_events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/encoding/json.h"
#include "proto/profile.h"
#include "spool/files.h"
#include "spool/format/window.h"

static const char *const type_names[] = {
    [RP_EVENT_VITAL] = "vital", [RP_EVENT_HANG] = "error", [RP_EVENT_LONG_TASK] = "long_task"};

struct listing {
    json_t *event;
    const char *runtime_id, *sequence;
    int64_t start_ns, duration_ns; /* on the device's clock */
    int64_t server_offset_ns;
    json_t *by_id[RP_COUNT(type_names)];
    struct rp_buffer *comments;
};

static const char *text_of(const json_t *item, const char *key)
{
    const char *text = json_string_value(json_object_get(item, key));
    return text ? text : "";
}

static const char *find_tag(const json_t *event, const char *prefix)
{
    const json_t *tags = json_object_get(event, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        if (tag && strncmp(tag, prefix, strlen(prefix)) == 0)
            return tag + strlen(prefix);
    }
    return NULL;
}

/* False for an entry that no process of ours can have events for. */
static bool describe_entry(struct listing *listing)
{
    int64_t start_ns = json_integer_value(json_object_get(listing->event, "start_ns"));
    int64_t end_ns = json_integer_value(json_object_get(listing->event, "end_ns"));
    listing->runtime_id = find_tag(listing->event, "runtime-id:");
    listing->sequence = find_tag(listing->event, "profile_seq:");
    if (!listing->runtime_id || !listing->sequence || start_ns < 0 || end_ns < start_ns)
        return false;
    listing->duration_ns = end_ns - start_ns;
    listing->server_offset_ns = start_ns - listing->start_ns;
    const json_t *items = json_object_get(listing->event, "rum_events");
    for (size_t type = 0; type < RP_COUNT(type_names); type++) {
        listing->by_id[type] = json_object();
        for (size_t i = 0; i < json_array_size(items); i++) {
            json_t *item = json_array_get(items, i);
            if (strcmp(text_of(item, "type"), type_names[type]) == 0)
                listing->comments->failed |=
                    json_object_set(listing->by_id[type], text_of(item, "id"), item) != 0;
        }
    }
    return true;
}

static bool overlaps(const struct listing *listing, const struct rp_event_record *record)
{
    int64_t start_ns = (int64_t)record->start_epoch_ns - listing->start_ns;
    return record->type != RP_EVENT_VITAL && start_ns < listing->duration_ns &&
           start_ns + (int64_t)RP_MAX(record->duration_ns, 1) > 0;
}

static void list(struct listing *listing, const struct rp_event_record *record)
{
    json_t *item = json_pack("{s:o, s:s}", "id", rp_json_of_text(record->id), "type",
                             type_names[record->type]);
    int64_t start_ns = rp_value_add((int64_t)record->start_epoch_ns, listing->server_offset_ns);
    bool whole =
        (record->type != RP_EVENT_VITAL ||
         json_object_set_new(item, "name", rp_json_of_text(record->name)) == 0) &&
        json_object_set_new(item, "start_ns", json_integer(RP_MAX(start_ns, 0))) == 0 &&
        (!record->has_ended ||
         json_object_set_new(item, "duration_ns", json_integer((json_int_t)record->duration_ns)) ==
             0) &&
        (record->thread == 0 || record->thread > INT64_MAX ||
         json_object_set_new(item, "thread_id", json_integer((json_int_t)record->thread)) == 0);
    json_t *listed = listing->by_id[record->type];
    const json_t *known = json_object_get(listed, text_of(item, "id"));
    /* A hang's beginning must not take the place of its end. */
    bool is_older = known && record->type == RP_EVENT_HANG && !record->has_ended;
    if (whole && !is_older && !json_equal(item, known)) {
        whole = json_object_set(listed, text_of(item, "id"), item) == 0;
        rp_buffer_printf(listing->comments, RP_COMMENT_RUM_EVENT);
        rp_json_append(listing->comments, item, JSON_COMPACT);
        rp_buffer_append(listing->comments, "", 1);
    }
    listing->comments->failed |= !whole;
    json_decref(item);
}

static bool is_later_file(const struct listing *listing, const char *name)
{
    int64_t saved_ns;
    return strstr(name, listing->runtime_id) && rp_name_time(name, &saved_ns) &&
           saved_ns >= listing->start_ns && rp_name_ends_with(name, RP_WINDOW_SEALED_SUFFIX);
}

/* `summary` is a file's sequence and the start of its earliest event, or NULL. */
static bool may_matter(const struct listing *listing, const json_t *summary)
{
    return !summary ||
           (uint64_t)json_integer_value(json_array_get(summary, 0)) ==
               strtoull(listing->sequence, NULL, 10) ||
           json_integer_value(json_array_get(summary, 1)) <
               rp_value_add(listing->start_ns, listing->duration_ns);
}

static int read_file(struct listing *listing, const char *folder, const char *name, json_t *index,
                     struct rp_error *error)
{
    char path[PATH_MAX];
    if (rp_spool_join(path, folder, name) != 0)
        return 0;
    int64_t earliest_ns = INT64_MAX;
    struct rp_window file = {0};
    int result = rp_spool_check_regular(path, error);
    if (result == 0)
        result = rp_window_read(path, &file, error);
    bool takes_all =
        file.seal == RP_SEAL_LAST && file.begin.sequence == strtoull(listing->sequence, NULL, 10);
    for (size_t i = 0; result == 0 && i < file.events.count; i++) {
        const struct rp_event_record *record = &file.events.items[i];
        if (record->type < RP_COUNT(type_names) && (takes_all || overlaps(listing, record)))
            list(listing, record);
        earliest_ns = RP_MIN(earliest_ns, (int64_t)record->start_epoch_ns);
    }
    if (result == 0 && index)
        json_object_set_new(
            index, name,
            json_pack("[I, I]", (json_int_t)file.begin.sequence, (json_int_t)earliest_ns));
    rp_window_free(&file);
    return result;
}

/* Any other failure would be the same at every attempt, and must not hold the profile up. */
static bool may_pass(int result)
{
    return result == -ENOMEM || result == -EMFILE || result == -ENFILE;
}

static int read_files(struct listing *listing, const char *folder, const rp_names *names,
                      json_t *index, struct rp_error *error)
{
    size_t count = names->count;
    while (count > 0 && !is_later_file(listing, names->items[count - 1]))
        count--;
    int result = 0;
    /* A process may still replace its newest file, so that one is never indexed. */
    for (size_t i = 0; !may_pass(result) && i < count; i++)
        if (is_later_file(listing, names->items[i]) &&
            may_matter(listing, json_object_get(index, names->items[i])))
            result =
                read_file(listing, folder, names->items[i], i + 1 < count ? index : NULL, error);
    return result;
}

static void write_event(struct listing *listing, struct rp_buffer *out)
{
    json_t *items = json_array();
    for (size_t type = 0; type < RP_COUNT(type_names); type++) {
        json_t *listed = listing->by_id[type];
        for (void *at = json_object_iter(listed); at; at = json_object_iter_next(listed, at))
            out->failed |= json_array_append(items, json_object_iter_value(at)) != 0;
    }
    out->failed |= json_object_set_new(listing->event, "rum_events", items) != 0;
    rp_json_append(out, listing->event, JSON_COMPACT);
}

int rp_late_events_list(const char *path, struct rp_bytes event, json_t **index,
                        struct rp_buffer *new_event, struct rp_buffer *comments,
                        struct rp_error *error)
{
    struct listing listing = {.comments = comments};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!rp_name_time(name, &listing.start_ns))
        return 0;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s../" RP_LATE_EVENTS_FOLDER, (int)(name - path), path);
    rp_names names = {0};
    int result = rp_spool_list(folder, &names, error);
    if (result == 0 && names.count > 0)
        comments->failed |= rp_json_parse(event.data, event.size, &listing.event, NULL) == -ENOMEM;
    if (listing.event && describe_entry(&listing)) {
        if (index && !*index)
            *index = json_object();
        result = read_files(&listing, folder, &names, index ? *index : NULL, error);
    }
    if (comments->size > 0)
        write_event(&listing, new_event);
    for (size_t type = 0; type < RP_COUNT(type_names); type++)
        json_decref(listing.by_id[type]);
    json_decref(listing.event);
    rp_names_free(&names);
    if (comments->failed || new_event->failed)
        return rp_fail(error, -ENOMEM, "out of memory");
    return may_pass(result) ? result : 0;
}

/* In the order in which data moves, so that a file that moves meanwhile is not missed. */
static int64_t find_oldest_profile(const char *spool)
{
    static const char *const folders[] = {RP_PENDING_FOLDER, RP_WINDOWS_FOLDER, RP_OUTBOX_FOLDER};
    int64_t oldest_ns = INT64_MAX, time_ns;
    for (size_t i = 0; i < RP_COUNT(folders); i++) {
        char path[PATH_MAX];
        rp_names names = {0};
        rp_spool_join(path, spool, folders[i]);
        int result = rp_spool_list(path, &names, NULL);
        if (result != 0 && result != -ENOENT)
            oldest_ns = 0;
        for (size_t k = 0; k < names.count; k++)
            if (rp_name_time(names.items[k], &time_ns))
                oldest_ns = RP_MIN(oldest_ns, time_ns);
        rp_names_free(&names);
    }
    return oldest_ns;
}

void rp_late_events_tidy(const char *spool)
{
    char folder[PATH_MAX], path[PATH_MAX];
    rp_names names = {0};
    rp_spool_join(folder, spool, RP_LATE_EVENTS_FOLDER);
    rp_spool_list(folder, &names, NULL);
    int64_t oldest_ns = names.count > 0 ? find_oldest_profile(spool) : 0, saved_ns;
    for (size_t i = 0; i < names.count; i++)
        if (rp_name_time(names.items[i], &saved_ns) && saved_ns < oldest_ns &&
            rp_spool_join(path, folder, names.items[i]) == 0)
            unlink(path);
    rp_names_free(&names);
}
