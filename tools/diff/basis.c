/* What to divide by: runs, seconds, or the operations of one name. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/comments.h"
#include "tools/diff/steps.h"

/* An operation counts if its profiles hold this much of it. */
#define LEAST_COVER 0.9

const struct rp_diff_input *rp_diff_operation_input(const struct rp_diff_side *side,
                                                    const struct rp_why *why,
                                                    const struct rp_why_event *event,
                                                    const char *name)
{
    if (event->is_open || (event->kind != RP_WHY_OPERATION && event->kind != RP_WHY_LAUNCH) ||
        strcmp(rp_why_string(why, event->name), name) != 0)
        return NULL;
    const struct rp_diff_input *last = NULL;
    double covered_ns = 0;
    for (size_t i = 0; i < side->inputs.count; i++) {
        const struct rp_diff_input *input = &side->inputs.items[i];
        double start_ns = (double)rp_value_add(input->profile.start_epoch_ns, -event->start_ns);
        double overlap_ns = RP_MIN(start_ns + (double)input->profile.duration_ns,
                                   (double)(event->end_ns - event->start_ns)) -
                            RP_MAX(start_ns, 0);
        if (input->type < 0 || overlap_ns <= 0 ||
            (event->process && input->process != event->process))
            continue;
        covered_ns += input->seconds > 0 ? overlap_ns : 0;
        last = input;
    }
    return covered_ns >= LEAST_COVER * (double)(event->end_ns - event->start_ns) ? last : NULL;
}

struct operations {
    size_t count;
    double time_ns;
};

static struct operations count_operations(const struct rp_diff_side *side, const struct rp_why *why,
                                          const char *name)
{
    struct operations found = {0};
    for (size_t i = 0; i < why->events.count; i++) {
        const struct rp_why_event *event = &why->events.items[i];
        if (!rp_diff_operation_input(side, why, event, name))
            continue;
        found.count++;
        found.time_ns += (double)(event->end_ns - event->start_ns);
    }
    return found;
}

/* Of the names that both sides have, the one with the most time. NULL when there is none. */
static const char *usual_operation(const struct rp_diff *diff, const struct rp_why *whys)
{
    bool *is_tried = calloc(rp_intern_table_count(&whys->text.strings) + 1, sizeof *is_tried);
    const char *best = NULL;
    double most_ns = 0;
    for (size_t i = 0; is_tried && i < whys->events.count; i++) {
        uint32_t id = whys->events.items[i].name;
        if (is_tried[id])
            continue;
        is_tried[id] = true;
        const char *name = rp_why_string(whys, id);
        double old_ns = count_operations(&diff->sides[RP_OLD], &whys[RP_OLD], name).time_ns;
        double new_ns = count_operations(&diff->sides[RP_NEW], &whys[RP_NEW], name).time_ns;
        if (old_ns > 0 && new_ns > 0 && old_ns + new_ns > most_ns) {
            most_ns = old_ns + new_ns;
            best = name;
        }
    }
    free(is_tried);
    return best;
}

static bool is_of_operation(const struct rp_diff_input *input)
{
    return rp_next_comment(&input->profile, RP_COMMENT_TAG "operation:", &(size_t){0});
}

static bool has_length(const struct rp_diff_input *input)
{
    return input->profile.duration_ns > 0;
}

static bool are_all(const struct rp_diff *diff, bool (*test)(const struct rp_diff_input *))
{
    for (const struct rp_diff_side *side = diff->sides; side < diff->sides + RP_SIDE_COUNT; side++)
        for (size_t i = 0; i < side->inputs.count; i++)
            if (side->inputs.items[i].type >= 0 && !test(&side->inputs.items[i]))
                return false;
    return true;
}

static int divide_by_operations(struct rp_diff *diff, const struct rp_why *whys, const char *name,
                                struct rp_error *error)
{
    if (!name)
        return rp_fail(error, -EINVAL, "%s",
                       diff->is_time ? "the sides share no launch or operation that ended"
                                     : "only wall time and CPU time can be divided by operations");
    for (int id = 0; id < RP_SIDE_COUNT; id++) {
        struct rp_diff_side *side = &diff->sides[id];
        side->divisor = (double)count_operations(side, &whys[id], name).count;
        if (side->divisor == 0)
            return rp_fail(error, -EINVAL, "the %s side holds no whole operation named '%s'",
                           id == RP_OLD ? "old" : "new", name);
    }
    diff->operation = diff->chosen_operation = strdup(name);
    return diff->operation ? 0 : -ENOMEM;
}

int rp_diff_choose_basis(struct rp_diff *diff, const struct rp_why *whys, struct rp_error *error)
{
    const char *name = diff->operation;
    bool is_automatic = diff->basis == RP_PER_FITTING;
    if (!name &&
        (diff->basis == RP_PER_OPERATION || (is_automatic && are_all(diff, is_of_operation))))
        name = usual_operation(diff, whys);
    bool has_seconds = diff->sides[RP_OLD].seconds > 0 && diff->sides[RP_NEW].seconds > 0;
    if (is_automatic)
        diff->basis = name                                                  ? RP_PER_OPERATION
                      : !has_seconds || are_all(diff, rp_diff_is_whole_run) ? RP_PER_RUN
                                                                            : RP_PER_SECOND;
    if (diff->basis == RP_PER_OPERATION)
        return divide_by_operations(diff, whys, name, error);
    if (diff->basis == RP_PER_SECOND && !is_automatic &&
        !(has_seconds && are_all(diff, has_length)))
        return rp_fail(error, -EINVAL, "some profiles do not say how long they lasted");
    for (struct rp_diff_side *side = diff->sides; side < diff->sides + RP_SIDE_COUNT; side++)
        side->divisor = diff->basis == RP_PER_RUN ? (double)side->run_count : side->seconds;
    /* In each second, a thread that works more is idle less, so the sum would never change. */
    diff->omits_idle_time =
        diff->basis == RP_PER_SECOND && diff->is_wall_time && !diff->keeps_idle_time;
    return 0;
}
