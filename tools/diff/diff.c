#include "tools/diff/diff.h"

#include <errno.h>
#include <stdlib.h>

#include "tools/diff/steps.h"
#include "tools/why/why.h"

/* It finds idle time and operations, and places samples in time. */
static int analyse(struct rp_diff_side *side, struct rp_why *why)
{
    for (size_t i = 0; i < side->inputs.count; i++) {
        struct rp_diff_input *input = &side->inputs.items[i];
        size_t span_count = why->spans.count;
        if (input->type >= 0)
            rp_why_add(why, &input->profile, input->rum_events.data, input->rum_events.size);
        if (why->spans.count > span_count && !why->text.failed)
            input->process = rp_why_thread(why, why->spans.items[span_count].thread)->process;
    }
    return rp_why_finish(why);
}

static bool name_functions(struct rp_diff *diff)
{
    for (struct rp_diff_side *side = diff->sides; side < diff->sides + RP_SIDE_COUNT; side++) {
        for (size_t i = 0; i < side->inputs.count; i++) {
            struct rp_diff_input *input = &side->inputs.items[i];
            if (input->type >= 0 &&
                !rp_functions_add(&diff->functions, &input->profile, &input->frames))
                return false;
        }
    }
    return rp_functions_settle(&diff->functions);
}

int rp_diff_compare(struct rp_diff *diff, struct rp_error *error)
{
    struct rp_why whys[RP_SIDE_COUNT] = {0};
    struct rp_trials trials[RP_SIDE_COUNT] = {0};
    struct rp_intern_table node_keys = {0};
    int result = rp_diff_choose_inputs(diff, error);
    for (int side = 0; side < RP_SIDE_COUNT && result == 0 && diff->is_time; side++)
        result = analyse(&diff->sides[side], &whys[side]);
    if (result == 0)
        result = rp_diff_choose_basis(diff, whys, error);
    if (result == 0 &&
        !(name_functions(diff) && rp_array_push(&diff->nodes, (struct rp_diff_node){0})))
        result = -ENOMEM;
    for (int side = 0; side < RP_SIDE_COUNT; side++) {
        if (result == 0 && !rp_diff_cut_pieces(diff, side, &whys[side], &node_keys, &trials[side]))
            result = -ENOMEM;
        rp_why_free(&whys[side]);
    }
    if (result == 0 && !(rp_diff_add_up(diff, trials) && rp_diff_choose_lines(diff)))
        result = -ENOMEM;
    for (int side = 0; side < RP_SIDE_COUNT; side++) {
        free(trials[side].pieces.items);
        free(trials[side].divisors.items);
    }
    rp_intern_table_free(&node_keys);
    return result == -ENOMEM ? rp_fail(error, result, "out of memory while comparing") : result;
}

void rp_diff_free(struct rp_diff *diff)
{
    for (struct rp_diff_side *side = diff->sides; side < diff->sides + RP_SIDE_COUNT; side++) {
        for (size_t i = 0; i < side->inputs.count; i++) {
            struct rp_diff_input *input = &side->inputs.items[i];
            rp_profile_free(&input->profile);
            rp_buffer_free(&input->rum_events);
            rp_frames_free(&input->frames);
        }
        free(side->inputs.items);
    }
    rp_functions_free(&diff->functions);
    free(diff->by_function);
    free(diff->nodes.items);
    free(diff->lines.items);
    free(diff->chosen_operation);
}
