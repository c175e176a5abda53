#include "tools/report/tally.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/intervals.h"
#include "proto/sample_types.h"
#include "tools/report/code_paths.h"
#include "tools/report/functions.h"

#define BASE_LABEL "pprof::base"
#define LOOK_AHEAD 16 /* samples: the sums of many stacks do not fit the CPU's caches */
#define NO_CALLER "[no caller]"

struct frame {
    uint32_t name, file, line, row;
    enum rp_origin origin;
    bool is_callee;
};

struct counter {
    struct rp_tally *tally;
    const struct rp_profile *profile;
    struct rp_functions functions;
    struct rp_frames frames;
    struct frame *by_sighting, *by_frame; /* the second has the indexes of `frames` */
};

struct sums {
    struct rp_amount values[RP_MAX_COLUMNS];
    bool used;
};

struct label_set {
    struct sums sums;
    struct rp_sampling samplings[RP_MAX_COLUMNS];
};

static void add_column(struct rp_tally *tally, const struct rp_profile *profile, int type,
                       const struct rp_sample_type *known)
{
    if (type < 0)
        return;
    struct rp_value_type named = profile->types.items[type];
    tally->columns[tally->column_count++] =
        (struct rp_column){known ? known->title : rp_profile_string(profile, named.type),
                           rp_profile_string(profile, named.unit), known != NULL, type,
                           .sum = rp_profile_sum(profile, type)};
}

int rp_tally_default_type(const struct rp_profile *profile)
{
    int type = -1;
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT && type < 0; id++)
        type = rp_sample_type_index(profile, id);
    if (type < 0)
        type = rp_profile_find_type(profile, rp_profile_string(profile, profile->default_type));
    return type >= 0 ? type : (int)profile->types.count - 1;
}

static void choose_columns(struct rp_tally *tally, const struct rp_profile *profile, int type)
{
    int wall = rp_sample_type_index(profile, RP_SAMPLE_WALL);
    int cpu = rp_sample_type_index(profile, RP_SAMPLE_CPU);
    if (type != wall && type != cpu) {
        add_column(tally, profile, type,
                   type < 0 ? NULL : rp_sample_type_at(profile, (size_t)type));
        return;
    }
    add_column(tally, profile, wall, &rp_sample_types[RP_SAMPLE_WALL]);
    add_column(tally, profile, cpu, &rp_sample_types[RP_SAMPLE_CPU]);
}

/* Returns the row's id, or 0. */
static uint32_t find_row(struct rp_tally *tally, struct rp_rows *rows, struct frame frame,
                         uint32_t detail)
{
    uint32_t key[] = {frame.name, detail, frame.file, frame.line};
    uint32_t id =
        rp_array_reserve(&rows->list, 1) ? rp_intern_table_add(&rows->keys, key, sizeof key) : 0;
    if (id > rows->list.count)
        rows->list.items[rows->list.count++] = (struct rp_row){
            frame.name, detail, frame.file, frame.line, .is_callee = frame.is_callee};
    tally->text.failed |= !id;
    return id;
}

static uint32_t take_text(struct rp_tally *tally, struct rp_buffer *text)
{
    uint32_t id = rp_profile_add_bytes(&tally->text, text->data, text->size);
    tally->text.failed |= text->failed;
    rp_buffer_free(text);
    return id;
}

static void add_values(struct rp_amount *sums, const struct rp_amount *values)
{
    for (size_t i = 0; i < RP_MAX_COLUMNS; i++) {
        sums[i].value = rp_value_add(sums[i].value, values[i].value);
        rp_uncertainty_add(&sums[i].uncertainty, &values[i].uncertainty);
    }
}

static struct frame frame_of(struct counter *counter, uint32_t sighting)
{
    struct rp_tally *tally = counter->tally;
    struct frame *frame = &counter->by_sighting[sighting];
    if (frame->name)
        return *frame;
    const char *label = rp_function_label(&counter->functions, sighting);
    const struct rp_sighting *function = rp_function_of(&counter->functions, sighting);
    frame->name = rp_profile_add_string(&tally->text, label);
    frame->origin = function->origin;
    frame->is_callee =
        tally->callee &&
        (strcmp(tally->callee, label) == 0 ||
         strcmp(tally->callee, rp_functions_string(&counter->functions, function->name)) == 0);
    return *frame;
}

