/* --focus and --ignore, which look at the same parts of a frame as pprof's do. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/inputs/filter_steps.h"

enum { FOCUSED = 1, IGNORED = 2, USED = 4 };

struct judge {
    struct rp_input_filter *filter;
    const struct rp_profile *profile;
    const struct rp_functions *functions;
    const struct rp_frames *frames;
    uint8_t *stacks, *locations; /* the flags above, by id */
};

static bool is_of_stacks(const struct rp_criterion *criterion)
{
    return criterion->kind == RP_FILTER_FOCUS || criterion->kind == RP_FILTER_IGNORE;
}

/* All that a label adds to a name stands in parentheses. */
static bool may_be_label(const struct rp_criterion *criterion)
{
    return is_of_stacks(criterion) && strchr(criterion->text, '(');
}

bool rp_input_filter_needs_labels(const struct rp_input_filter *filter)
{
    for (size_t i = 0; i < filter->criteria.count; i++)
        if (may_be_label(&filter->criteria.items[i]))
            return true;
    return false;
}

static bool matches(const struct judge *judge, const struct rp_criterion *criterion, uint32_t id)
{
    const struct rp_profile *profile = judge->profile;
    struct rp_location location = rp_profile_location(profile, id);
    uint32_t module = location.mapping ? profile->mappings.items[location.mapping - 1].filename : 0;
    bool is_found = strstr(rp_profile_string(profile, module), criterion->text);
    for (size_t i = 0; !is_found && i < rp_location_frame_count(location); i++) {
        struct rp_named_frame frame;
        rp_location_name_frame(profile, location, i, &frame);
        is_found = strstr(frame.name, criterion->text) || strstr(frame.file, criterion->text);
        if (!is_found && may_be_label(criterion)) {
            uint32_t sighting = judge->frames->sightings[judge->frames->ends[id - 1] + i];
            is_found = strstr(rp_function_label(judge->functions, sighting), criterion->text);
        }
    }
    return is_found;
}

/* The location 0 stands for the frames of a sample that has none. */
static uint8_t judge_location(const struct judge *judge, uint32_t id)
{
    uint8_t flags = 0;
    for (size_t i = 0; i < judge->filter->criteria.count; i++) {
        struct rp_criterion *criterion = &judge->filter->criteria.items[i];
        if (is_of_stacks(criterion) && (id ? matches(judge, criterion, id)
                                           : strcmp(criterion->text, RP_FRAME_NO_STACK) == 0)) {
            criterion->has_matched = true;
            flags |= criterion->kind == RP_FILTER_FOCUS ? FOCUSED : IGNORED;
        }
    }
    return flags;
}

/* A stack's callers always have a lower id. */
static void judge_stacks(const struct judge *judge, bool *dropped)
{
    const struct rp_profile *profile = judge->profile;
    uint32_t count = rp_intern_table_count(&profile->stacks);
    for (size_t i = 0; i < profile->samples.count; i++)
        judge->stacks[profile->samples.items[i].stack] = USED;
    uint8_t of_none = judge->stacks[0] ? judge_location(judge, 0) : 0;
    for (uint32_t id = count; id > 0; id--) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        judge->stacks[stack.callers] |= judge->stacks[id];
        judge->locations[stack.location] |= judge->stacks[id];
    }
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->locations); id++)
        if (judge->locations[id])
            judge->locations[id] |= judge_location(judge, id);
    uint8_t wanted = rp_input_filter_has(judge->filter, RP_FILTER_FOCUS) ? FOCUSED : 0;
    dropped[0] = of_none != wanted;
    for (uint32_t id = 1; id <= count; id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        judge->stacks[id] = judge->stacks[stack.callers] | judge->locations[stack.location];
        dropped[id] = (judge->stacks[id] & ~USED) != wanted;
    }
}

static bool offer_functions(const struct judge *judge)
{
    const struct rp_profile *profile = judge->profile;
    uint32_t count = rp_intern_table_count(&profile->locations);
    double *weights = calloc(count + 1, sizeof *weights);
    int type = rp_tally_default_type(profile);
    for (size_t i = 0; weights && i < profile->samples.count; i++)
        if (profile->samples.items[i].stack)
            weights[rp_profile_stack(profile, profile->samples.items[i].stack).location] +=
                fabs((double)rp_profile_values(profile, i)[type]);
    for (uint32_t id = 1; weights && id <= count; id++) {
        struct rp_location location = rp_profile_location(profile, id);
        for (size_t i = 0; judge->locations[id] && i < rp_location_frame_count(location); i++) {
            struct rp_named_frame frame;
            rp_location_name_frame(profile, location, i, &frame);
            rp_choices_add(&judge->filter->functions, frame.name, i ? 0 : weights[id]);
        }
    }
    bool is_whole = weights && !judge->filter->functions.failed;
    free(weights);
    return is_whole;
}

bool rp_input_filter_judge_stacks(struct rp_input_filter *filter, const struct rp_profile *profile,
                                  const struct rp_functions *functions,
                                  const struct rp_frames *frames, bool *dropped)
{
    struct judge judge = {filter,
                          profile,
                          functions,
                          frames,
                          calloc(rp_intern_table_count(&profile->stacks) + 1, 1),
                          calloc(rp_intern_table_count(&profile->locations) + 1, 1)};
    bool is_whole = judge.stacks && judge.locations, has_misses = false;
    if (is_whole)
        judge_stacks(&judge, dropped);
    for (size_t i = 0; i < filter->criteria.count; i++)
        has_misses |=
            is_of_stacks(&filter->criteria.items[i]) && !filter->criteria.items[i].has_matched;
    is_whole = is_whole && (!has_misses || offer_functions(&judge));
    free(judge.stacks);
    free(judge.locations);
    return is_whole;
}
