/* The hangs, long tasks, launches and operations of the profiles, each with its thread. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "exporter/comments.h"
#include "tools/why/steps.h"

#define LAUNCH_VITAL "time_to_initial_display"

struct reader {
    struct rp_why *why;
    struct rp_why_source source;
    /* What a merged profile says of its events' processes. */
    struct rp_intern_table starts;
    RP_ARRAY(uint32_t) processes;
};

static const char *text_of(const json_t *record, const char *key)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : "";
}

/* -1 when it is absent or nonsense. */
static int64_t number_of(const json_t *record, const char *key)
{
    const json_t *value = json_object_get(record, key);
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    return number < 0 || number > RP_WHY_MAX_NS ? -1 : number;
}

static bool read_kind(const json_t *record, enum rp_why_event_kind *kind)
{
    const char *type = text_of(record, "type");
    if (strcmp(type, "error") == 0)
        *kind = RP_WHY_HANG;
    else if (strcmp(type, "long_task") == 0)
        *kind = RP_WHY_LONG_TASK;
    else if (strcmp(type, "vital") != 0)
        return false;
    else
        *kind = strcmp(text_of(record, "name"), LAUNCH_VITAL) ? RP_WHY_OPERATION : RP_WHY_LAUNCH;
    return true;
}

/* Each window that an event overlaps reports it, and only the last may know its end. */
static void add_event(struct rp_why *why, struct rp_why_event event)
{
    int64_t key[] = {event.kind, event.id, event.start_ns};
    why->text.failed |= !rp_array_reserve(&why->events, 1);
    uint32_t id = why->text.failed ? 0 : rp_why_intern(why, &why->event_keys, key, sizeof key);
    if (id > why->events.count)
        why->events.items[why->events.count++] = event;
    if (!id)
        return;
    struct rp_why_event *known = &why->events.items[id - 1];
    if (known->is_open == event.is_open)
        known->end_ns = RP_MAX(known->end_ns, event.end_ns);
    else if (known->is_open)
        known->end_ns = event.end_ns;
    known->is_open &= event.is_open;
    known->is_fatal |= event.is_fatal;
    known->thread_id = known->thread_id ? known->thread_id : event.thread_id;
}

static void add_record(const struct reader *reader, const json_t *record)
{
    struct rp_why *why = reader->why;
    struct rp_why_event event = {.start_ns = number_of(record, "start_ns")};
    if (!read_kind(record, &event.kind) || event.start_ns < 0)
        return;
    uint32_t noted = rp_intern_table_find(&reader->starts, &event.start_ns, sizeof event.start_ns);
    event.process = noted && noted <= reader->processes.count ? reader->processes.items[noted - 1]
                                                              : reader->source.process;
    int64_t duration_ns = number_of(record, "duration_ns");
    event.is_open = duration_ns < 0;
    event.end_ns = event.is_open ? RP_MAX(event.start_ns, reader->source.end_ns)
                                 : event.start_ns + duration_ns;
    event.is_fatal = json_is_true(json_object_get(record, "is_fatal"));
    event.id = rp_profile_add_string(&why->text, text_of(record, "id"));
    event.name = rp_profile_add_string(&why->text, text_of(record, "name"));
    if (number_of(record, "thread_id") > 0) {
        char digits[24];
        snprintf(digits, sizeof digits, "%lld", (long long)number_of(record, "thread_id"));
        event.thread_id = rp_profile_add_string(&why->text, digits);
    }
    add_event(why, event);
}