/* Rows that tie keep the order in which they are added here: that of the frames, from the leaf. */
static void add_frames(struct counter *counter, uint32_t id)
{
    struct rp_tally *tally = counter->tally;
    struct rp_location location = rp_profile_location(counter->profile, id);
    for (size_t depth = 0; depth < rp_location_frame_count(location); depth++) {
        size_t i = counter->frames.ends[id] - 1 - depth;
        struct frame frame = frame_of(counter, counter->frames.sightings[i]);
        if (tally->by_line) {
            struct rp_named_frame named;
            struct rp_buffer file = {0};
            rp_location_name_frame(counter->profile, location, depth, &named);
            rp_source_append_clean(&file, named.file);
            frame.file = take_text(tally, &file);
            frame.line = named.line;
        }
        if (!frame.row)
            frame.row = find_row(tally, &tally->functions, frame, 0);
        if (!tally->by_line)
            counter->by_sighting[counter->frames.sightings[i]].row = frame.row;
        counter->by_frame[i] = frame;
    }
}

/* A stack on its way through the tally, from its leaf to its root. */
struct walk {
    size_t mark; /* not 0, and another for each stack */
    const struct rp_amount *values;
    const struct frame *leaf, *below, *own;
    uint32_t call; /* the name of what `own` called in a library */
};

static void add_call(struct rp_tally *tally, const struct walk *walk, struct frame caller)
{
    uint32_t id = find_row(tally, &tally->calls, caller, 0);
    if (id && tally->calls.list.items[id - 1].last_stack != walk->mark) {
        add_values(tally->calls.list.items[id - 1].self, walk->values);
        tally->calls.list.items[id - 1].last_stack = walk->mark;
    }
}

static void count_frame(struct rp_tally *tally, struct walk *walk, const struct frame *frame)
{
    struct rp_row *row = &tally->functions.list.items[frame->row - 1];
    if (!walk->leaf) {
        walk->leaf = frame;
        add_values(row->self, walk->values);
    }
    if (row->last_stack != walk->mark)
        add_values(row->total, walk->values);
    row->last_stack = walk->mark;
    if (walk->below && walk->below->is_callee && walk->below->name != frame->name)
        add_call(tally, walk, *frame);
    walk->below = frame;
    if (!walk->own && frame->origin == RP_ORIGIN_OWN)
        walk->own = frame;
    else if (!walk->own &&
             (frame->origin == RP_ORIGIN_DEPENDENCY || frame->origin == RP_ORIGIN_RUNTIME))
        walk->call = frame->name;
}

static void count_stack(struct counter *counter, uint32_t id, const struct rp_amount *values)
{
    struct rp_tally *tally = counter->tally;
    struct walk walk = {(size_t)id + 1, .values = values};
    for (struct rp_stack stack = {.callers = id}; stack.callers;) {
        stack = rp_profile_stack(counter->profile, stack.callers);
        const size_t *ends = counter->frames.ends;
        for (size_t i = ends[stack.location]; i-- > ends[stack.location - 1];)
            count_frame(tally, &walk, &counter->by_frame[i]);
    }
    struct frame none;
    if (!walk.leaf) {
        none = frame_of(counter, counter->frames.no_stack);
        none.row = find_row(tally, &tally->functions, none, 0);
        if (!none.row)
            return;
        count_frame(tally, &walk, &none);
    }
    if (walk.below->is_callee)
        add_call(tally, &walk,
                 (struct frame){.name = rp_profile_add_string(&tally->text, NO_CALLER)});
    uint32_t site = find_row(tally, &tally->callers, *(walk.own ? walk.own : walk.leaf),
                             walk.own ? walk.call : 0);
    if (site)
        add_values(tally->callers.list.items[site - 1].self, values);
}

/* A filter leaves frames that no sample has. */
static void drop_unused_rows(struct rp_rows *rows)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->list.count; i++)
        if (rows->list.items[i].last_stack)
            rows->list.items[kept++] = rows->list.items[i];
    rows->list.count = kept;
}

/* Other tools write ids as text or as numbers. Appends nothing when the label is absent. */
static void append_label(struct rp_buffer *out, const struct rp_profile *profile, uint32_t labels,
                         const char *key, const char *before)
{
    const struct rp_label *label = rp_profile_find_label(profile, labels, key);
    if (label && label->text)
        rp_buffer_printf(out, "%s%s", before, rp_profile_string(profile, label->text));
    else if (label)
        rp_buffer_printf(out, "%s%" PRId64, before, label->number);
}

static uint32_t process_of(struct counter *counter, uint32_t labels)
{
    struct rp_buffer text = {0};
    append_label(&text, counter->profile, labels, RP_LABEL_PROCESS_ID, "");
    return take_text(counter->tally, &text);
}

