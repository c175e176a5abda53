/* Whether a comparison fails --fail-above. */
#include "tools/diff/diff.h"
#include "tools/diff/steps.h"

static bool has_grown(const struct rp_change *change, double percent)
{
    double size = rp_change_size(change);
    return size > change->margin && size > fabs(change->values[RP_OLD]) * percent / 100;
}

/* Wall time is a sum over threads, so a larger pool adds to it though no run takes longer. */
static bool is_idle_growth(const struct rp_diff *diff, double percent)
{
    struct rp_change length = {0}, busy = {0};
    for (int id = 0; id < RP_SIDE_COUNT; id++) {
        length.values[id] = diff->sides[id].seconds / diff->sides[id].divisor;
        busy.values[id] = diff->whole.values[id] - diff->sides[id].idle_time;
    }
    return diff->basis == RP_PER_RUN && length.values[RP_OLD] > 0 && length.values[RP_NEW] > 0 &&
           !has_grown(&length, percent) && !has_grown(&busy, percent);
}

/* A thread that got faster is idle longer, so idle time fails only along with the whole. */
static bool fails(const struct rp_diff *diff, const struct rp_verdict *verdict, uint32_t function,
                  enum rp_scope scope)
{
    const struct rp_change *change = &diff->by_function[function].scopes[scope];
    return has_grown(change, verdict->percent) && rp_diff_matters(diff, change) &&
           !diff->by_function[function].is_marker &&
           (!rp_diff_is_idle(diff, function, scope) || verdict->has_whole_grown);
}

struct rp_verdict rp_diff_gate(const struct rp_diff *diff, double percent)
{
    struct rp_verdict verdict = {.percent = percent};
    if (has_grown(&diff->whole, percent)) {
        verdict.is_idle_growth = is_idle_growth(diff, percent);
        verdict.has_whole_grown = !verdict.is_idle_growth;
    }
    for (size_t i = 0; i < diff->lines.count && !verdict.function; i++) {
        const struct rp_diff_line *line = &diff->lines.items[i];
        if (fails(diff, &verdict, line->function, line->scope)) {
            verdict.function = line->function;
            verdict.scope = line->scope;
        }
    }
    /* A caller may have grown by that much although each of its listed callees stayed below. */
    bool has_line = verdict.function != 0;
    for (uint32_t id = 1; id <= diff->functions.sightings.count && !has_line; id++) {
        if (fails(diff, &verdict, id, RP_SCOPE_TOTAL) &&
            (!verdict.function ||
             rp_diff_total_size(diff, id) < rp_diff_total_size(diff, verdict.function))) {
            verdict.function = id;
            verdict.scope = RP_SCOPE_TOTAL;
        }
    }
    double most = rp_change_size(&diff->whole) + diff->whole.margin;
    double old = fabs(diff->whole.values[RP_OLD]);
    verdict.outcome = verdict.has_whole_grown || verdict.function ? RP_GATE_FAILED
                      : verdict.is_idle_growth                    ? RP_GATE_PASSED
                      : old == 0 || most > old * percent / 100    ? RP_GATE_UNDECIDED
                                                                  : RP_GATE_PASSED;
    return verdict;
}
