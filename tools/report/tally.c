#include "tools/report/tally.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/intervals.h"
#include "proto/sample_types.h"
#include "tools/report/functions.h"

#define BASE_LABEL "pprof::base"

struct frame {
    uint32_t name, row;
    enum rp_origin origin;
};

struct counter {
    struct rp_tally *tally;
    const struct rp_profile *profile;
    struct rp_functions functions;
    struct rp_frames frames;
    struct frame *by_sighting;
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
static uint32_t find_row(struct rp_tally *tally, struct rp_rows *rows, uint32_t name,
                         uint32_t detail)
{
    uint32_t key[] = {name, detail};
    uint32_t id =
        rp_array_reserve(&rows->list, 1) ? rp_intern_table_add(&rows->keys, key, sizeof key) : 0;
    if (id > rows->list.count)
        rows->list.items[rows->list.count++] = (struct rp_row){.name = name, .detail = detail};
    tally->text.failed |= !id;
    return id;
}

static void add_values(struct rp_amount *sums, const struct rp_amount *values)
{
    for (size_t i = 0; i < RP_MAX_COLUMNS; i++) {
        sums[i].value = rp_value_add(sums[i].value, values[i].value);
        rp_uncertainty_add(&sums[i].uncertainty, &values[i].uncertainty);
    }
}

/* Rows that tie keep the order in which they are added here: that of the frames, from the leaf. */
static void add_frames(struct counter *counter, uint32_t location)
{
    struct rp_tally *tally = counter->tally;
    for (size_t i = counter->frames.ends[location]; i-- > counter->frames.ends[location - 1];) {
        uint32_t id = counter->frames.sightings[i];
        struct frame *frame = &counter->by_sighting[id];
        if (frame->row)
            continue;
        frame->name =
            rp_profile_add_string(&tally->text, rp_function_label(&counter->functions, id));
        frame->row = find_row(tally, &tally->functions, frame->name, 0);
        frame->origin = rp_function_of(&counter->functions, id)->origin;
    }
}

static void count_stack(struct counter *counter, uint32_t id, const struct rp_amount *values)
{
    struct rp_tally *tally = counter->tally;
    uint32_t leaf = 0, caller = 0, callee = 0;
    for (struct rp_stack stack = {.callers = id}; stack.callers;) {
        stack = rp_profile_stack(counter->profile, stack.callers);
        const size_t *ends = counter->frames.ends;
        for (size_t i = ends[stack.location]; i-- > ends[stack.location - 1];) {
            struct frame frame = counter->by_sighting[counter->frames.sightings[i]];
            struct rp_row *row = &tally->functions.list.items[frame.row - 1];
            if (!leaf) {
                leaf = frame.name;
                add_values(row->self, values);
            }
            if (row->last_stack != id)
                add_values(row->total, values);
            row->last_stack = id;
            if (!caller && frame.origin == RP_ORIGIN_OWN)
                caller = frame.name;
            else if (!caller &&
                     (frame.origin == RP_ORIGIN_DEPENDENCY || frame.origin == RP_ORIGIN_RUNTIME))
                callee = frame.name;
        }
    }
    if (!leaf) {
        leaf = rp_profile_add_string(&tally->text, RP_FRAME_NO_STACK);
        uint32_t row = find_row(tally, &tally->functions, leaf, 0);
        if (!row)
            return;
        add_values(tally->functions.list.items[row - 1].self, values);
        add_values(tally->functions.list.items[row - 1].total, values);
    }
    uint32_t site = find_row(tally, &tally->callers, caller ? caller : leaf, caller ? callee : 0);
    if (site)
        add_values(tally->callers.list.items[site - 1].self, values);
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

static uint32_t take_text(struct rp_tally *tally, struct rp_buffer *text)
{
    uint32_t id = rp_profile_add_bytes(&tally->text, text->data, text->size);
    tally->text.failed |= text->failed;
    rp_buffer_free(text);
    return id;
}

static uint32_t process_of(struct counter *counter, uint32_t labels)
{
    struct rp_buffer text = {0};
    append_label(&text, counter->profile, labels, RP_LABEL_PROCESS_ID, "");
    return take_text(counter->tally, &text);
}

static size_t count_processes(struct counter *counter)
{
    struct rp_intern_table processes = {0};
    for (uint32_t id = 1; id <= rp_intern_table_count(&counter->profile->label_sets); id++) {
        uint32_t process = process_of(counter, id);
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
    append_label(&text, profile, labels, RP_LABEL_THREAD_ID, "thread ");
    uint32_t id = take_text(tally, &text);
    size_t known = tally->threads.list.count;
    /* A renamed thread is one row, under its last name. */
    uint32_t row = find_row(tally, &tally->threads, id ? id : name, id || name ? process : 0);
    if (!row)
        return;
    tally->thread_count += row > known && (id || name);
    struct rp_row *thread = &tally->threads.list.items[row - 1];
    add_values(thread->self, values);
    rp_buffer_printf(&text, "%s", rp_profile_string(&tally->text, id));
    if (id && tally->process_count > 1)
        append_label(&text, profile, labels, RP_LABEL_PROCESS_ID, " of process ");
    thread->detail = take_text(tally, &text);
    thread->name =
        name ? name : rp_profile_add_string(&tally->text, id ? "[unnamed]" : "[no thread]");
}

struct sums {
    struct rp_amount values[RP_MAX_COLUMNS];
    bool used;
};

struct label_set {
    struct sums sums;
    struct rp_sampling samplings[RP_MAX_COLUMNS];
};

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
        struct rp_sample sample = profile->samples.items[i];
        count_sample(counter, i, &stacks[sample.stack], &label_sets[sample.labels]);
    }
    for (uint32_t id = 0; id <= rp_intern_table_count(&profile->stacks) && !tally->text.failed;
         id++)
        if (stacks[id].used)
            count_stack(counter, id, stacks[id].values);
    tally->process_count = count_processes(counter);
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
    struct sums *stacks = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof *stacks);
    struct label_set *label_sets =
        calloc(rp_intern_table_count(&profile->label_sets) + 1, sizeof *label_sets);
    ready = ready && counter.by_sighting && stacks && label_sets;
    for (uint32_t id = 1; ready && id <= location_count; id++)
        add_frames(&counter, id);
    if (ready && !tally->text.failed)
        count_samples(&counter, stacks, label_sets);
    rp_functions_free(&counter.functions);
    rp_frames_free(&counter.frames);
    free(counter.by_sighting);
    free(stacks);
    free(label_sets);
    return ready && !tally->text.failed ? 0 : -ENOMEM;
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
    struct rp_rows *all[] = {&tally->functions, &tally->callers, &tally->threads};
    for (size_t i = 0; i < RP_COUNT(all); i++) {
        rp_intern_table_free(&all[i]->keys);
        free(all[i]->list.items);
    }
    rp_profile_free(&tally->text);
}