static size_t count_processes(struct counter *counter, const struct label_set *label_sets)
{
    struct rp_intern_table processes = {0};
    for (uint32_t id = 1; id <= rp_intern_table_count(&counter->profile->label_sets); id++) {
        uint32_t process = label_sets[id].sums.used ? process_of(counter, id) : 0;
        if (process && !rp_intern_table_add(&processes, &process, sizeof process))
            counter->tally->text.failed = true;
    }
    size_t count = rp_intern_table_count(&processes);
    rp_intern_table_free(&processes);
    return count;
}

static void count_thread(struct counter *counter, uint32_t labels, const struct rp_amount *values)
{
    struct rp_tally *tally = counter->tally;
    const struct rp_profile *profile = counter->profile;
    uint32_t process = process_of(counter, labels);
    struct rp_buffer text = {0};
    append_label(&text, profile, labels, RP_LABEL_THREAD_NAME, "");
    if (text.size == 0)
        append_label(&text, profile, labels, RP_LABEL_NATIVE_THREAD_NAME, "");
    uint32_t name = take_text(tally, &text);
    append_label(&text, profile, labels, RP_LABEL_THREAD_ID, "");
    uint32_t id = take_text(tally, &text);
    size_t known = tally->threads.list.count;
    /* A renamed thread is one row, under its last name. */
    uint32_t row = find_row(tally, &tally->threads, (struct frame){.name = id ? id : name},
                            id || name ? process : 0);
    if (!row)
        return;
    tally->thread_count += row > known && (id || name);
    struct rp_row *thread = &tally->threads.list.items[row - 1];
    add_values(thread->self, values);
    thread->thread_id = id;
    thread->process_id = process;
    if (id)
        rp_buffer_printf(&text, "thread %s", rp_profile_string(&tally->text, id));
    if (id && tally->process_count > 1)
        append_label(&text, profile, labels, RP_LABEL_PROCESS_ID, " of process ");
    thread->detail = take_text(tally, &text);
    thread->name =
        name ? name : rp_profile_add_string(&tally->text, id ? "[unnamed]" : "[no thread]");
}

static void read_samplings(const struct counter *counter, struct label_set *label_sets)
{
    const struct rp_profile *profile = counter->profile;
    int64_t default_ns = rp_default_interval_ns(profile);
    for (uint32_t id = 0; id <= rp_intern_table_count(&profile->label_sets); id++)
        for (size_t i = 0; i < counter->tally->column_count; i++)
            label_sets[id].samplings[i] =
                rp_sampling_of(profile, id, counter->tally->columns[i].type, default_ns);
}

static void count_sample(struct counter *counter, size_t index, struct sums *stack,
                         struct label_set *set)
{
    struct rp_amount values[RP_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < counter->tally->column_count; i++) {
        struct rp_column *column = &counter->tally->columns[i];
        values[i].value = rp_profile_values(counter->profile, index)[column->type];
        values[i].uncertainty = rp_uncertainty_of(values[i].value, set->samplings[i]);
        rp_uncertainty_add(&column->uncertainty, &values[i].uncertainty);
    }
    add_values(stack->values, values);
    add_values(set->sums.values, values);
    stack->used = set->sums.used = true;
}

static int64_t size_of(int64_t value)
{
    return value == INT64_MIN ? INT64_MAX : value < 0 ? -value : value;
}

static void find_wholes(struct rp_tally *tally, const struct rp_profile *profile,
                        const struct label_set *label_sets)
{
    for (size_t i = 0; i < tally->column_count; i++)
        for (size_t sample = 0; sample < profile->samples.count && !tally->is_difference; sample++)
            tally->is_difference = rp_profile_values(profile, sample)[tally->columns[i].type] < 0;
    int64_t bases[RP_MAX_COLUMNS] = {0};
    for (uint32_t id = 1; tally->is_difference && id <= rp_intern_table_count(&profile->label_sets);
         id++) {
        if (!label_sets[id].sums.used || !rp_profile_find_label(profile, id, BASE_LABEL))
            continue;
        tally->has_base = true;
        for (size_t i = 0; i < tally->column_count; i++)
            bases[i] = rp_value_add(bases[i], size_of(label_sets[id].sums.values[i].value));
    }
    for (size_t i = 0; i < tally->column_count; i++) {
        struct rp_column *column = &tally->columns[i];
        column->whole = tally->is_difference ? bases[i] : column->sum;
        if (!tally->is_difference || tally->has_base)
            continue;
        for (size_t row = 0; row < tally->functions.list.count; row++)
            column->whole = rp_value_add(column->whole,
                                         size_of(tally->functions.list.items[row].self[i].value));
        /* Samples may have cancelled out, and their errors would be missing. */
        column->uncertainty.is_unknown = true;
    }
}

