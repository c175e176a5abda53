#include "proto/profile.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define SAMPLE_KEY_SIZE offsetof(struct rp_sample, end_epoch_ns) /* its stack and its labels */

/* How a location is stored. */
struct location_key {
    uint64_t address;
    uint32_t mapping, line_count;
    struct rp_line lines[];
};

void rp_profile_free(struct rp_profile *profile)
{
    free(profile->types.items);
    free(profile->samples.items);
    free(profile->mappings.items);
    free(profile->totals.items);
    free(profile->values.items);
    free(profile->keyed_samples.items);
    free(profile->function_merges.items);
    struct rp_intern_table *tables[] = {
        &profile->strings,   &profile->functions,   &profile->mapping_keys,
        &profile->locations, &profile->stacks,      &profile->label_sets,
        &profile->comments,  &profile->total_names, &profile->sample_keys};
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        rp_intern_table_free(tables[i]);
    *profile = (struct rp_profile){0};
}

static uint32_t fail(struct rp_profile *profile)
{
    profile->failed = true;
    return 0;
}

static uint32_t intern(struct rp_profile *profile, struct rp_intern_table *table, const void *key,
                       size_t size)
{
    uint32_t id = profile->failed ? 0 : rp_intern_table_add(table, key, size);
    return id ? id : fail(profile);
}

int64_t rp_value_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

uint32_t rp_profile_add_bytes(struct rp_profile *profile, const char *bytes, size_t size)
{
    if (size == 0)
        return 0;
    struct rp_buffer text = {0};
    rp_text_append_utf8(&text, bytes, size);
    uint32_t id =
        text.failed ? fail(profile) : intern(profile, &profile->strings, text.data, text.size + 1);
    rp_buffer_free(&text);
    return id;
}

static uint32_t find_string(const struct rp_profile *profile, const char *text)
{
    return rp_intern_table_find(&profile->strings, text, strlen(text) + 1);
}

uint32_t rp_profile_add_string(struct rp_profile *profile, const char *text)
{
    uint32_t id = find_string(profile, text);
    return id ? id : rp_profile_add_bytes(profile, text, strlen(text));
}

int rp_profile_add_type(struct rp_profile *profile, const char *type, const char *unit)
{
    size_t width = profile->types.count;
    struct rp_value_type added;
    added.type = rp_profile_add_string(profile, type);
    added.unit = rp_profile_add_string(profile, unit);
    if (width == RP_PROFILE_MAX_TYPES ||
        !rp_array_reserve(&profile->values, profile->samples.count) ||
        !rp_array_push(&profile->types, added)) {
        fail(profile);
        return -1;
    }
    int64_t *values = profile->values.items;
    for (size_t i = profile->samples.count; i-- > 0;) {
        memmove(values + i * (width + 1), values + i * width, width * sizeof *values);
        values[i * (width + 1) + width] = 0;
    }
    profile->values.count += profile->samples.count;
    return (int)width;
}

uint32_t rp_profile_add_function(struct rp_profile *profile, struct rp_function function)
{
    return intern(profile, &profile->functions, &function, sizeof function);
}

uint32_t rp_profile_add_mapping(struct rp_profile *profile, struct rp_mapping mapping,
                                uint64_t *shift)
{
    bool anonymous = !mapping.filename && !mapping.build_id;
    uint64_t key[] = {mapping.filename, mapping.build_id, mapping.file_offset,
                      mapping.limit - mapping.start, anonymous ? mapping.start : 0};
    uint32_t id = intern(profile, &profile->mapping_keys, key, sizeof key);
    *shift = 0;
    if (!id || (id > profile->mappings.count && !rp_array_push(&profile->mappings, mapping)))
        return fail(profile);
    profile->mappings.items[id - 1].has &= mapping.has;
    *shift = profile->mappings.items[id - 1].start - mapping.start;
    return id;
}

uint32_t rp_profile_add_location(struct rp_profile *profile, struct rp_location location)
{
    size_t size = sizeof(struct location_key) + location.line_count * sizeof *location.lines;
    struct location_key *key = malloc(size);
    if (!key)
        return fail(profile);
    key->address = location.address;
    key->mapping = location.mapping;
    key->line_count = location.line_count;
    for (size_t i = 0; i < location.line_count; i++)
        key->lines[i] = location.lines[i];
    uint32_t id = intern(profile, &profile->locations, key, size);
    free(key);
    return id;
}

uint32_t rp_profile_add_stack(struct rp_profile *profile, uint32_t callers, uint32_t location)
{
    struct rp_stack stack = {callers, location};
    return intern(profile, &profile->stacks, &stack, sizeof stack);
}

uint32_t rp_profile_add_labels(struct rp_profile *profile, const struct rp_label *labels,
                               size_t count)
{
    return count ? intern(profile, &profile->label_sets, labels, count * sizeof *labels) : 0;
}

struct rp_label rp_profile_text_label(struct rp_profile *profile, const char *key, const char *text)
{
    struct rp_label label = {.key = rp_profile_add_string(profile, key)};
    label.text = rp_profile_add_string(profile, text);
    return label;
}

void rp_profile_add_sample(struct rp_profile *profile, struct rp_sample sample,
                           const int64_t *values)
{
    if (!rp_array_reserve(&profile->values, profile->types.count) ||
        !rp_array_push(&profile->samples, sample)) {
        fail(profile);
        return;
    }
    for (size_t i = 0; i < profile->types.count; i++)
        profile->values.items[profile->values.count++] = values[i];
}

