#include "tools/intake/pages/merge.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "exporter/comments.h"
#include "exporter/exporter.h"
#include "proto/sample_types.h"
#include "tools/intake/pages/page_selection.h"
#include "tools/intake/pages/total_coverage.h"
#include "tools/intake/store/json_members.h"
#include "tools/intake/store/saved_request.h"

#define MAX_TIMED_SAMPLES 1000000
#define MAX_MEMORY (512 * RP_MIB)

struct merge {
    const struct rp_merge_request *request;
    struct rp_namer *namer;
    struct rp_profile profile;
    struct rp_sample_filter sample_filter;
    struct rp_merge_options options;
    size_t merged, without_views, without_times;
    bool cut_samples, periods_differ;
    struct rp_total_coverage coverage;
};

static bool contains(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

static bool is_wanted(const json_t *wanted, const char *type)
{
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        const char *name = json_string_value(json_array_get(wanted, i));
        size_t length = strlen(name);
        if (strncmp(type, name, length) == 0 && (type[length] == '/' || !type[length]))
            return true;
    }
    return !wanted;
}

/* How many of the uploads have each type, in order of appearance. NULL without memory. */
static json_t *count_types(const json_t *selection, const json_t *wanted)
{
    json_t *counts = json_object(), *own = json_array();
    bool whole = counts && own;
    for (size_t i = 0; whole && i < json_array_size(selection); i++) {
        const json_t *types = json_object_get(json_array_get(selection, i), "types");
        json_array_clear(own);
        for (size_t k = 0; whole && k < json_array_size(types); k++) {
            json_t *type = json_array_get(types, k);
            const char *text = json_string_value(type);
            if (is_wanted(wanted, text) && !contains(own, type))
                whole = json_array_append(own, type) == 0 &&
                        json_object_set_new(
                            counts, text, json_integer(rp_member_number(counts, text, 0) + 1)) == 0;
        }
    }
    json_decref(own);
    if (!whole)
        json_decref(counts);
    return whole ? counts : NULL;
}

/* `type` is NAME/UNIT. */
static bool is_time(const char *type)
{
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(type, "/"), type);
    return rp_sample_type_named(name);
}

/* A type that only some profiles have would read as 0 in the others, so it is left out. */
static int choose_types(struct merge *merge, const json_t *filter, const json_t *selection,
                        json_t *shared, struct rp_error *error)
{
    size_t uploads = json_array_size(selection);
    json_t *counts = count_types(selection, json_object_get(filter, "type")), *count;
    struct rp_buffer others = {0};
    const char *type, *rare_time = NULL;
    json_object_foreach(counts, type, count)
    {
        if ((size_t)json_integer_value(count) < uploads && is_time(type))
            rare_time = type;
        if ((size_t)json_integer_value(count) == uploads)
            others.failed |= json_array_append_new(shared, json_string(type)) != 0;
        else if (others.size < 300)
            rp_buffer_printf(&others, "%s%.100s is in %" PRId64, others.size ? ", " : "", type,
                             (int64_t)json_integer_value(count));
    }
    int result = 0;
    if (!counts || others.failed)
        result = rp_fail(error, -ENOMEM, "out of memory");
    else if (rare_time && merge->request->is_for_page)
        result = rp_fail(error, -EXDEV,
                         "%.100s is in only %" PRId64
                         " of the %zu profiles, and one file would show it as 0 in the others",
                         rare_time, rp_member_number(counts, rare_time, 0), uploads);
    else if (json_array_size(shared) == 0)
        result = rp_fail(error, -EXDEV,
                         "the %zu profiles share no sample type, so pick one with type=NAME: %s",
                         uploads, others.size ? others.data : "they have none");
    else if (others.size > 0)
        rp_profile_add_comment(&merge->profile,
                               RP_COMMENT_NOTE
                               "Sample types that some of the %zu profiles lack are "
                               "left out: %s. Add type=NAME to merge just those.",
                               uploads, others.data);
    rp_buffer_free(&others);
    json_decref(counts);
    return result;
}

static bool has_same_period(const struct rp_profile *a, const struct rp_profile *b)
{
    return a->period == b->period &&
           strcmp(rp_profile_string(a, a->period_type.type),
                  rp_profile_string(b, b->period_type.type)) == 0 &&
           strcmp(rp_profile_string(a, a->period_type.unit),
                  rp_profile_string(b, b->period_type.unit)) == 0;
}

static size_t memory_of(const struct rp_profile *profile)
{
    const struct rp_intern_table *tables[] = {
        &profile->strings, &profile->functions,  &profile->mapping_keys, &profile->locations,
        &profile->stacks,  &profile->label_sets, &profile->comments,     &profile->sample_keys};
    size_t size = profile->samples.count *
                  (sizeof(struct rp_sample) + profile->types.count * sizeof(int64_t));
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        size += rp_intern_table_memory(tables[i]);
    return size;
}

