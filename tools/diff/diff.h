/*
 * The comparison of two sets of profiles: what became slower or faster, and whether chance explains
 * it. `rumprof diff` calls it on the main thread. docs/reference/diff.md gives the rules in words,
 * and the viewer's model/compare.js repeats them for its selections.
 */
#ifndef RP_TOOLS_DIFF_DIFF_H
#define RP_TOOLS_DIFF_DIFF_H

#include "tools/diff/model.h"

/* Answers the question. Returns 0, -ENOMEM, or -EINVAL when the sides cannot be compared so. */
int rp_diff_compare(struct rp_diff *diff, struct rp_error *error);
void rp_diff_free(struct rp_diff *diff);

enum rp_outcome { RP_GATE_PASSED, RP_GATE_UNDECIDED, RP_GATE_FAILED };

struct rp_verdict {
    enum rp_outcome outcome;
    double percent;
    bool has_whole_grown;
    bool is_idle_growth; /* the whole grew, but neither the runs' length nor their other time did */
    uint32_t function;   /* the one that is most to blame, or 0 */
    enum rp_scope scope;
};

/* Whether the whole or a function that matters grew by more than that, and beyond its margin. */
struct rp_verdict rp_diff_gate(const struct rp_diff *diff, double percent);

#endif
