/* Which sample type to compare, which profiles have it, and which runs they belong to. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "exporter/comments.h"
#include "proto/sample_types.h"
#include "tools/diff/steps.h"
#include "tools/report/tally.h"

static const char *first_comment(const struct rp_profile *profile, const char *prefix)
{
    return rp_next_comment(profile, prefix, &(size_t){0});
}

bool rp_diff_is_whole_run(const struct rp_diff_input *input)
{
    const struct rp_profile *profile = &input->profile;
    bool has_start = !first_comment(profile, RP_COMMENT_TAG "profile_seq:") ||
                     first_comment(profile, RP_COMMENT_TAG "profile_seq:0");
    return has_start && !first_comment(profile, RP_COMMENT_PARTIAL) &&
           (!input->is_upload || first_comment(profile, RP_COMMENT_ONLY_WINDOW));
}

static void take_type(struct rp_diff *diff, const char *name)
{
    const struct rp_sample_type *known = rp_sample_type_named(name);
    diff->type_name = known ? known->name : name;
    diff->title = known ? known->title : name;
    diff->unit = known ? known->unit : NULL;
    diff->is_time = known != NULL;
    diff->counts_samples = strcmp(name, "samples") == 0;
    diff->is_wall_time = known == &rp_sample_types[RP_SAMPLE_WALL];
}

/* Without a unit yet, any will do. */
static int find_type(const struct rp_diff *diff, const struct rp_profile *profile)
{
    const struct rp_sample_type *known = rp_sample_type_named(diff->type_name);
    int type = known ? rp_sample_type_index(profile, (int)(known - rp_sample_types))
                     : rp_profile_find_type(profile, diff->type_name);
    if (type < 0)
        return -1;
    const char *unit = rp_profile_string(profile, profile->types.items[type].unit);
    return (known ? rp_unit_ns(unit) > 0 : !diff->unit || strcmp(unit, diff->unit) == 0) ? type
                                                                                         : -1;
}

static bool side_has_type(struct rp_diff *diff, enum rp_side side)
{
    for (size_t i = 0; i < diff->sides[side].inputs.count; i++) {
        const struct rp_profile *profile = &diff->sides[side].inputs.items[i].profile;
        int type = find_type(diff, profile);
        if (type >= 0 && !diff->unit)
            diff->unit = rp_profile_string(profile, profile->types.items[type].unit);
        if (type >= 0)
            return true;
    }
    return false;
}

static bool try_type(struct rp_diff *diff, const char *name)
{
    take_type(diff, name);
    return side_has_type(diff, RP_OLD) && side_has_type(diff, RP_NEW);
}

static int choose_type(struct rp_diff *diff, struct rp_error *error)
{
    const char *name = diff->by;
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++) {
        if (!diff->by && try_type(diff, rp_sample_types[id].name))
            return 0;
        if (diff->by && strcmp(diff->by, rp_sample_types[id].word) == 0)
            name = rp_sample_types[id].name;
    }
    if (!name) {
        const struct rp_profile *first = &diff->sides[RP_OLD].inputs.items[0].profile;
        int type = rp_tally_default_type(first);
        name = type < 0 ? "samples" : rp_profile_string(first, first->types.items[type].type);
    }
    if (try_type(diff, name))
        return 0;
    const struct rp_sample_type *known = rp_sample_type_named(name);
    return rp_fail(error, -EINVAL, "the %s side has no %s%s%s",
                   side_has_type(diff, RP_OLD) ? "new" : "old", diff->title,
                   diff->by ? "" : " in the same unit, and the sides share no kind of time",
                   known && known->needs_cpu_time ? "; record it with rumprof run --cpu-time" : "");
}

/* The parts of a split window share its length, and an upload that was repeated counts once. */
static bool sort_inputs(struct rp_diff *diff, struct rp_diff_side *side)
{
    struct rp_intern_table runs = {0}, windows = {0}, contents = {0};
    bool has_memory = true;
    for (size_t i = 0; i < side->inputs.count && has_memory; i++) {
        struct rp_diff_input *input = &side->inputs.items[i];
        const struct rp_profile *profile = &input->profile;
        if ((input->type = find_type(diff, profile)) < 0)
            continue;
        const char *id = first_comment(profile, RP_COMMENT_TAG "runtime-id:");
        uint32_t run = id ? rp_intern_table_add(&runs, id, strlen(id) + 1)
                          : rp_intern_table_add(&runs, &i, sizeof i);
        int64_t key[] = {run, profile->start_epoch_ns, (int64_t)profile->samples.count,
                         rp_profile_sum(profile, input->type)};
        uint32_t window_count = rp_intern_table_count(&windows);
        uint32_t window = rp_intern_table_add(&windows, key, 2 * sizeof *key);
        uint32_t content = rp_intern_table_add(&contents, key, sizeof key);
        has_memory = run && window && content;
        if (content <= side->used_count) {
            input->type = -1;
            side->copy_count++;
            continue;
        }
        input->run = run - 1;
        if (window > window_count)
            input->seconds = (double)RP_MAX(profile->duration_ns, 0) / RP_SECOND;
        side->seconds += input->seconds;
        side->used_count++;
    }
    side->run_count = rp_intern_table_count(&runs);
    rp_intern_table_free(&runs);
    rp_intern_table_free(&windows);
    rp_intern_table_free(&contents);
    return has_memory;
}

int rp_diff_choose_inputs(struct rp_diff *diff, struct rp_error *error)
{
    int result = choose_type(diff, error);
    for (int side = 0; side < RP_SIDE_COUNT && result == 0; side++)
        result = sort_inputs(diff, &diff->sides[side]) ? 0 : -ENOMEM;
    return result;
}
