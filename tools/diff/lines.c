/* Which changes to list, each with its path. */
#include <math.h>
#include <stdlib.h>

#include "tools/diff/steps.h"

/* A path goes on into a callee, and a caller gets a line, for this much of the change. */
#define MOST 0.5

/* The changes under a node. */
struct branch {
    double own, total;
    uint32_t callees[2]; /* the callees of others' code that shrank most and grew most */
    bool is_explained;
};

/* Where a function shrank most and grew most, by scope. */
struct sites {
    uint32_t nodes[RP_SCOPE_COUNT][2];
};

static double node_change(const struct rp_diff_node *node)
{
    return node->values[RP_NEW] - node->values[RP_OLD];
}

static bool is_beyond_chance(const struct rp_change *change)
{
    return fabs(rp_change_size(change)) > change->margin;
}

static void keep_extremes(uint32_t *extremes, uint32_t node, const struct branch *branches,
                          enum rp_scope scope)
{
    for (int grew = 0; grew < 2; grew++) {
        const struct branch *best = &branches[extremes[grew]], *next = &branches[node];
        double more = scope == RP_SCOPE_OWN ? next->own - best->own : next->total - best->total;
        if (!extremes[grew] || (grew ? more > 0 : more < 0))
            extremes[grew] = node;
    }
}

static void survey(const struct rp_diff *diff, struct branch *branches, struct sites *sites)
{
    const struct rp_diff_node *nodes = diff->nodes.items;
    for (uint32_t id = (uint32_t)diff->nodes.count - 1; id > 0; id--) {
        const struct rp_diff_node *node = &nodes[id];
        branches[id].own += node_change(node);
        branches[id].total += node_change(node);
        branches[node->parent].total += branches[id].total;
        keep_extremes(sites[node->function].nodes[RP_SCOPE_TOTAL], id, branches, RP_SCOPE_TOTAL);
        if (node->owner == id) {
            keep_extremes(sites[node->function].nodes[RP_SCOPE_OWN], id, branches, RP_SCOPE_OWN);
        } else {
            branches[node->parent].own += branches[id].own;
            keep_extremes(branches[node->parent].callees, id, branches, RP_SCOPE_OWN);
        }
    }
}

static bool add_own_line(struct rp_diff *diff, uint32_t function, const struct branch *branches,
                         const struct sites *sites)
{
    double size = rp_change_size(&diff->by_function[function].scopes[RP_SCOPE_OWN]);
    uint32_t node = sites->nodes[RP_SCOPE_OWN][size > 0];
    double least = MOST * fabs(branches[node].own);
    /* The runtime's insides say no more than the call into it. */
    while (rp_sighting(&diff->functions, diff->nodes.items[node].function)->origin !=
           RP_ORIGIN_RUNTIME) {
        uint32_t callee = branches[node].callees[size > 0];
        if (!callee || branches[callee].own * copysign(1, size) < least)
            break;
        node = callee;
    }
    return rp_array_push(&diff->lines,
                         (struct rp_diff_line){function, RP_SCOPE_OWN, node,
                                               rp_diff_is_idle(diff, function, RP_SCOPE_OWN)});
}

/* The change under the function that no line explains yet. `is_under` is scratch, by node. */
static double find_unexplained(const struct rp_diff *diff, uint32_t function,
                               const struct branch *branches, bool *is_under, double *idle)
{
    double change = 0;
    *idle = 0;
    for (size_t id = 1; id < diff->nodes.count; id++) {
        const struct rp_diff_node *node = &diff->nodes.items[id];
        is_under[id] = is_under[node->parent] || node->function == function;
        if (is_under[id] && !branches[id].is_explained) {
            change += node_change(node);
            *idle += node->idle_values[RP_NEW] - node->idle_values[RP_OLD];
        }
    }
    return change;
}

/* Callees come first: they are smaller than tcallee callers, or else have a later node. */
static int compare_totals(const void *left, const void *right, void *diff)
{
    const struct rp_diff_line *a = left, *b = right;
    double more = rp_diff_total_size(diff, a->function) - rp_diff_total_size(diff, b->function);
    return more != 0 ? (more > 0 ? 1 : -1) : (a->node < b->node) - (a->node > b->node);
}

