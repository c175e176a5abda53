#include "tools/inputs/merged.h"

#include <errno.h>
#include <stdlib.h>

#include "exporter/exporter.h"
#include "proto/sample_types.h"
#include "tools/inputs/list.h"

static void replace_aliases(struct rp_profile *profile)
{
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++) {
        int type = rp_sample_type_index(profile, id);
        if (type >= 0)
            profile->types.items[type].type =
                rp_profile_add_string(profile, rp_sample_types[id].name);
    }
}

struct walk {
    const struct rp_merged_inputs *inputs;
    rp_input_visitor *visit;
    void *context;
    rp_names paths;
    /* After a survey, the files as it read them: a pipe cannot be read again, and a spool changes.
     */
    rp_buffers files;
};

static int take_profile(const struct walk *walk, const char *path, const struct rp_input *input,
                        struct rp_profile *profile, struct rp_error *error)
{
    struct rp_error cause;
    int result = rp_profile_parse(profile, input->pprof.data, input->pprof.size, &cause);
    return result != 0 ? rp_fail(error, result, "%s: %s", path, cause.message)
                       : rp_namer_apply(walk->inputs->namer, profile, error);
}

static int survey_file(struct walk *walk, const char *path, struct rp_error *error)
{
    struct rp_input input = {0};
    struct rp_profile profile = {0};
    int result = rp_input_read(&input, path, error);
    if (result == 0)
        result = take_profile(walk, path, &input, &profile, error);
    if (result == 0)
        result = rp_input_filter_survey(walk->inputs->filter, &input, &profile, error);
    struct rp_buffer copy = {0};
    struct rp_bytes kept = input.kind == RP_INPUT_IMPORTED
                               ? input.pprof
                               : (struct rp_bytes){input.file.data, input.file.size};
    if (result == 0)
        rp_buffer_append(&copy, kept.data, kept.size);
    if (result == 0 && (copy.failed || !rp_array_push(&walk->files, copy))) {
        rp_buffer_free(&copy);
        result = rp_fail(error, -ENOMEM, "out of memory while reading %s", path);
    }
    rp_profile_free(&profile);
    rp_input_free(&input);
    return result;
}

static int visit_file(const struct walk *walk, size_t index, struct rp_error *error)
{
    const char *path = walk->paths.items[index];
    const struct rp_buffer *file = walk->files.count ? &walk->files.items[index] : NULL;
    struct rp_input input = {0};
    struct rp_profile profile = {0};
    struct rp_error cause;
    int result =
        file ? rp_input_parse(&input, (struct rp_bytes){file->data, file->size}, path, error)
             : rp_input_read(&input, path, error);
    if (result == 0)
        result = take_profile(walk, path, &input, &profile, error);
    if (result == 0 &&
        (result = rp_input_filter_apply(walk->inputs->filter, &input, &profile, &cause)) < 0)
        rp_error_set(error, "%s: %s", path, cause.message);
    if (result > 0)
        result = walk->visit(walk->context, path, &input, &profile, error);
    rp_profile_free(&profile);
    rp_input_free(&input);
    return RP_MIN(result, 0);
}

static int take_walk(struct walk *walk, const struct rp_logger *logger, struct rp_error *error)
{
    const struct rp_merged_inputs *inputs = walk->inputs;
    int result = rp_inputs_list(inputs->operands, inputs->count, &walk->paths, logger, error);
    bool needs_survey = walk->paths.count > 1 && rp_input_filter_needs_survey(inputs->filter);
    for (size_t i = 0; result == 0 && needs_survey && i < walk->paths.count; i++)
        result = survey_file(walk, walk->paths.items[i], error);
    for (size_t i = 0; result == 0 && i < walk->paths.count; i++)
        result = visit_file(walk, i, error);
    rp_names_free(&walk->paths);
    rp_buffers_free(&walk->files);
    return result;
}

int rp_inputs_each(const struct rp_merged_inputs *inputs, rp_input_visitor *visit, void *context,
                   const struct rp_logger *logger, struct rp_error *error)
{
    return take_walk(&(struct walk){inputs, visit, .context = context}, logger, error);
}

struct sum {
    struct walk walk;
    struct rp_profile *merged;
    size_t count, counts_by_type[RP_PROFILE_MAX_TYPES]; /* of files */
};

static int add_profile(void *context, const char *path, const struct rp_input *input,
                       struct rp_profile *profile, struct rp_error *error)
{
    (void)input;
    struct sum *sum = context;
    struct rp_profile *merged = sum->merged;
    if (sum->walk.paths.count == 1) {
        *merged = *profile;
        *profile = (struct rp_profile){0};
        return 0;
    }
    struct rp_error cause;
    struct rp_merge_options options = {.drop_timestamps = !sum->walk.inputs->keeps_timestamps};
    replace_aliases(profile);
    int result = rp_export_merge(merged, profile, &options, &cause);
    if (result != 0)
        return rp_fail(error, result, "cannot add %s to the others: %s", path, cause.message);
    sum->count++;
    for (size_t i = 0; i < merged->types.count; i++)
        sum->counts_by_type[i] +=
            rp_profile_find_type(profile, rp_profile_string(merged, merged->types.items[i].type)) >=
            0;
    return 0;
}

int rp_inputs_merge(const struct rp_merged_inputs *inputs, struct rp_profile *merged,
                    const struct rp_logger *logger, struct rp_error *error)
{
    struct sum sum = {{inputs, add_profile, .context = &sum}, .merged = merged};
    int result = take_walk(&sum.walk, logger, error);
    for (size_t i = 0; result == 0 && i < merged->types.count; i++)
        if (sum.counts_by_type[i] < sum.count)
            rp_log(logger, RP_LOG_WARNING, "%s is in only %zu of the %zu profiles",
                   rp_profile_string(merged, merged->types.items[i].type), sum.counts_by_type[i],
                   sum.count);
    return result;
}
