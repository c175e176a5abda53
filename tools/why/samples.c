/* Turns a profile's samples into spans, and its labels into threads and activities. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/comments.h"
#include "proto/sample_types.h"
#include "tools/why/steps.h"

struct column {
    int type;
    int64_t unit_ns; /* 0 when the profile lacks it */
};

struct label_set {
    uint32_t thread, holder;
    enum rp_activity activity;
};

struct reader {
    struct rp_why *why;
    const struct rp_profile *profile;
    struct column wall, cpu;
    uint32_t process_id, process_name, runtime_id; /* strings, if the profile has only one */
};

static const char *only_comment(const struct rp_profile *profile, const char *prefix)
{
    size_t cursor = 0;
    const char *text = rp_next_comment(profile, prefix, &cursor);
    return text && !rp_next_comment(profile, prefix, &cursor) ? text : "";
}

/* Other tools write ids as text or as numbers. */
static uint32_t label_text(const struct reader *reader, uint32_t labels, const char *key,
                           uint32_t otherwise)
{
    const struct rp_label *label = rp_profile_find_label(reader->profile, labels, key);
    char number[24];
    if (!label)
        return otherwise;
    snprintf(number, sizeof number, "%" PRId64, label->number);
    return rp_profile_add_string(
        &reader->why->text, label->text ? rp_profile_string(reader->profile, label->text) : number);
}

uint32_t rp_why_find_process(struct rp_why *why, uint32_t process_id, uint32_t runtime_id)
{
    uint32_t key[] = {process_id, runtime_id};
    return rp_why_intern(why, &why->processes, key, sizeof key);
}

/* A renamed thread keeps its last name. */
static uint32_t find_thread(struct rp_why *why, struct rp_why_thread thread)
{
    uint32_t key[] = {thread.id || thread.name ? thread.process : 0, thread.id,
                      thread.id ? 0 : thread.name};
    why->text.failed |= !rp_array_reserve(&why->threads, 1);
    uint32_t id = why->text.failed ? 0 : rp_why_intern(why, &why->thread_keys, key, sizeof key);
    thread.is_main = thread.id && thread.id == thread.process_id;
    if (id > why->threads.count)
        why->threads.items[why->threads.count++] = thread;
    else if (id && thread.name)
        *rp_why_thread(why, id) = thread;
    return id;
}

static enum rp_activity read_activity(const struct reader *reader, uint32_t labels)
{
    uint32_t state = label_text(reader, labels, RP_LABEL_STATE, 0);
    uint32_t wait = label_text(reader, labels, RP_LABEL_WAIT, 0);
    const char *state_name = rp_why_string(reader->why, state);
    for (enum rp_activity each = 0; each <= RP_ACTIVITY_BLOCKED; each++)
        if (strcmp(state_name, rp_activity_state(each)) == 0 &&
            (!*rp_activity_wait(each) ||
             strcmp(rp_why_string(reader->why, wait), rp_activity_wait(each)) == 0))
            return each;
    return RP_ACTIVITY_UNKNOWN;
}

static struct label_set read_labels(const struct reader *reader, uint32_t labels)
{
    struct rp_why_thread thread = {
        .id = label_text(reader, labels, RP_LABEL_THREAD_ID, 0),
        .name = label_text(reader, labels, RP_LABEL_THREAD_NAME,
                           label_text(reader, labels, RP_LABEL_NATIVE_THREAD_NAME, 0)),
        .process_id = label_text(reader, labels, RP_LABEL_PROCESS_ID, reader->process_id),
        .process_name = label_text(reader, labels, RP_LABEL_PROCESS_NAME, reader->process_name),
    };
    thread.process = rp_why_find_process(reader->why, thread.process_id, reader->runtime_id);
    struct label_set set = {find_thread(reader->why, thread),
                            .activity = read_activity(reader, labels)};
    thread.id = label_text(reader, labels, RP_LABEL_HOLDER, 0);
    thread.name = 0;
    if (thread.id && set.activity == RP_ACTIVITY_LOCK)
        set.holder = find_thread(reader->why, thread);
    return set;
}

static struct column find_column(const struct rp_profile *profile, enum rp_sample_type_id id)
{
    int type = rp_sample_type_index(profile, id);
    return (struct column){
        type,
        type < 0 ? 0 : rp_unit_ns(rp_profile_string(profile, profile->types.items[type].unit))};
}

