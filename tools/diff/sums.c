/* Adds the pieces up by function, trial by trial, and gives each change its margin. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/comments.h"
#include "tools/diff/chance.h"
#include "tools/diff/steps.h"

/* Risks below this would only stretch the approximation of a quantile. */
#define LEAST_SHARE 1e-6

struct row {
    struct rp_sums sums[RP_SIDE_COUNT];
    double in_trial;
    size_t last_walk; /* so that recursion counts once */
    bool is_touched;
};

struct adder {
    struct rp_diff *diff;
    struct row *rows;          /* by function and scope */
    struct rp_sums *node_sums; /* in the current trial */
    uint32_t *touched_nodes, *touched_rows;
    size_t node_count, row_count, walk;
    struct rp_exposure exposures[RP_SIDE_COUNT];
};

static void add_sums(struct rp_sums *into, const struct rp_sums *more)
{
    into->value += more->value;
    into->idle += more->idle;
    into->size += more->size;
    into->variance += more->variance;
    into->measured += more->measured;
    into->doubt += more->doubt;
}

static void add_trial_value(struct rp_sums *sums, double value, double divisor)
{
    sums->squares += value * value;
    sums->products += value * divisor;
}

static void add_trial_divisor(struct rp_exposure *exposure, double divisor)
{
    exposure->trial_count += divisor > 0;
    exposure->divisor += divisor;
    exposure->divisor_squares += divisor * divisor;
}

/* Measured time varies from run to run as well, so it counts as if it were sampled. */
static void add_piece(struct adder *adder, enum rp_side side, const struct rp_piece *piece)
{
    struct rp_exposure *exposure = &adder->exposures[side];
    double size = fabs(piece->value);
    double interval = piece->interval > 0 ? piece->interval : exposure->least_interval;
    exposure->lacks_intervals |= piece->interval < 0 || interval == 0;
    if (adder->node_sums[piece->node].size == 0)
        adder->touched_nodes[adder->node_count++] = piece->node;
    add_sums(&adder->node_sums[piece->node],
             &(struct rp_sums){piece->value, piece->is_idle ? piece->value : 0, size,
                               size * interval,
                               .measured = piece->interval > 0 ? 0 : size * interval,
                               .doubt = size * piece->doubt});
    struct rp_diff_node *node = &adder->diff->nodes.items[piece->node];
    double divided = piece->value / adder->diff->sides[side].divisor;
    node->values[side] += divided;
    node->idle_values[side] += piece->is_idle ? divided : 0;
}

static void add_to_row(struct adder *adder, enum rp_side side, uint32_t node, enum rp_scope scope,
                       const struct rp_sums *sums)
{
    uint32_t index = adder->diff->nodes.items[node].function * RP_SCOPE_COUNT + scope;
    struct row *row = &adder->rows[index];
    if (row->last_walk == adder->walk)
        return;
    if (!row->is_touched)
        adder->touched_rows[adder->row_count++] = index;
    row->is_touched = true;
    row->last_walk = adder->walk;
    row->in_trial += sums->value;
    add_sums(&row->sums[side], sums);
}

static void end_trial(struct adder *adder, enum rp_side side, double divisor)
{
    const struct rp_diff_node *nodes = adder->diff->nodes.items;
    struct rp_exposure *exposure = &adder->exposures[side];
    double whole = 0;
    for (size_t i = 0; i < adder->node_count; i++) {
        uint32_t leaf = adder->touched_nodes[i];
        struct rp_sums sums = adder->node_sums[leaf];
        adder->node_sums[leaf] = (struct rp_sums){0};
        adder->walk++;
        add_to_row(adder, side, leaf, RP_SCOPE_SELF, &sums);
        add_to_row(adder, side, nodes[leaf].owner, RP_SCOPE_OWN, &sums);
        for (uint32_t node = leaf; node; node = nodes[node].parent)
            add_to_row(adder, side, node, RP_SCOPE_TOTAL, &sums);
        add_sums(&exposure->whole, &sums);
        whole += sums.value;
    }
    for (size_t i = 0; i < adder->row_count; i++) {
        struct row *row = &adder->rows[adder->touched_rows[i]];
        add_trial_value(&row->sums[side], row->in_trial, divisor);
        row->in_trial = 0;
        row->is_touched = false;
    }
    add_trial_value(&exposure->whole, whole, divisor);
    add_trial_divisor(exposure, divisor);
    adder->node_count = adder->row_count = 0;
}

static int compare_trials(const void *left, const void *right)
{
    const struct rp_piece *a = left, *b = right;
    return (a->trial > b->trial) - (a->trial < b->trial);
}

static void add_side(struct adder *adder, enum rp_side side, struct rp_trials *trials)
{
    const struct rp_piece *pieces = trials->pieces.items;
    size_t count = trials->pieces.count, next = 1;
    while (next < count && pieces[next - 1].trial <= pieces[next].trial)
        next++;
    if (next < count)
        qsort(trials->pieces.items, count, sizeof *pieces, compare_trials);
    adder->exposures[side].least_interval = trials->least_interval;
    next = 0;
    for (size_t trial = 0; trial < trials->divisors.count; trial++) {
        for (; next < count && pieces[next].trial == trial; next++)
            add_piece(adder, side, &pieces[next]);
        end_trial(adder, side, trials->divisors.items[trial]);
    }
    const struct rp_exposure *exposure = &adder->exposures[side];
    adder->diff->sides[side].trial_count = exposure->trial_count;
    adder->diff->sides[side].idle_time = exposure->whole.idle / exposure->divisor;
    if (exposure->whole.size > 0 && !exposure->lacks_intervals)
        adder->diff->sides[side].stackless_share =
            exposure->whole.measured / exposure->least_interval / exposure->whole.size;
}

