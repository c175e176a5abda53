/* The question that diff.h is asked, and its answer. Its steps fill this in, on one thread. */
#ifndef RP_TOOLS_DIFF_MODEL_H
#define RP_TOOLS_DIFF_MODEL_H

#include "tools/report/functions.h"

enum rp_side { RP_OLD, RP_NEW, RP_SIDE_COUNT };

/* What each side's sums are divided by. */
enum rp_basis { RP_PER_FITTING, RP_PER_RUN, RP_PER_SECOND, RP_PER_OPERATION };

/* Own time is self time, plus that of others' code which the function calls. */
enum rp_scope { RP_SCOPE_SELF, RP_SCOPE_OWN, RP_SCOPE_TOTAL, RP_SCOPE_COUNT };

struct rp_diff_input {
    struct rp_profile profile;
    struct rp_buffer rum_events; /* the text of rum-mobile-events.json, or empty */
    bool is_upload;
    /* The comparison fills these in. */
    int type;         /* -1 when it is left out */
    uint32_t run;     /* counts from 0 */
    uint32_t process; /* in the analysis of `why`; it matters only if the profile has just one */
    double seconds;
    struct rp_frames frames;
};

struct rp_diff_side {
    RP_ARRAY(struct rp_diff_input) inputs;
    size_t used_count, copy_count; /* the others lack the type */
    size_t run_count, trial_count;
    double seconds, divisor;
    double idle_time; /* once divided */
    double stackless_share;
};

/* Each figure is for one run, second or operation. */
struct rp_change {
    double values[RP_SIDE_COUNT];
    double margin; /* what chance explains; INFINITY when that is unknown */
};

struct rp_diff_function {
    struct rp_change scopes[RP_SCOPE_COUNT];
    double idle_changes[RP_SCOPE_COUNT]; /* how much of each change is idle time */
    bool is_marker; /* its time was measured but never seen, as under [unobserved] */
};

/* A function under its callers. Node 0 is the root, and a parent comes before its children. */
struct rp_diff_node {
    uint32_t parent, function;
    uint32_t owner;               /* the node whose own time this one's self time is */
    double values[RP_SIDE_COUNT]; /* self, once divided */
    double idle_values[RP_SIDE_COUNT];
};

/* One line of the answer. */
struct rp_diff_line {
    uint32_t function;
    enum rp_scope scope;
    uint32_t node; /* the end of the path on which it changed most */
    bool is_idle;  /* it waits for work, so its change is likely an effect, not a cause */
};

struct rp_diff {
    /* The question. */
    struct rp_diff_side sides[RP_SIDE_COUNT];
    const char *by;        /* --by's word or a type's name; NULL picks one */
    enum rp_basis basis;   /* RP_PER_FITTING is replaced */
    const char *operation; /* a name; NULL picks one */
    bool keeps_idle_time;  /* even in each second */
    /* The answer. */
    const char *type_name, *title, *unit;
    bool is_wall_time, is_time, counts_samples;
    bool omits_idle_time;
    struct rp_change whole;
    struct rp_change cost; /* the profiler's CPU time in each second; 0 where it is not recorded */
    struct rp_functions functions;
    struct rp_diff_function *by_function; /* by the ids of `functions` */
    RP_ARRAY(struct rp_diff_node) nodes;
    RP_ARRAY(struct rp_diff_line) lines; /* the slower first, and in each group the idle last */
    char *chosen_operation;
};

static inline double rp_change_size(const struct rp_change *change)
{
    return change->values[RP_NEW] - change->values[RP_OLD];
}

static inline const struct rp_change *rp_diff_line_change(const struct rp_diff *diff,
                                                          const struct rp_diff_line *line)
{
    return &diff->by_function[line->function].scopes[line->scope];
}

#endif