static int64_t time_in(const struct reader *reader, struct column column, size_t sample)
{
    int64_t value = column.unit_ns ? rp_profile_values(reader->profile, sample)[column.type] : 0;
    return value <= 0 ? 0 : RP_MIN(value, RP_WHY_MAX_NS / column.unit_ns) * column.unit_ns;
}

static void add_span(struct rp_why *why, struct rp_why_span span, enum rp_activity activity,
                     int64_t time_ns)
{
    span.activity = activity;
    span.time_ns = time_ns;
    if (time_ns > 0)
        why->text.failed |= why->spans.count == INT32_MAX || !rp_array_push(&why->spans, span);
}

static void add_sample(const struct reader *reader, size_t index, struct rp_why_stack *stack,
                       struct label_set set)
{
    struct rp_why *why = reader->why;
    int64_t cpu_ns = time_in(reader, reader->cpu, index);
    int64_t time_ns = reader->wall.unit_ns ? time_in(reader, reader->wall, index) : cpu_ns;
    int64_t end_ns = reader->profile->samples.items[index].end_epoch_ns;
    struct rp_why_span span = {.sample = why->sample_count + (uint32_t)index,
                               .thread = set.thread,
                               .holder = set.holder,
                               .site = stack->site};
    if (end_ns > 0 && end_ns <= RP_WHY_MAX_NS && !stack->is_marker) {
        span.is_placed = true;
        span.start_ns = end_ns - time_ns;
        span.end_ns = end_ns;
    }
    if (set.activity != RP_ACTIVITY_UNKNOWN) {
        add_span(why, span, set.activity, time_ns);
        return;
    }
    cpu_ns = RP_MIN(cpu_ns, time_ns);
    add_span(why, span, RP_ACTIVITY_RUNNING, cpu_ns);
    if (cpu_ns == time_ns)
        return;
    enum rp_activity plain = reader->cpu.unit_ns ? RP_ACTIVITY_OFF_CPU : RP_ACTIVITY_UNKNOWN;
    if (stack->guess == RP_ACTIVITY_RUNNING)
        stack->guess = rp_why_guess_wait(why, stack->site, plain);
    why->has_guesses |= stack->guess != plain;
    add_span(why, span, stack->guess, time_ns - cpu_ns);
}

struct rp_why_source rp_why_read_samples(struct rp_why *why, const struct rp_profile *profile)
{
    const char *process = only_comment(profile, RP_COMMENT_PROCESS);
    size_t digits = strcspn(process, " ");
    struct reader reader = {
        why,
        profile,
        find_column(profile, RP_SAMPLE_WALL),
        find_column(profile, RP_SAMPLE_CPU),
        rp_profile_add_bytes(&why->text, process, digits),
        rp_profile_add_string(&why->text, process + digits + (process[digits] == ' ')),
        rp_profile_add_string(&why->text, only_comment(profile, RP_COMMENT_TAG "runtime-id:")),
    };
    struct rp_why_source source = {.runtime_id = reader.runtime_id};
    size_t first = why->spans.count;
    if (reader.wall.type < 0 && reader.cpu.type < 0)
        return source;
    why->has_wall_time |= reader.wall.unit_ns > 0;
    struct rp_why_stack *stacks = rp_why_read_stacks(why, profile);
    struct label_set *sets =
        rp_why_allocate(why, rp_intern_table_count(&profile->label_sets), sizeof *sets);
    for (size_t i = 0; stacks && sets && i < profile->samples.count && !why->text.failed; i++) {
        struct rp_sample sample = profile->samples.items[i];
        if (!sets[sample.labels].thread)
            sets[sample.labels] = read_labels(&reader, sample.labels);
        add_sample(&reader, i, &stacks[sample.stack], sets[sample.labels]);
    }
    why->sample_count += (uint32_t)profile->samples.count;
    free(stacks);
    free(sets);
    for (size_t i = first; i < why->spans.count; i++)
        source.end_ns = RP_MAX(source.end_ns, why->spans.items[i].end_ns);
    why->end_ns = RP_MAX(why->end_ns, source.end_ns);
    if (reader.process_id)
        source.process = rp_why_find_process(why, reader.process_id, reader.runtime_id);
    return source;
}
