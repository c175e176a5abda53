#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/profile.h"

/* Copies only what the chosen samples use. Each array maps an id in `from` to one in `into`. */
struct merge {
    struct rp_profile *into;
    const struct rp_profile *from;
    const struct rp_merge_options *options;
    uint32_t *strings, *functions, *mappings, *locations, *stacks, *label_sets;
    uint64_t *shifts;
    int columns[RP_PROFILE_MAX_TYPES];
    RP_ARRAY(uint32_t) path;
    RP_ARRAY(struct rp_line) lines;
    RP_ARRAY(struct rp_label) labels;
};

static uint32_t out_of_memory(struct merge *merge)
{
    merge->into->failed = true;
    return 0;
}

static uint32_t copy_string(struct merge *merge, uint32_t id)
{
    if (id && !merge->strings[id])
        merge->strings[id] = rp_profile_add_string(merge->into, rp_profile_string(merge->from, id));
    return merge->strings[id];
}

static void note_merge(struct rp_profile *into, uint32_t function)
{
    struct rp_merges now = {into->merge_count, into->merge_count};
    while (!into->failed && into->function_merges.count < function)
        into->failed = !rp_array_push(&into->function_merges, now);
    if (function && !into->failed)
        into->function_merges.items[function - 1].last = now.last;
}

struct rp_merges rp_profile_merges(const struct rp_profile *profile, uint32_t function)
{
    return function && function <= profile->function_merges.count
               ? profile->function_merges.items[function - 1]
               : (struct rp_merges){0, profile->merge_count};
}

static uint32_t copy_function(struct merge *merge, uint32_t id)
{
    if (!merge->functions[id]) {
        struct rp_function function = rp_profile_function(merge->from, id);
        function.name = copy_string(merge, function.name);
        function.system_name = copy_string(merge, function.system_name);
        function.filename = copy_string(merge, function.filename);
        merge->functions[id] = rp_profile_add_function(merge->into, function);
        note_merge(merge->into, merge->functions[id]);
    }
    return merge->functions[id];
}

static uint32_t copy_mapping(struct merge *merge, uint32_t id)
{
    if (id && !merge->mappings[id]) {
        struct rp_mapping mapping = merge->from->mappings.items[id - 1];
        mapping.filename = copy_string(merge, mapping.filename);
        mapping.build_id = copy_string(merge, mapping.build_id);
        merge->mappings[id] = rp_profile_add_mapping(merge->into, mapping, &merge->shifts[id]);
    }
    return merge->mappings[id];
}

static uint32_t copy_location(struct merge *merge, uint32_t id)
{
    if (merge->locations[id])
        return merge->locations[id];
    struct rp_location location = rp_profile_location(merge->from, id);
    if (!rp_array_reserve(&merge->lines, location.line_count))
        return out_of_memory(merge);
    for (size_t i = 0; i < location.line_count; i++)
        merge->lines.items[i] = (struct rp_line){copy_function(merge, location.lines[i].function),
                                                 location.lines[i].line};
    uint32_t mapping = copy_mapping(merge, location.mapping);
    location.address += merge->shifts[location.mapping];
    location.mapping = mapping;
    location.lines = merge->lines.items;
    return merge->locations[id] = rp_profile_add_location(merge->into, location);
}

static uint32_t copy_stack(struct merge *merge, uint32_t id)
{
    merge->path.count = 0;
    for (uint32_t at = id; at && !merge->stacks[at]; at = rp_profile_stack(merge->from, at).callers)
        if (!rp_array_push(&merge->path, at))
            return out_of_memory(merge);
    while (merge->path.count > 0) {
        uint32_t at = merge->path.items[--merge->path.count];
        struct rp_stack stack = rp_profile_stack(merge->from, at);
        merge->stacks[at] = rp_profile_add_stack(merge->into, merge->stacks[stack.callers],
                                                 copy_location(merge, stack.location));
    }
    return merge->stacks[id];
}

