/* Turns one side's samples into pieces, each with its node of the call tree and its trial. */
#include <math.h>
#include <stdlib.h>

#include "exporter/intervals.h"
#include "proto/sample_types.h"
#include "tools/diff/steps.h"
#include "tools/report/margin.h"

struct operation {
    int64_t start_ns, end_ns;
    int64_t latest_end_ns; /* of this one and those before it */
    uint32_t process, trial;
};

/* What the analysis of `why` adds to a sample. */
struct placement {
    int64_t start_ns; /* 0 when it is unknown */
    uint32_t process;
    bool is_idle;
};

struct cutter {
    struct rp_diff *diff;
    struct rp_diff_side *side;
    struct rp_intern_table *keys;
    struct rp_trials *trials;
    RP_ARRAY(struct operation) operations; /* by their start */
    struct placement *placements;          /* by sample, from the current input's first */
    bool failed;
};

static uint32_t add_node(struct cutter *cutter, uint32_t parent, uint32_t sighting)
{
    struct rp_diff *diff = cutter->diff;
    uint32_t key[] = {parent, rp_sighting(&diff->functions, sighting)->function};
    uint32_t id =
        rp_array_reserve(&diff->nodes, 1) ? rp_intern_table_add(cutter->keys, key, sizeof key) : 0;
    cutter->failed |= !id;
    if (id < diff->nodes.count)
        return id;
    const struct rp_diff_node *all = diff->nodes.items;
    uint32_t above = all[parent].owner;
    bool is_charged_above =
        rp_sighting(&diff->functions, key[1])->origin != RP_ORIGIN_OWN && above &&
        rp_sighting(&diff->functions, all[above].function)->origin == RP_ORIGIN_OWN;
    diff->nodes.items[diff->nodes.count++] =
        (struct rp_diff_node){parent, key[1], .owner = is_charged_above ? above : id};
    return id;
}

/* The node of each stack, or NULL. A stack's callers have a lower id. */
static uint32_t *add_stacks(struct cutter *cutter, const struct rp_diff_input *input)
{
    uint32_t count = rp_intern_table_count(&input->profile.stacks);
    uint32_t *nodes = calloc(count + 1, sizeof *nodes);
    for (uint32_t id = 1; nodes && id <= count; id++) {
        struct rp_stack stack = rp_profile_stack(&input->profile, id);
        const size_t *ends = input->frames.ends;
        nodes[id] = nodes[stack.callers];
        for (size_t i = ends[stack.location - 1]; i < ends[stack.location]; i++)
            nodes[id] = add_node(cutter, nodes[id], input->frames.sightings[i]);
    }
    if (nodes && input->frames.no_stack)
        nodes[0] = add_node(cutter, 0, input->frames.no_stack);
    return nodes;
}

/* A trial is a run where there are enough of those, and else the one unit of the basis. */
static uint32_t add_trial(struct cutter *cutter, const struct rp_diff_input *input, double divisor)
{
    struct rp_trials *trials = cutter->trials;
    bool is_run = cutter->diff->basis == RP_PER_RUN || cutter->side->run_count >= RP_LEAST_TRIALS;
    size_t trial = is_run ? input->run : trials->divisors.count;
    /* A later part of a split window has no length of its own. */
    if (!is_run && divisor == 0 && trial > 0)
        trial--;
    while (trial >= trials->divisors.count && !cutter->failed)
        cutter->failed |= !rp_array_push(&trials->divisors, 0);
    if (cutter->failed)
        return 0;
    trials->divisors.items[trial] =
        cutter->diff->basis == RP_PER_RUN ? 1 : trials->divisors.items[trial] + divisor;
    return (uint32_t)trial;
}

static int compare_starts(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void list_operations(struct cutter *cutter, const struct rp_why *why)
{
    for (size_t i = 0; i < why->events.count; i++) {
        const struct rp_why_event *event = &why->events.items[i];
        const struct rp_diff_input *input =
            rp_diff_operation_input(cutter->side, why, event, cutter->diff->operation);
        if (input)
            cutter->failed |=
                !rp_array_push(&cutter->operations,
                               (struct operation){event->start_ns, event->end_ns, event->end_ns,
                                                  event->process, add_trial(cutter, input, 1)});
    }
    struct operation *all = cutter->operations.items;
    if (!all)
        return;
    qsort(all, cutter->operations.count, sizeof *all, compare_starts);
    for (size_t i = 1; i < cutter->operations.count; i++)
        all[i].latest_end_ns = RP_MAX(all[i].end_ns, all[i - 1].latest_end_ns);
}

/* Each operation gets the part of the sample that lies within it, as when the viewer selects it. */
static void share_among_operations(struct cutter *cutter, struct rp_piece piece, uint32_t process,
                                   int64_t start_ns, int64_t end_ns)
{
    const struct operation *all = cutter->operations.items;
    size_t low = 0;
    for (size_t high = cutter->operations.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].latest_end_ns < start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < cutter->operations.count && all[i].start_ns <= end_ns; i++) {
        int64_t overlap_ns = RP_MIN(end_ns, all[i].end_ns) - RP_MAX(start_ns, all[i].start_ns);
        double share =
            start_ns < end_ns ? (double)overlap_ns / (double)(end_ns - start_ns) : overlap_ns == 0;
        if (share <= 0 || (all[i].process && process && all[i].process != process))
            continue;
        struct rp_piece part = piece;
        part.trial = all[i].trial;
        part.value *= share;
        cutter->failed |= !rp_array_push(&cutter->trials->pieces, part);
    }
}