void rp_profile_accumulate(struct rp_profile *profile, uint32_t stack, uint32_t labels,
                           const int64_t *values)
{
    struct rp_sample sample = {.stack = stack, .labels = labels};
    uint32_t id = intern(profile, &profile->sample_keys, &sample, SAMPLE_KEY_SIZE);
    if (!id)
        return;
    if (id <= profile->keyed_samples.count) {
        int64_t *sums = rp_profile_values(profile, profile->keyed_samples.items[id - 1]);
        for (size_t i = 0; i < profile->types.count; i++)
            sums[i] = rp_value_add(sums[i], values[i]);
    } else if (rp_array_push(&profile->keyed_samples, (uint32_t)profile->samples.count)) {
        rp_profile_add_sample(profile, sample, values);
    } else {
        fail(profile);
    }
}

void rp_profile_expect(const struct rp_profile *profile, const struct rp_sample *samples,
                       size_t count)
{
    struct rp_intern_key keys[RP_INTERN_BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct rp_intern_key){&samples[i], SAMPLE_KEY_SIZE};
    rp_intern_table_expect(&profile->sample_keys, keys, count);
}

void rp_profile_drop_samples(struct rp_profile *profile, const bool *dropped)
{
    size_t kept = 0, width = profile->types.count;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (dropped[i])
            continue;
        memmove(rp_profile_values(profile, kept), rp_profile_values(profile, i),
                width * sizeof(int64_t));
        profile->samples.items[kept++] = profile->samples.items[i];
    }
    profile->samples.count = kept;
    profile->values.count = kept * width;
    rp_intern_table_free(&profile->sample_keys);
    profile->keyed_samples.count = 0;
}

void rp_profile_add_comment(struct rp_profile *profile, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        fail(profile);
        return;
    }
    uint32_t string = rp_profile_add_string(profile, text);
    intern(profile, &profile->comments, &string, sizeof string);
    free(text);
}

void rp_profile_remove_comment(struct rp_profile *profile, const char *text)
{
    uint32_t removed = find_string(profile, text);
    struct rp_intern_table all = profile->comments;
    profile->comments = (struct rp_intern_table){0};
    for (uint32_t id = 1; id <= rp_intern_table_count(&all); id++) {
        const uint32_t *string = rp_intern_table_key(&all, id);
        if (*string != removed)
            intern(profile, &profile->comments, string, sizeof *string);
    }
    rp_intern_table_free(&all);
}

void rp_profile_add_total(struct rp_profile *profile, const char *name, int64_t value)
{
    struct rp_total total = {rp_profile_add_string(profile, name), 0};
    uint32_t id = intern(profile, &profile->total_names, &total.name, sizeof total.name);
    if (!id || (id > profile->totals.count && !rp_array_push(&profile->totals, total)))
        fail(profile);
    else
        profile->totals.items[id - 1].value =
            rp_value_add(profile->totals.items[id - 1].value, value);
}

const char *rp_profile_string(const struct rp_profile *profile, uint32_t id)
{
    return id ? rp_intern_table_key(&profile->strings, id) : "";
}

int rp_profile_find_type(const struct rp_profile *profile, const char *type)
{
    for (size_t i = 0; i < profile->types.count; i++)
        if (strcmp(rp_profile_string(profile, profile->types.items[i].type), type) == 0)
            return (int)i;
    return -1;
}

int64_t *rp_profile_values(const struct rp_profile *profile, size_t sample_index)
{
    return profile->values.items + sample_index * profile->types.count;
}

int64_t rp_profile_sum(const struct rp_profile *profile, int type_index)
{
    int64_t sum = 0;
    for (size_t i = 0; type_index >= 0 && i < profile->samples.count; i++)
        sum = rp_value_add(sum, rp_profile_values(profile, i)[type_index]);
    return sum;
}

struct rp_function rp_profile_function(const struct rp_profile *profile, uint32_t id)
{
    return *(const struct rp_function *)rp_intern_table_key(&profile->functions, id);
}

struct rp_location rp_profile_location(const struct rp_profile *profile, uint32_t id)
{
    const struct location_key *key = rp_intern_table_key(&profile->locations, id);
    return (struct rp_location){key->address, key->mapping, key->line_count, key->lines};
}

struct rp_stack rp_profile_stack(const struct rp_profile *profile, uint32_t id)
{
    return *(const struct rp_stack *)rp_intern_table_key(&profile->stacks, id);
}

const struct rp_label *rp_profile_labels(const struct rp_profile *profile, uint32_t id,
                                         size_t *count)
{
    *count = id ? rp_intern_table_key_size(&profile->label_sets, id) / sizeof(struct rp_label) : 0;
    return id ? rp_intern_table_key(&profile->label_sets, id) : NULL;
}

const struct rp_label *rp_profile_find_label(const struct rp_profile *profile, uint32_t labels,
                                             const char *key)
{
    size_t count;
    const struct rp_label *set = rp_profile_labels(profile, labels, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(rp_profile_string(profile, set[i].key), key) == 0)
            return &set[i];
    return NULL;
}

bool rp_label_is_of_sampling(const struct rp_profile *profile, const struct rp_label *label)
{
    const char *key = rp_profile_string(profile, label->key);
    return strcmp(key, RP_LABEL_INTERVAL) == 0 || strcmp(key, RP_LABEL_DOUBT) == 0;
}

const char *rp_profile_comment(const struct rp_profile *profile, size_t index)
{
    if (index >= rp_intern_table_count(&profile->comments))
        return NULL;
    const uint32_t *string = rp_intern_table_key(&profile->comments, (uint32_t)index + 1);
    return rp_profile_string(profile, *string);
}

int64_t rp_profile_total(const struct rp_profile *profile, const char *name)
{
    uint32_t string = find_string(profile, name);
    uint32_t id = string ? rp_intern_table_find(&profile->total_names, &string, sizeof string) : 0;
    return id && id <= profile->totals.count ? profile->totals.items[id - 1].value : 0;
}