static int add_profile(struct merge *merge, struct rp_profile *profile, const json_t *upload,
                       struct rp_error *error)
{
    profile->start_epoch_ns = rp_member_number(upload, "start_ns", 0);
    profile->duration_ns = rp_member_number(upload, "end_ns", 0) - profile->start_epoch_ns;
    struct rp_sample_losses losses;
    if (rp_total_coverage_add(&merge->coverage, profile) != 0 ||
        rp_sample_filter_apply(profile, &merge->sample_filter, &losses) != 0)
        return rp_fail(error, -ENOMEM, "out of memory");
    const json_t *selection = merge->request->page_selection;
    if (selection && rp_page_selection_apply(selection, rp_member_number(upload, "id", 0), profile,
                                             &losses, error) != 0)
        return -EINVAL;
    merge->without_views += losses.lacks_views;
    merge->without_times += losses.lacks_times;
    merge->cut_samples |= losses.cut_samples;
    merge->coverage.is_partial |= losses.is_partial;
    merge->periods_differ |= merge->merged++ > 0 && !has_same_period(&merge->profile, profile);
    if (rp_export_merge(&merge->profile, profile, &merge->options, error) != 0)
        return -EIO;
    if (memory_of(&merge->profile) > MAX_MEMORY)
        return rp_fail(error, -EFBIG, "the merged profile is past %zu MiB: narrow the filter",
                       MAX_MEMORY / RP_MIB);
    return 0;
}

static int add_upload(struct merge *merge, struct rp_database *database, const json_t *upload,
                      struct rp_error *error)
{
    struct rp_input saved = {0};
    struct rp_profile profile = {0};
    int result = rp_saved_request_load(&saved, database, rp_member_number(upload, "id", 0), error);
    if (result == 0)
        result = rp_profile_parse(&profile, saved.pprof.data, saved.pprof.size, error);
    rp_input_free(&saved);
    if (result == 0)
        result = rp_namer_apply(merge->namer, &profile, error);
    if (result == 0)
        result = add_profile(merge, &profile, upload, error);
    rp_profile_free(&profile);
    return result;
}

static void finish(struct merge *merge)
{
    struct rp_profile *profile = &merge->profile;
    rp_profile_add_comment(profile, RP_COMMENT_PARTIAL "selection");
    if (merge->without_views > 0)
        rp_profile_add_comment(profile,
                               RP_COMMENT_NOTE "%zu of the %zu profiles name the view, but their "
                                               "samples carry none, and are left out.",
                               merge->without_views, merge->merged);
    if (merge->without_times > 0)
        rp_profile_add_comment(profile,
                               RP_COMMENT_NOTE
                               "%zu of the %zu profiles lie partly outside the time "
                               "range. Their samples without a time are left out.",
                               merge->without_times, merge->merged);
    if (merge->cut_samples)
        rp_profile_add_comment(profile, RP_COMMENT_NOTE "Samples that cross an end of the time "
                                                        "range count in proportion.");
    if (merge->options.drop_timestamps)
        rp_profile_add_comment(profile,
                               RP_COMMENT_NOTE "Past %d samples, they lose their timestamps.",
                               MAX_TIMED_SAMPLES);
    if (merge->periods_differ)
        profile->period = 0;
    rp_total_coverage_apply(&merge->coverage, profile);
}

int rp_merge_uploads(struct rp_database *database, struct rp_namer *namer,
                     const struct rp_merge_request *request, struct rp_buffer *out,
                     struct rp_error *error)
{
    const json_t *selection = request->uploads,
                 *cuts = request->is_for_page ? NULL : request->filter;
    json_t *types = json_array();
    struct merge merge = {
        .request = request,
        .namer = namer,
        .sample_filter = {rp_member_text(cuts, "view"), rp_member_text(cuts, "session"),
                          rp_member_number(cuts, "from", 0),
                          rp_member_number(cuts, "until", INT64_MAX), types},
    };
    int64_t samples = 0;
    for (size_t i = 0; i < json_array_size(selection); i++)
        samples += rp_member_number(json_array_get(selection, i), "samples", 0);
    merge.options.drop_timestamps = samples > MAX_TIMED_SAMPLES;
    int result = choose_types(&merge, request->filter, selection, types, error);
    for (size_t i = 0; result == 0 && i < json_array_size(selection); i++) {
        result = add_upload(&merge, database, json_array_get(selection, i), error);
        /* Retention has just taken it, as it might have before the request. */
        if (result == -ENOENT && !request->is_for_page &&
            (merge.merged > 0 || i + 1 < json_array_size(selection)))
            result = 0;
    }
    if (result == 0) {
        finish(&merge);
        result = rp_profile_write(&merge.profile, out, error);
    }
    rp_profile_free(&merge.profile);
    rp_total_coverage_free(&merge.coverage);
    json_decref(types);
    return result;
}