static uint32_t copy_labels(struct merge *merge, uint32_t id)
{
    if (merge->label_sets[id])
        return merge->label_sets[id];
    size_t all, own = 0;
    const struct rp_label *labels = rp_profile_labels(merge->from, id, &all);
    if (!rp_array_reserve(&merge->labels, all + merge->options->label_count))
        return out_of_memory(merge);
    struct rp_label *copy = merge->labels.items;
    for (size_t i = 0; i < all; i++) {
        if (merge->options->drop_labels && !rp_label_is_of_sampling(merge->from, &labels[i]))
            continue;
        copy[own].key = copy_string(merge, labels[i].key);
        copy[own].text = copy_string(merge, labels[i].text);
        copy[own].number = labels[i].number;
        copy[own++].unit = copy_string(merge, (uint32_t)labels[i].unit);
    }
    size_t count = own;
    for (size_t added = 0; added < merge->options->label_count && !merge->options->drop_labels;
         added++) {
        size_t i = 0;
        while (i < own && copy[i].key != merge->options->labels[added].key)
            i++;
        if (i == own)
            copy[count++] = merge->options->labels[added];
    }
    return merge->label_sets[id] = rp_profile_add_labels(merge->into, copy, count);
}

static int match_types(struct merge *merge, struct rp_error *error)
{
    struct rp_profile *into = merge->into;
    for (size_t i = 0; i < merge->from->types.count; i++) {
        const char *type = rp_profile_string(merge->from, merge->from->types.items[i].type);
        const char *unit = rp_profile_string(merge->from, merge->from->types.items[i].unit);
        int column = rp_profile_find_type(into, type);
        if (column < 0 && into->types.count == RP_PROFILE_MAX_TYPES)
            return rp_fail(error, -EFBIG, "the profiles have more than %d sample types in all",
                           RP_PROFILE_MAX_TYPES);
        if (column < 0)
            column = rp_profile_add_type(into, type, unit);
        if (into->failed)
            return -ENOMEM;
        const char *known = rp_profile_string(into, into->types.items[column].unit);
        if (strcmp(known, unit) != 0)
            return rp_fail(error, -EINVAL, "%s is in %s in one profile and in %s in another", type,
                           known, unit);
        merge->columns[i] = column;
    }
    return 0;
}

static void merge_span(struct rp_profile *into, const struct rp_profile *from)
{
    int64_t start_ns = RP_MIN(into->start_epoch_ns, from->start_epoch_ns);
    if (start_ns <= 0) {
        into->start_epoch_ns = RP_MAX(into->start_epoch_ns, from->start_epoch_ns);
        into->duration_ns = rp_value_add(into->duration_ns, from->duration_ns);
        return;
    }
    int64_t own_ns = rp_value_add(into->start_epoch_ns - start_ns, into->duration_ns);
    int64_t other_ns = rp_value_add(from->start_epoch_ns - start_ns, from->duration_ns);
    into->start_epoch_ns = start_ns;
    into->duration_ns = RP_MAX(own_ns, other_ns);
}

static void merge_header(struct merge *merge)
{
    struct rp_profile *into = merge->into;
    const struct rp_profile *from = merge->from;
    if (!into->period_type.type) {
        into->period_type.type = copy_string(merge, from->period_type.type);
        into->period_type.unit = copy_string(merge, from->period_type.unit);
    }
    if (!into->default_type)
        into->default_type = copy_string(merge, from->default_type);
    into->period = RP_MAX(into->period, from->period);
    merge_span(into, from);
    if (from->mappings.count > 0)
        copy_mapping(merge, 1);
    const char *comment;
    for (size_t i = 0; (comment = rp_profile_comment(from, i)); i++)
        if (comment[0] != '#' || !merge->options->drop_labels)
            rp_profile_add_comment(into, "%s", comment);
    for (size_t i = 0; i < from->totals.count && !merge->options->drop_totals; i++)
        rp_profile_add_total(into, rp_profile_string(from, from->totals.items[i].name),
                             from->totals.items[i].value);
}