/* Adds up by stack and by label set first, so that each is walked once. */
static void count_samples(struct counter *counter, struct sums *stacks,
                          struct label_set *label_sets)
{
    const struct rp_profile *profile = counter->profile;
    struct rp_tally *tally = counter->tally;
    read_samplings(counter, label_sets);
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (i + LOOK_AHEAD < profile->samples.count) {
            const struct sums *coming = &stacks[profile->samples.items[i + LOOK_AHEAD].stack];
            __builtin_prefetch(coming);
            __builtin_prefetch(&coming->used);
        }
        struct rp_sample sample = profile->samples.items[i];
        count_sample(counter, i, &stacks[sample.stack], &label_sets[sample.labels]);
    }
    for (uint32_t id = 0; id <= rp_intern_table_count(&profile->stacks) && !tally->text.failed;
         id++)
        if (stacks[id].used)
            count_stack(counter, id, stacks[id].values);
    tally->process_count = count_processes(counter, label_sets);
    drop_unused_rows(&tally->functions);
    for (uint32_t id = 0; id <= rp_intern_table_count(&profile->label_sets); id++)
        if (label_sets[id].sums.used)
            count_thread(counter, id, label_sets[id].sums.values);
    find_wholes(tally, profile, label_sets);
}

int rp_tally_by_type(struct rp_tally *tally, const struct rp_profile *profile, int type)
{
    choose_columns(tally, profile, type);
    uint32_t location_count = rp_intern_table_count(&profile->locations);
    struct counter counter = {.tally = tally, .profile = profile};
    bool ready = rp_functions_add(&counter.functions, profile, &counter.frames) &&
                 rp_functions_settle(&counter.functions);
    counter.by_sighting = calloc(counter.functions.sightings.count + 1, sizeof(struct frame));
    counter.by_frame =
        calloc(ready ? counter.frames.ends[location_count] + 1 : 1, sizeof(struct frame));
    struct sums *stacks = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof *stacks);
    struct label_set *label_sets =
        calloc(rp_intern_table_count(&profile->label_sets) + 1, sizeof *label_sets);
    ready = ready && counter.by_sighting && counter.by_frame && stacks && label_sets;
    for (uint32_t id = 1; ready && id <= location_count; id++)
        add_frames(&counter, id);
    if (ready && !tally->text.failed)
        count_samples(&counter, stacks, label_sets);
    rp_functions_free(&counter.functions);
    rp_frames_free(&counter.frames);
    free(counter.by_sighting);
    free(counter.by_frame);
    free(stacks);
    free(label_sets);
    return ready && !tally->text.failed ? 0 : -ENOMEM;
}

size_t rp_tally_column(const struct rp_tally *tally, int type)
{
    return tally->column_count == 2 && tally->columns[1].type == type;
}

int64_t rp_column_margin(const struct rp_column *column, const struct rp_uncertainty *part)
{
    if (column->uncertainty.is_unknown)
        return 0;
    return rp_margin(part,
                     column->unfiltered ? &column->unfiltered->uncertainty : &column->uncertainty);
}

bool rp_column_cuts_threads(const struct rp_column *column)
{
    /* The two sums were rounded differently. */
    return column->unfiltered &&
           column->uncertainty.sampled < column->unfiltered->uncertainty.sampled * (1 - 1e-9);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct rp_row *a = left, *b = right;
    size_t column = *(const size_t *)context;
    if (size_of(a->self[column].value) != size_of(b->self[column].value))
        return size_of(a->self[column].value) > size_of(b->self[column].value) ? -1 : 1;
    if (size_of(a->total[column].value) != size_of(b->total[column].value))
        return size_of(a->total[column].value) > size_of(b->total[column].value) ? -1 : 1;
    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->detail > b->detail) - (a->detail < b->detail);
}

void rp_tally_sort(struct rp_rows *rows, size_t column)
{
    if (rows->list.count > 0)
        qsort_r(rows->list.items, rows->list.count, sizeof *rows->list.items, compare_rows,
                &column);
}

void rp_tally_free(struct rp_tally *tally)
{
    struct rp_rows *all[] = {&tally->functions, &tally->callers, &tally->threads, &tally->calls};
    for (size_t i = 0; i < RP_COUNT(all); i++) {
        rp_intern_table_free(&all[i]->keys);
        free(all[i]->list.items);
    }
    rp_profile_free(&tally->text);
}
