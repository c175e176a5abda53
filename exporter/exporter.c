#include "exporter/exporter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/lockstep.h"
#include "exporter/event.h"
#include "exporter/intervals.h"
#include "exporter/stacks.h"
#include "exporter/views.h"
#include "exporter/waits.h"
#include "proto/sample_types.h"

/* Hosts write fewer. */
#define MAX_THREAD_LABELS 32
#define MAX_LABELS (8 + RP_MAX_WAIT_LABELS + MAX_THREAD_LABELS) /* besides those of intervals */

struct rp_exporter {
    struct rp_module_names *names;
};

struct rp_exporter *rp_exporter_create(const struct rp_exporter_options *options)
{
    struct rp_exporter_options chosen = options ? *options : (struct rp_exporter_options){0};
    struct rp_exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter)
        return NULL;
    exporter->names = rp_module_names_create(chosen.debug_root, chosen.debug_folders,
                                             chosen.debuginfod, chosen.logger);
    if (!exporter->names) {
        free(exporter);
        return NULL;
    }
    return exporter;
}

void rp_exporter_destroy(struct rp_exporter *exporter)
{
    if (!exporter)
        return;
    rp_module_names_destroy(exporter->names);
    free(exporter);
}

void rp_exporter_set_debuginfod(struct rp_exporter *exporter, bool is_on)
{
    rp_module_names_set_debuginfod(exporter->names, is_on);
}

/* Where each sample type stands among a profile's values, or -1. */
struct columns {
    int of[RP_SAMPLE_TYPE_COUNT];
};

static struct columns find_columns(const struct rp_profile *profile)
{
    struct columns columns;
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++)
        columns.of[id] = rp_sample_type_index(profile, id);
    return columns;
}

static void add_values(int64_t *sums, struct columns columns, int64_t wall_ns, int64_t cpu_ns)
{
#define VALUE(id, name, unit, word, alias, title, needs_cpu_time, value) (value),
    const int64_t values[] = {RP_SAMPLE_TYPES(VALUE)};
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++)
        if (columns.of[id] >= 0)
            sums[columns.of[id]] = rp_value_add(sums[columns.of[id]], values[id]);
}

static void describe_window(struct rp_profile *profile, const struct rp_window *window)
{
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++)
        if (window->begin.records_cpu_time || !rp_sample_types[id].needs_cpu_time)
            rp_sample_type_add(profile, id);
    if (profile->types.count == 0)
        return;
    profile->period_type = profile->types.items[0];
    profile->default_type = profile->period_type.type;
    profile->period = (int64_t)window->begin.period_ns;
    profile->start_epoch_ns = rp_server_epoch_ns(window, window->begin.start_epoch_ns);
    profile->duration_ns = window->duration_ns;
    rp_add_comments(profile, window);
}

/* Appends those whose keys are not taken yet, and returns the new count. */
static size_t add_thread_labels(struct rp_profile *profile, const struct rp_window *window,
                                uint64_t id, struct rp_label *labels, size_t count)
{
    for (int i = 0; id != 0 && i < MAX_THREAD_LABELS; i++) {
        const struct rp_label_record *record = &window->labels.items[id - 1];
        labels[count] = rp_profile_text_label(profile, record->key, record->value);
        size_t first = 0;
        while (labels[first].key != labels[count].key)
            first++;
        count += first == count && record->key[0] && record->value[0];
        id = record->previous;
    }
    return count;
}

static uint32_t add_labels(struct rp_profile *profile, const struct rp_window *window,
                           const struct rp_slice *slice)
{
    const struct rp_window_thread *thread =
        slice->thread ? &window->threads.items[slice->thread - 1] : NULL;
    const struct rp_view_record *view = slice->view ? &window->views.items[slice->view - 1] : NULL;
    const char *texts[][2] = {
        {RP_LABEL_THREAD_NAME, thread ? thread->name : ""},
        {RP_LABEL_APPLICATION_ID, window->session.application_id},
        {RP_LABEL_SESSION_ID, window->session.session_id},
        {RP_LABEL_VIEW_ID, view ? view->id : ""},
        {RP_LABEL_VIEW_NAME, view && view->id[0] ? view->name : ""},
        {RP_LABEL_ESTIMATED, slice->estimated ? "true" : ""},
        {RP_LABEL_STATE, rp_slice_state_name(slice->state)},
    };
    _Static_assert(RP_COUNT(texts) + 1 + RP_MAX_WAIT_LABELS + MAX_THREAD_LABELS <= MAX_LABELS,
                   "they fit");
    struct rp_label labels[MAX_LABELS];
    size_t count = 0;
    if (thread)
        labels[count++] =
            (struct rp_label){.key = rp_profile_add_string(profile, RP_LABEL_THREAD_ID),
                              .number = (int64_t)thread->system_id};
    for (size_t i = 0; i < RP_COUNT(texts); i++)
        if (*texts[i][1])
            labels[count++] = rp_profile_text_label(profile, texts[i][0], texts[i][1]);
    count += rp_wait_labels(profile, slice, !rp_module_names_are_deferred, labels + count);
    count = add_thread_labels(profile, window, slice->labels, labels, count);
    return rp_profile_add_labels(profile, labels, count);
}

