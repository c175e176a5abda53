#include "transport/pyroscope_parts.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "proto/sample_types.h"

/* A prime, so that a clock that counts microseconds reaches every one. */
#define SPREAD_MS 997

/* A run of samples that goes out with the same sample types. */
struct run {
    size_t first, end;
    uint64_t columns; /* a bit for each of those types; 0 for parts as 0.1.0 made them */
    int leader;       /* the column that gives the period's type, or -1 */
    /* Pyroscope takes parts with one type, time and set of labels for copies, and drops them. */
    int64_t delay_ns;
};

/* A gzip stream ends with it. */
static size_t inflated_size(const struct rp_buffer *gzip)
{
    size_t size = 0;
    for (size_t i = 1; i <= 4; i++)
        size = size << 8 | (uint8_t)gzip->data[gzip->size - i];
    return size;
}

static void name_split_types(struct rp_profile *part)
{
    struct rp_buffer list = {0};
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++) {
        int column = rp_sample_type_index(part, id);
        if (column >= 0)
            rp_buffer_printf(&list, "%s%s/%s", list.size ? "," : "", rp_sample_types[id].alias,
                             rp_profile_string(part, part->types.items[column].unit));
    }
    part->failed |= list.failed;
    rp_profile_add_comment(part, RP_COMMENT_SPLIT_TYPES "%s", list.data ? list.data : "");
    rp_buffer_free(&list);
}

static void keep_types(struct rp_profile *part, const struct run *run)
{
    size_t width = part->types.count, kept = 0;
    if ((size_t)__builtin_popcountll(run->columns) < width)
        name_split_types(part);
    if (run->leader >= 0) {
        struct rp_value_type leader = part->types.items[run->leader];
        part->default_type = part->period_type.type = leader.type;
        if (part->period_type.unit != leader.unit)
            part->period = 0;
        part->period_type.unit = leader.unit;
    }
    for (size_t i = 0; i < part->values.count; i++)
        if (run->columns >> (i % width) & 1)
            part->values.items[kept++] = part->values.items[i];
    part->values.count = kept;
    part->types.count = 0;
    for (size_t column = 0; column < width; column++)
        if (run->columns >> column & 1)
            part->types.items[part->types.count++] = part->types.items[column];
}

static int write_part(const struct rp_profile *profile, const struct run *run, size_t count,
                      bool is_first, struct rp_buffer *out, struct rp_error *error)
{
    struct rp_profile part = {0};
    struct rp_merge_options options = {
        .first_sample = run->first, .sample_count = count, .drop_totals = !is_first};
    int result = rp_profile_merge(&part, profile, &options, error);
    part.start_epoch_ns = rp_value_add(part.start_epoch_ns, run->delay_ns);
    if (run->columns && run->delay_ns > 0)
        rp_profile_add_comment(&part, RP_COMMENT_DELAY "%" PRId64, run->delay_ns);
    if (result == 0 && run->columns)
        keep_types(&part, run);
    if (result == 0)
        result = rp_profile_write(&part, out, error);
    rp_profile_free(&part);
    return result;
}

/* Moves the run's start on, until it is empty or there are `limit` parts. Makes at least one. */
static int split(const struct rp_profile *profile, struct run *run, size_t limit, rp_buffers *parts,
                 struct rp_error *error)
{
    for (size_t step = RP_PYROSCOPE_MAX_SAMPLES;;) {
        size_t count = RP_MIN(step, run->end - run->first);
        struct rp_buffer part = {0};
        int result = write_part(profile, run, count, parts->count == 0, &part, error);
        bool fits = result == 0 && inflated_size(&part) <= RP_PYROSCOPE_MAX_SIZE;
        if (fits && rp_array_push(parts, part)) {
            run->first += count;
            run->delay_ns += RP_MS;
            if (run->first == run->end || parts->count == limit)
                return 0;
            continue;
        }
        rp_buffer_free(&part);
        if (result != 0)
            return result;
        if (fits)
            return rp_fail(error, -ENOMEM, "out of memory");
        if (count <= 1)
            return rp_fail(error, -EBADMSG, "one of its samples is larger than Pyroscope takes");
        step = count / 2;
    }
}

static void remove_first_samples(struct rp_profile *profile, size_t count)
{
    size_t width = profile->types.count, kept = profile->samples.count - count;
    if (kept > 0)
        memmove(profile->samples.items, profile->samples.items + count,
                kept * sizeof *profile->samples.items);
    if (kept > 0 && width > 0)
        memmove(profile->values.items, rp_profile_values(profile, count),
                kept * width * sizeof *profile->values.items);
    profile->samples.count = kept;
    profile->values.count = kept * width;
}

int rp_pyroscope_split_mixed(struct rp_profile *profile, size_t count, rp_buffers *parts,
                             struct rp_error *error)
{
    struct run run = {.end = profile->samples.count};
    int result = count > 0 ? split(profile, &run, count, parts, error) : 0;
    remove_first_samples(profile, run.first);
    return result;
}

/* One run for each type that Pyroscope has a name for. Any other type goes with the first. */
static size_t plan_runs(const struct rp_profile *profile, struct run *runs)
{
    size_t count = 0;
    uint64_t rest = 0;
    for (size_t column = 0; column < profile->types.count; column++)
        rest |= 1ULL << column;
    runs[0] = (struct run){.leader = -1};
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++) {
        int column = rp_sample_type_index(profile, id);
        if (column < 0)
            continue;
        runs[count++] = (struct run){.columns = 1ULL << column, .leader = column};
        rest &= ~(1ULL << column);
    }
    runs[0].columns |= rest;
    return RP_MAX(count, 1);
}

/* Appends a copy of each of the first `count` samples that has a value for the run. */
static void fill_run(struct rp_profile *profile, size_t count, struct run *run)
{
    run->first = profile->samples.count - count;
    for (size_t i = 0; i < count; i++) {
        int64_t values[RP_PROFILE_MAX_TYPES];
        bool any = false;
        for (size_t column = 0; column < profile->types.count; column++) {
            values[column] = run->columns >> column & 1 ? rp_profile_values(profile, i)[column] : 0;
            any |= values[column] != 0;
        }
        if (any)
            rp_profile_add_sample(profile, profile->samples.items[i], values);
    }
    run->end = profile->samples.count - count;
}

int rp_pyroscope_split_by_type(struct rp_profile *profile, rp_buffers *parts,
                               struct rp_error *error)
{
    struct run runs[RP_SAMPLE_TYPE_COUNT];
    size_t run_count = plan_runs(profile, runs), mixed_count = profile->samples.count;
    /* Its v1 storage has whole milliseconds, and forked workers begin their windows in one. */
    int64_t spread_ms = RP_MAX(profile->start_epoch_ns, 0) % RP_MS % SPREAD_MS;
    for (size_t i = 0; i < run_count; i++) {
        runs[i].delay_ns = (spread_ms + (int64_t)parts->count) * RP_MS;
        fill_run(profile, mixed_count, &runs[i]);
    }
    remove_first_samples(profile, mixed_count);
    int result = 0;
    for (size_t i = 0; result == 0 && i < run_count; i++)
        if (runs[i].first < runs[i].end || (i == 0 && profile->samples.count == 0))
            result = split(profile, &runs[i], SIZE_MAX, parts, error);
    return result;
}
