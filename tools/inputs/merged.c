#include "tools/inputs/merged.h"

#include "exporter/exporter.h"
#include "proto/sample_types.h"
#include "tools/inputs/input.h"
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

static int read_file(const struct rp_merged_inputs *inputs, const char *path,
                     struct rp_profile *profile, struct rp_error *error)
{
    int result = rp_input_read_profile(profile, path, error);
    return result == 0 ? rp_namer_apply(inputs->namer, profile, error) : result;
}

/* `file_counts` counts the files that have each of the merged types. */
static int add_file(const struct rp_merged_inputs *inputs, struct rp_profile *merged,
                    const char *path, size_t *file_counts, struct rp_error *error)
{
    struct rp_profile profile = {0};
    struct rp_error cause;
    int result = read_file(inputs, path, &profile, error);
    if (result == 0) {
        replace_aliases(&profile);
        result = rp_export_merge(
            merged, &profile,
            &(struct rp_merge_options){.drop_timestamps = !inputs->keeps_timestamps}, &cause);
        if (result != 0)
            rp_error_set(error, "cannot add %s to the others: %s", path, cause.message);
    }
    for (size_t i = 0; i < merged->types.count; i++)
        file_counts[i] +=
            rp_profile_find_type(&profile,
                                 rp_profile_string(merged, merged->types.items[i].type)) >= 0;
    rp_profile_free(&profile);
    return result;
}

int rp_inputs_merge(const struct rp_merged_inputs *inputs, struct rp_profile *merged,
                    const struct rp_logger *logger, struct rp_error *error)
{
    rp_names paths = {0};
    size_t file_counts[RP_PROFILE_MAX_TYPES] = {0};
    int result = rp_inputs_list(inputs->operands, inputs->count, &paths, logger, error);
    for (size_t i = 0; result == 0 && i < paths.count; i++)
        result = paths.count == 1 ? read_file(inputs, paths.items[i], merged, error)
                                  : add_file(inputs, merged, paths.items[i], file_counts, error);
    for (size_t i = 0; result == 0 && paths.count > 1 && i < merged->types.count; i++)
        if (file_counts[i] < paths.count)
            rp_log(logger, RP_LOG_WARNING, "%s is in only %zu of the %zu profiles",
                   rp_profile_string(merged, merged->types.items[i].type), file_counts[i],
                   paths.count);
    rp_names_free(&paths);
    return result;
}