/* Consecutive slices of a thread that have the same stack and labels, and so make one sample. */
struct run {
    const struct rp_slice *last; /* NULL while it is empty */
    uint32_t labels;
    int64_t values[RP_SAMPLE_TYPE_COUNT];
    struct rp_intervals intervals;
};

static void add_run(struct rp_profile *profile, const struct run *run, int64_t doubt_permille)
{
    if (!run->last)
        return;
    struct rp_label labels[MAX_LABELS + RP_MAX_INTERVAL_LABELS];
    size_t count;
    const struct rp_label *own = rp_profile_labels(profile, run->labels, &count);
    for (size_t i = 0; i < count; i++)
        labels[i] = own[i];
    count += rp_interval_labels(profile, &run->intervals, doubt_permille, labels + count);
    struct rp_sample sample = {run->last->stack, rp_profile_add_labels(profile, labels, count),
                               rp_value_add(profile->start_epoch_ns, run->last->end_ns)};
    rp_profile_add_sample(profile, sample, run->values);
}

static bool have_same_labels(const struct rp_slice *a, const struct rp_slice *b)
{
    return a->estimated == b->estimated && a->view == b->view && a->labels == b->labels &&
           a->state == b->state && a->wait == b->wait && a->holder == b->holder;
}

static void add_thread_samples(struct rp_profile *profile, const struct rp_window *window,
                               const struct rp_slice *slices, size_t count)
{
    struct columns columns = find_columns(profile);
    int64_t doubt_permille = rp_thread_doubt_permille(slices, count);
    struct run run = {0};
    for (const struct rp_slice *slice = slices; slice < slices + count && !profile->failed;
         slice++) {
        int64_t cpu_ns = window->begin.records_cpu_time ? slice->cpu_ns : 0;
        if (slice->wall_ns == 0 && cpu_ns == 0)
            continue;
        uint32_t labels = run.last && have_same_labels(run.last, slice)
                              ? run.labels
                              : add_labels(profile, window, slice);
        if (!run.last || run.labels != labels || run.last->stack != slice->stack) {
            add_run(profile, &run, doubt_permille);
            run = (struct run){.labels = labels};
        }
        run.last = slice;
        add_values(run.values, columns, slice->wall_ns, cpu_ns);
        rp_intervals_add(&run.intervals, slice, profile->period);
    }
    add_run(profile, &run, doubt_permille);
}

static void add_samples(struct rp_profile *profile, const struct rp_window *window,
                        const rp_slices *slices)
{
    for (size_t first = 0, end = 0; first < slices->count; first = end) {
        while (end < slices->count && slices->items[end].thread == slices->items[first].thread)
            end++;
        add_thread_samples(profile, window, slices->items + first, end - first);
    }
}

/* A whole window can show what the sampler's small batches did not. */
static void note_lockstep(struct rp_profile *profile, const rp_slices *slices)
{
    size_t i = 0;
    while (i < slices->count && !slices->items[i].is_partial && slices->items[i].doubt_ns == 0)
        i++;
    if (i < slices->count)
        rp_profile_add_comment(profile, RP_COMMENT_NOTE "%s", rp_lockstep_note);
}

/* Returns how many modules could not be opened. */
static size_t export_window(struct rp_exporter *exporter, const struct rp_window *window,
                            struct rp_profile *profile, json_t *rum)
{
    rp_slices slices = {0};
    describe_window(profile, window);
    profile->failed |= rp_account(window, &slices) < 0;
    note_lockstep(profile, &slices);
    int without_view = rp_assign_views(window, &slices);
    profile->failed |= without_view < 0;
    if (without_view > 0)
        rp_profile_add_comment(profile, RP_COMMENT_NOTE
                               "Too many threads waited through too many views, so the "
                               "longest waits carry no view.");
    rp_describe_rum(profile, rum, window, &slices);
    size_t unopened = rp_add_stacks(profile, window, &slices, exporter->names);
    if (!rp_module_names_are_deferred)
        rp_settle_waits(profile, &slices);
    add_samples(profile, window, &slices);
    rp_add_home_comment(profile, window);
    free(slices.items);
    return unopened;
}