/* A change that is spread thinly over callees shows only in tcallee caller's total. */
static bool add_total_lines(struct rp_diff *diff, struct branch *branches,
                            const struct sites *sites)
{
    size_t first = diff->lines.count, kept = first;
    bool *is_under = calloc(diff->nodes.count, sizeof *is_under), has_memory = is_under;
    for (uint32_t id = 1; id <= diff->functions.sightings.count && has_memory; id++) {
        const struct rp_change *change = &diff->by_function[id].scopes[RP_SCOPE_TOTAL];
        uint32_t node = sites[id].nodes[RP_SCOPE_TOTAL][rp_change_size(change) > 0];
        if (is_beyond_chance(change) && rp_diff_matters(diff, change))
            has_memory = rp_array_push(
                &diff->lines, (struct rp_diff_line){id, RP_SCOPE_TOTAL, node, .is_idle = false});
    }
    if (diff->lines.count > first)
        qsort_r(diff->lines.items + first, diff->lines.count - first, sizeof *diff->lines.items,
                compare_totals, diff);
    for (size_t i = first; is_under && i < diff->lines.count; i++) {
        struct rp_diff_line line = diff->lines.items[i];
        double idle, change = find_unexplained(diff, line.function, branches, is_under, &idle);
        if (change / rp_change_size(rp_diff_line_change(diff, &line)) <= MOST)
            continue;
        for (size_t id = 1; id < diff->nodes.count; id++)
            branches[id].is_explained |= is_under[id];
        line.is_idle = idle / change > MOST;
        diff->lines.items[kept++] = line;
    }
    diff->lines.count = kept;
    free(is_under);
    return has_memory;
}

/* A pool's wait only keeps step with the run's length, while a sleep that was added outgrows it. */
static double rank_of(const struct rp_diff *diff, const struct rp_diff_line *line)
{
    const struct rp_change *change = rp_diff_line_change(diff, line);
    return fabs(rp_change_size(change)) /
           (line->is_idle ? fabs(change->values[RP_OLD]) + fabs(change->values[RP_NEW]) : 1);
}

static int compare_lines(const void *left, const void *right, void *diff)
{
    const struct rp_diff_line *a = left, *b = right;
    double a_size = rp_change_size(rp_diff_line_change(diff, a));
    double b_size = rp_change_size(rp_diff_line_change(diff, b));
    if ((a_size > 0) != (b_size > 0))
        return a_size > 0 ? -1 : 1;
    if (a->is_idle != b->is_idle)
        return a->is_idle ? 1 : -1;
    if (rank_of(diff, a) != rank_of(diff, b))
        return rank_of(diff, a) > rank_of(diff, b) ? -1 : 1;
    if (a_size != b_size)
        return fabs(a_size) > fabs(b_size) ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

/* Where chance is unknown, what matters is listed instead. */
static bool is_listed(const struct rp_diff *diff, uint32_t function)
{
    const struct rp_change *change = &diff->by_function[function].scopes[RP_SCOPE_OWN];
    return isinf(change->margin) ? rp_change_size(change) != 0 && rp_diff_matters(diff, change)
                                 : is_beyond_chance(change);
}

bool rp_diff_choose_lines(struct rp_diff *diff)
{
    struct branch *branches = calloc(diff->nodes.count, sizeof *branches);
    struct sites *sites = calloc(diff->functions.sightings.count + 1, sizeof *sites);
    bool has_memory = branches && sites;
    if (has_memory)
        survey(diff, branches, sites);
    for (uint32_t id = 1; has_memory && id <= diff->functions.sightings.count; id++)
        if (is_listed(diff, id))
            has_memory = add_own_line(diff, id, branches, &sites[id]);
    for (size_t id = 1; has_memory && id < diff->nodes.count; id++)
        branches[id].is_explained =
            is_listed(diff, diff->nodes.items[diff->nodes.items[id].owner].function);
    has_memory = has_memory && add_total_lines(diff, branches, sites);
    if (diff->lines.count > 0)
        qsort_r(diff->lines.items, diff->lines.count, sizeof *diff->lines.items, compare_lines,
                diff);
    free(branches);
    free(sites);
    return has_memory;
}