static void merge_batch(struct merge *merge, size_t first, size_t count)
{
    const struct rp_merge_options *options = merge->options;
    const struct rp_profile *from = merge->from;
    struct rp_sample samples[RP_INTERN_BATCH] = {0};
    for (size_t i = 0; i < count && !merge->into->failed; i++) {
        samples[i] = from->samples.items[first + i];
        samples[i].stack = copy_stack(merge, samples[i].stack);
        samples[i].labels = copy_labels(merge, samples[i].labels);
    }
    rp_profile_expect(merge->into, samples, count);
    for (size_t i = 0; i < count && !merge->into->failed; i++) {
        int64_t values[RP_PROFILE_MAX_TYPES];
        memset(values, 0, merge->into->types.count * sizeof *values);
        /* Of two types with one name, the first counts, as for rp_profile_find_type. */
        for (size_t type = from->types.count; type-- > 0;)
            values[merge->columns[type]] = rp_profile_values(from, first + i)[type];
        if (options->drop_timestamps || options->drop_labels || !samples[i].end_epoch_ns)
            rp_profile_accumulate(merge->into, samples[i].stack, samples[i].labels, values);
        else
            rp_profile_add_sample(merge->into, samples[i], values);
    }
}

static void merge_samples(struct merge *merge)
{
    const struct rp_merge_options *options = merge->options;
    const struct rp_profile *from = merge->from;
    size_t end = from->samples.count;
    if (options->sample_count)
        end = RP_MIN(end, options->first_sample + options->sample_count);
    if (end > options->first_sample && end - options->first_sample < from->samples.count)
        rp_profile_add_comment(merge->into, RP_COMMENT_PART "%zu+%zu/%zu", options->first_sample,
                               end - options->first_sample, from->samples.count);
    for (size_t i = options->first_sample; i < end && !merge->into->failed; i += RP_INTERN_BATCH)
        merge_batch(merge, i, RP_MIN(end - i, RP_INTERN_BATCH));
}

/* One zeroed block holds every id map. */
static uint32_t *allocate_id_maps(struct merge *merge)
{
    const struct rp_profile *from = merge->from;
    uint32_t **maps[] = {&merge->strings,   &merge->functions, &merge->mappings,
                         &merge->locations, &merge->stacks,    &merge->label_sets};
    const struct rp_intern_table *tables[] = {&from->strings,      &from->functions,
                                              &from->mapping_keys, &from->locations,
                                              &from->stacks,       &from->label_sets};
    size_t total = 0;
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        total += rp_intern_table_count(tables[i]) + 1;
    uint32_t *block = calloc(total, sizeof *block), *next = block;
    for (size_t i = 0; block && i < RP_COUNT(tables); i++) {
        *maps[i] = next;
        next += rp_intern_table_count(tables[i]) + 1;
    }
    return block;
}

int rp_profile_merge(struct rp_profile *into, const struct rp_profile *from,
                     const struct rp_merge_options *options, struct rp_error *error)
{
    static const struct rp_merge_options defaults = {0};
    struct merge merge = {.into = into, .from = from, .options = options ? options : &defaults};
    uint32_t *id_maps = allocate_id_maps(&merge);
    merge.shifts = calloc(from->mappings.count + 1, sizeof *merge.shifts);
    bool ready = id_maps && merge.shifts && !from->failed;
    int result = ready ? match_types(&merge, error) : 0;
    if (ready && result == 0) {
        into->merge_count++;
        merge_header(&merge);
        merge_samples(&merge);
    }
    if (!ready || into->failed)
        result = rp_fail(error, -ENOMEM, "out of memory while merging profiles");
    free(id_maps);
    free(merge.shifts);
    free(merge.path.items);
    free(merge.lines.items);
    free(merge.labels.items);
    return result;
}
