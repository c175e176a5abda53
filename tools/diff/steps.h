/* The steps of rp_diff_compare, in their order. Those that return bool fail without memory. */
#ifndef RP_TOOLS_DIFF_STEPS_H
#define RP_TOOLS_DIFF_STEPS_H

#include <math.h>

#include "tools/diff/model.h"
#include "tools/why/model.h"

/* With fewer trials than this, their spread says too little. */
#define RP_LEAST_TRIALS 3
/* A function matters once its change is this share of the old whole. */
#define RP_SHARE_THAT_MATTERS 0.01

static inline bool rp_diff_matters(const struct rp_diff *diff, const struct rp_change *change)
{
    return fabs(rp_change_size(change)) >= RP_SHARE_THAT_MATTERS * fabs(diff->whole.values[RP_OLD]);
}

/* Whether most of the function's change is idle time. */
static inline bool rp_diff_is_idle(const struct rp_diff *diff, uint32_t function,
                                   enum rp_scope scope)
{
    const struct rp_diff_function *own = &diff->by_function[function];
    return own->idle_changes[scope] / rp_change_size(&own->scopes[scope]) > 0.5;
}

static inline double rp_diff_total_size(const struct rp_diff *diff, uint32_t function)
{
    const double *values = diff->by_function[function].scopes[RP_SCOPE_TOTAL].values;
    return fabs(values[RP_OLD]) + fabs(values[RP_NEW]);
}

/* A sample's value, or the part of it within one operation. */
struct rp_piece {
    uint32_t trial, node;
    double value, interval; /* the interval is negative when it is unknown */
    float doubt;
    bool is_idle;
};

/* One side's pieces, in trials: the runs, profiles or operations whose spread shows its noise. */
struct rp_trials {
    RP_ARRAY(struct rp_piece) pieces;
    RP_ARRAY(double) divisors; /* by trial */
    double least_interval;
};

/* inputs.c: sets the type, and each input's run and length. */
int rp_diff_choose_inputs(struct rp_diff *diff, struct rp_error *error);
bool rp_diff_is_whole_run(const struct rp_diff_input *input);

/* basis.c: `whys` are the analyses of the sides, which are empty for other types than time. */
int rp_diff_choose_basis(struct rp_diff *diff, const struct rp_why *whys, struct rp_error *error);
/* The input that holds the end of an operation that counts, or NULL. */
const struct rp_diff_input *rp_diff_operation_input(const struct rp_diff_side *side,
                                                    const struct rp_why *why,
                                                    const struct rp_why_event *event,
                                                    const char *name);

/* pieces.c: also builds the nodes, which `keys` finds by parent and function. */
bool rp_diff_cut_pieces(struct rp_diff *diff, enum rp_side side, const struct rp_why *why,
                        struct rp_intern_table *keys, struct rp_trials *trials);

/* sums.c: fills in every rp_change. */
bool rp_diff_add_up(struct rp_diff *diff, struct rp_trials *trials);

/* lines.c */
bool rp_diff_choose_lines(struct rp_diff *diff);

#endif