/* One record, or a list. What is not JSON is left to the validator. */
static void add_text(const struct reader *reader, const char *text, size_t size)
{
    json_t *value;
    reader->why->text.failed |= rp_json_parse(text, size, &value, NULL) == -ENOMEM;
    add_record(reader, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        add_record(reader, json_array_get(value, i));
    json_decref(value);
}

static void read_processes(struct reader *reader, const struct rp_profile *profile)
{
    struct rp_why *why = reader->why;
    size_t cursor = 0;
    for (const char *text; (text = rp_next_comment(profile, RP_COMMENT_EVENT_PROCESS, &cursor));) {
        char *rest;
        int64_t start_ns = strtoll(text, &rest, 10);
        if (*rest != ' ' || rp_why_intern(why, &reader->starts, &start_ns, sizeof start_ns) <=
                                reader->processes.count)
            continue;
        uint32_t process = rp_why_find_process(why, rp_profile_add_string(&why->text, rest + 1),
                                               reader->source.runtime_id);
        why->text.failed |= !rp_array_push(&reader->processes, process);
    }
}

void rp_why_read_events(struct rp_why *why, const struct rp_profile *profile,
                        struct rp_why_source source, const char *rum_events, size_t rum_events_size)
{
    struct reader reader = {.why = why, .source = source};
    size_t cursor = 0;
    read_processes(&reader, profile);
    for (const char *text; (text = rp_next_comment(profile, RP_COMMENT_RUM_EVENT, &cursor));)
        add_text(&reader, text, strlen(text));
    if (rum_events_size > 0)
        add_text(&reader, rum_events, rum_events_size);
    rp_intern_table_free(&reader.starts);
    free(reader.processes.items);
}

/* On Apple's systems no thread has its process's id, so profiles say it in the name. */
static bool is_main(const struct rp_why *why, const struct rp_why_thread *thread)
{
    const char *name = rp_why_string(why, thread->name);
    return thread->is_main || strcmp(name, "com.apple.main-thread") == 0 ||
           (!thread->process_id && strcmp(name, "Main Thread") == 0);
}

/* Threads by process and id, where process 0 is any and id 0 the main thread. */
struct directory {
    struct rp_intern_table keys;
    RP_ARRAY(uint32_t) threads; /* 0 where there are several */
};

static void enter(struct rp_why *why, struct directory *directory, uint32_t id, uint32_t thread)
{
    for (int is_any = 0; is_any <= 1; is_any++) {
        uint32_t key[] = {is_any ? 0 : rp_why_thread(why, thread)->process, id};
        uint32_t entry = rp_why_intern(why, &directory->keys, key, sizeof key);
        if (entry > directory->threads.count)
            why->text.failed |= !rp_array_push(&directory->threads, thread);
        else if (entry)
            directory->threads.items[entry - 1] = 0;
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct rp_why_event *a = left, *b = right;
    int64_t longer_ns = (b->end_ns - b->start_ns) - (a->end_ns - a->start_ns);
    if (a->is_fatal != b->is_fatal)
        return a->is_fatal ? -1 : 1;
    if (longer_ns != 0)
        return longer_ns < 0 ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* Where its process is unknown, it ends with the last profile that reports it. */
static void end_open_events(struct rp_why *why)
{
    int64_t *ends_ns =
        rp_why_allocate(why, rp_intern_table_count(&why->processes), sizeof *ends_ns);
    for (size_t i = 0; ends_ns && i < why->spans.count; i++) {
        const struct rp_why_span *span = &why->spans.items[i];
        uint32_t process = rp_why_thread(why, span->thread)->process;
        ends_ns[process] = RP_MAX(ends_ns[process], span->end_ns);
    }
    for (size_t i = 0; ends_ns && i < why->events.count; i++) {
        struct rp_why_event *event = &why->events.items[i];
        uint32_t process =
            event->thread ? rp_why_thread(why, event->thread)->process : event->process;
        if (event->is_open && rp_why_process_id(why, process))
            event->end_ns = RP_MAX(event->start_ns, ends_ns[process]);
    }
    free(ends_ns);
}

void rp_why_settle_events(struct rp_why *why)
{
    struct directory directory = {0};
    for (uint32_t id = 1; id <= why->threads.count; id++) {
        struct rp_why_thread *thread = rp_why_thread(why, id);
        thread->is_main = is_main(why, thread);
        if (thread->id)
            enter(why, &directory, thread->id, id);
        if (thread->is_main)
            enter(why, &directory, 0, id);
    }
    for (size_t i = 0; i < why->events.count && !why->text.failed; i++) {
        struct rp_why_event *event = &why->events.items[i];
        uint32_t key[] = {event->process, event->thread_id};
        uint32_t entry = rp_intern_table_find(&directory.keys, key, sizeof key);
        if (entry && directory.threads.items && event->kind != RP_WHY_OPERATION)
            event->thread = directory.threads.items[entry - 1];
    }
    end_open_events(why);
    rp_intern_table_free(&directory.keys);
    free(directory.threads.items);
    if (why->events.count > 0)
        qsort(why->events.items, why->events.count, sizeof *why->events.items, compare_events);
}