static int64_t within_reason(double time_ns)
{
    return (int64_t)RP_MIN(RP_MAX(time_ns, 0), (double)RP_WHY_MAX_NS);
}

static void place_piece(struct cutter *cutter, const struct rp_diff_input *input, size_t index,
                        struct rp_piece piece)
{
    const struct rp_profile *profile = &input->profile;
    struct placement placement = cutter->placements[index];
    int64_t end_ns = RP_MIN(profile->samples.items[index].end_epoch_ns, RP_WHY_MAX_NS), start_ns;
    int wall = rp_sample_type_index(profile, RP_SAMPLE_WALL);
    if (end_ns <= 0) {
        start_ns = RP_MIN(RP_MAX(profile->start_epoch_ns, 0), RP_WHY_MAX_NS);
        end_ns = start_ns + within_reason((double)profile->duration_ns);
    } else if (placement.start_ns) {
        start_ns = placement.start_ns;
    } else {
        int type = wall >= 0 ? wall : input->type;
        int64_t unit_ns = rp_unit_ns(rp_profile_string(profile, profile->types.items[type].unit));
        start_ns = end_ns -
                   within_reason((double)rp_profile_values(profile, index)[type] * (double)unit_ns);
    }
    share_among_operations(cutter, piece, placement.process ? placement.process : input->process,
                           start_ns, end_ns);
}

static struct rp_sampling *read_samplings(struct cutter *cutter, const struct rp_diff_input *input,
                                          double scale)
{
    const struct rp_profile *profile = &input->profile;
    uint32_t count = rp_intern_table_count(&profile->label_sets);
    struct rp_sampling *samplings = calloc(count + 1, sizeof *samplings);
    int64_t default_ns = rp_default_interval_ns(profile);
    for (uint32_t id = 0; samplings && id <= count; id++) {
        samplings[id] = rp_sampling_of(profile, id, input->type, default_ns);
        double interval = samplings[id].interval *= scale, *least = &cutter->trials->least_interval;
        if (interval > 0 && (*least == 0 || interval < *least))
            *least = interval;
    }
    return samplings;
}

static void cut_input(struct cutter *cutter, const struct rp_diff_input *input)
{
    const struct rp_profile *profile = &input->profile;
    const struct rp_diff *diff = cutter->diff;
    const char *unit = rp_profile_string(profile, profile->types.items[input->type].unit);
    double scale = diff->is_time ? (double)rp_unit_ns(unit) : 1;
    uint32_t *nodes = add_stacks(cutter, input);
    struct rp_sampling *samplings = read_samplings(cutter, input, scale);
    uint32_t trial = diff->basis == RP_PER_OPERATION ? 0 : add_trial(cutter, input, input->seconds);
    cutter->failed |= !nodes || !samplings;
    for (size_t i = 0; nodes && samplings && i < profile->samples.count && !cutter->failed; i++) {
        struct rp_sample sample = profile->samples.items[i];
        struct rp_sampling sampling = samplings[sample.labels];
        struct rp_piece piece = {
            trial,
            nodes[sample.stack],
            scale * (double)rp_profile_values(profile, i)[input->type],
            sampling.interval,
            (float)sampling.doubt,
            .is_idle = diff->is_wall_time && cutter->placements[i].is_idle,
        };
        if (piece.value == 0 || (piece.is_idle && diff->omits_idle_time))
            continue;
        if (diff->basis == RP_PER_OPERATION)
            place_piece(cutter, input, i, piece);
        else
            cutter->failed |= !rp_array_push(&cutter->trials->pieces, piece);
    }
    free(nodes);
    free(samplings);
}

static struct placement *read_placements(const struct rp_why *why)
{
    struct placement *placements = calloc(why->sample_count + 1, sizeof *placements);
    for (size_t i = 0; placements && i < why->spans.count; i++) {
        const struct rp_why_span *span = &why->spans.items[i];
        const struct rp_why_thread *thread = rp_why_thread(why, span->thread);
        struct placement *placement = &placements[span->sample];
        placement->start_ns = span->is_placed ? span->start_ns : 0;
        placement->process = thread->id || thread->name ? thread->process : 0;
        placement->is_idle |= span->is_idle;
    }
    return placements;
}

bool rp_diff_cut_pieces(struct rp_diff *diff, enum rp_side side, const struct rp_why *why,
                        struct rp_intern_table *keys, struct rp_trials *trials)
{
    struct placement *placements = read_placements(why);
    struct cutter cutter = {diff,   &diff->sides[side],       keys,
                            trials, .placements = placements, .failed = !placements};
    if (diff->basis == RP_PER_OPERATION)
        list_operations(&cutter, why);
    for (size_t i = 0; placements && i < cutter.side->inputs.count && !cutter.failed; i++) {
        const struct rp_diff_input *input = &cutter.side->inputs.items[i];
        if (input->type < 0)
            continue;
        cut_input(&cutter, input);
        cutter.placements += why->sample_count ? input->profile.samples.count : 0;
    }
    free(placements);
    free(cutter.operations.items);
    return !cutter.failed;
}