int rp_export_windows(struct rp_exporter *exporter, const struct rp_window *windows, size_t count,
                      struct rp_export *export, struct rp_error *error)
{
    if (count == 0)
        return rp_fail(error, -EINVAL, "there is no window to export");
    json_t *rum = json_object();
    if (count == 1)
        export->unopened_modules = export_window(exporter, windows, &export->profile, rum);
    for (size_t i = 0; count > 1 && i < count && !export->profile.failed; i++) {
        struct rp_profile one = {0};
        export->unopened_modules += export_window(exporter, &windows[i], &one, rum);
        if (rp_export_merge(&export->profile, &one, NULL, error) < 0)
            export->profile.failed = true;
        rp_profile_free(&one);
    }
    rp_append_event(&export->event, windows, count, &export->profile, rum);
    json_decref(rum);
    if (export->profile.failed || export->event.failed)
        return rp_fail(error, -ENOMEM, "out of memory while exporting a window");
    return 0;
}

void rp_export_free(struct rp_export *export)
{
    rp_profile_free(&export->profile);
    rp_buffer_free(&export->event);
    export->unopened_modules = 0;
}

static void note_events(struct rp_profile *into, const struct rp_profile *from, const char *process)
{
    size_t cursor = 0;
    for (const char *text; (text = rp_next_comment(from, RP_COMMENT_RUM_EVENT, &cursor));) {
        json_t *event;
        into->failed |= rp_json_parse(text, strlen(text), &event, NULL) == -ENOMEM;
        long long start_ns = json_integer_value(json_object_get(event, "start_ns"));
        if (start_ns > 0)
            rp_profile_add_comment(into, RP_COMMENT_EVENT_PROCESS "%lld %.*s", start_ns,
                                   (int)strcspn(process, " "), process);
        json_decref(event);
    }
}

int rp_export_merge(struct rp_profile *into, const struct rp_profile *from,
                    const struct rp_merge_options *options, struct rp_error *error)
{
    struct rp_merge_options labelled = options ? *options : (struct rp_merge_options){0};
    struct rp_label labels[3];
    labelled.labels = labels;
    labelled.label_count = 0;
    size_t cursor = 0;
    const char *process = rp_next_comment(from, RP_COMMENT_PROCESS, &cursor);
    /* With several processes in it, it has been merged and labelled already. */
    if (process && !labelled.drop_labels && !rp_next_comment(from, RP_COMMENT_PROCESS, &cursor)) {
        size_t digits = strcspn(process, " ");
        labels[0] = (struct rp_label){.key = rp_profile_add_string(into, RP_LABEL_PROCESS_ID)};
        labels[0].text = rp_profile_add_bytes(into, process, digits);
        labels[1] = rp_profile_text_label(into, RP_LABEL_PROCESS_NAME,
                                          process + digits + (process[digits] == ' '));
        labelled.label_count = labels[1].text ? 2 : 1;
        note_events(into, from, process);
    }
    /* The result has only one period, so a sample that relies on its own must carry it along. */
    int64_t interval_ns = rp_default_interval_ns(from);
    if (interval_ns > 0)
        labels[labelled.label_count++] = rp_interval_label(into, interval_ns);
    else if (rp_sample_type_index(from, RP_SAMPLE_WALL) >= 0 ||
             rp_sample_type_index(from, RP_SAMPLE_CPU) >= 0)
        rp_profile_add_comment(into, RP_COMMENT_NO_INTERVALS "true");
    return rp_profile_merge(into, from, &labelled, error);
}

void rp_export_add_unobserved(struct rp_profile *profile, int64_t cpu_ns)
{
    struct columns columns = find_columns(profile);
    if (columns.of[RP_SAMPLE_CPU] < 0 || cpu_ns <= 0)
        return;
    int64_t values[RP_PROFILE_MAX_TYPES] = {0};
    add_values(values, columns, 0, cpu_ns);
    rp_profile_add_total(profile, RP_TOTAL_OUTSIDE_CPU, cpu_ns);
    struct rp_label measured = rp_interval_label(profile, 0);
    uint32_t labels = rp_profile_add_labels(profile, &measured, 1);
    rp_profile_accumulate(profile, rp_add_marker_stack(profile, RP_MARKER_UNOBSERVED), labels,
                          values);
}