static struct rp_change change_of(const struct rp_sums *sums, const struct rp_exposure *sides,
                                  double risk)
{
    return (struct rp_change){
        {sums[RP_OLD].value / sides[RP_OLD].divisor, sums[RP_NEW].value / sides[RP_NEW].divisor},
        rp_chance_margin(sums, sides, risk)};
}

static double divided_size(const struct rp_sums *sums, const struct rp_exposure *sides)
{
    return sums[RP_OLD].size / sides[RP_OLD].divisor + sums[RP_NEW].size / sides[RP_NEW].divisor;
}

/* The functions share one risk by their sizes, so that thousands raise no more alarms than ten. */
static void settle_scope(struct adder *adder, enum rp_scope scope)
{
    struct rp_diff *diff = adder->diff;
    double all = 0, risk = scope == RP_SCOPE_TOTAL ? RP_RISK_OF_TOTALS : RP_RISK_OF_FUNCTIONS;
    for (size_t id = 1; id <= diff->functions.sightings.count; id++)
        all += divided_size(adder->rows[id * RP_SCOPE_COUNT + scope].sums, adder->exposures);
    for (size_t id = 1; all > 0 && id <= diff->functions.sightings.count; id++) {
        const struct rp_sums *sums = adder->rows[id * RP_SCOPE_COUNT + scope].sums;
        double share = RP_MAX(divided_size(sums, adder->exposures) / all, LEAST_SHARE);
        diff->by_function[id].scopes[scope] = change_of(sums, adder->exposures, risk * share);
        diff->by_function[id].idle_changes[scope] =
            sums[RP_NEW].idle / adder->exposures[RP_NEW].divisor -
            sums[RP_OLD].idle / adder->exposures[RP_OLD].divisor;
        if (scope == RP_SCOPE_TOTAL)
            diff->by_function[id].is_marker =
                sums[RP_NEW].measured > 0 && sums[RP_NEW].measured >= sums[RP_NEW].variance;
    }
}

/* Its trials are runs, or else profiles, whatever the basis. */
static bool measure_cost(const struct rp_diff_side *side, struct rp_exposure *exposure)
{
    struct trial {
        double cost_ns, seconds;
    } *trials = calloc(side->inputs.count + 1, sizeof *trials);
    for (size_t i = 0; trials && i < side->inputs.count; i++) {
        const struct rp_diff_input *input = &side->inputs.items[i];
        struct rp_export_totals totals = rp_export_totals(&input->profile);
        if (input->type < 0 || totals.windows == 0)
            continue;
        struct trial *trial = &trials[side->run_count >= RP_LEAST_TRIALS ? input->run : i];
        trial->cost_ns += (double)totals.profiler_cpu_ns + (double)totals.observer_cpu_ns;
        trial->seconds += input->seconds;
    }
    for (size_t i = 0; trials && i < side->inputs.count; i++) {
        exposure->whole.value += trials[i].cost_ns;
        add_trial_value(&exposure->whole, trials[i].cost_ns, trials[i].seconds);
        add_trial_divisor(exposure, trials[i].seconds);
    }
    exposure->whole.size = fabs(exposure->whole.value);
    exposure->lacks_intervals = true;
    free(trials);
    return trials != NULL;
}

static struct rp_change change_of_whole(const struct rp_exposure *sides)
{
    struct rp_sums sums[] = {sides[RP_OLD].whole, sides[RP_NEW].whole};
    return change_of(sums, sides, RP_RISK_OF_WHOLE);
}

bool rp_diff_add_up(struct rp_diff *diff, struct rp_trials *trials)
{
    size_t function_count = diff->functions.sightings.count + 1;
    struct adder adder = {diff, calloc(function_count * RP_SCOPE_COUNT, sizeof *adder.rows),
                          calloc(diff->nodes.count, sizeof *adder.node_sums),
                          calloc(diff->nodes.count, sizeof *adder.touched_nodes),
                          .touched_rows =
                              calloc(function_count * RP_SCOPE_COUNT, sizeof *adder.touched_rows)};
    struct rp_exposure costs[RP_SIDE_COUNT] = {0};
    diff->by_function = calloc(function_count, sizeof *diff->by_function);
    bool has_memory = adder.rows && adder.node_sums && adder.touched_nodes && adder.touched_rows &&
                      diff->by_function && measure_cost(&diff->sides[RP_OLD], &costs[RP_OLD]) &&
                      measure_cost(&diff->sides[RP_NEW], &costs[RP_NEW]);
    if (has_memory) {
        for (int side = 0; side < RP_SIDE_COUNT; side++)
            add_side(&adder, side, &trials[side]);
        for (int scope = 0; scope < RP_SCOPE_COUNT; scope++)
            settle_scope(&adder, scope);
        diff->whole = change_of_whole(adder.exposures);
        if (costs[RP_OLD].divisor > 0 && costs[RP_NEW].divisor > 0)
            diff->cost = change_of_whole(costs);
    }
    free(adder.rows);
    free(adder.node_sums);
    free(adder.touched_nodes);
    free(adder.touched_rows);
    return has_memory;
}
