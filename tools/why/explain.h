/*
 * This adds up a selection of a finished analysis, and picks the lines that explain it. The
 * commands call it on their main thread. The page does the same sums in model/why.js, since its
 * selection changes in the browser; a test holds the two to the same lines.
 */
#ifndef RP_TOOLS_WHY_EXPLAIN_H
#define RP_TOOLS_WHY_EXPLAIN_H

#include <stdio.h>

#include "tools/why/why.h"

/* A cause has its own line if it is among the largest few, and has this share of its whole. */
#define RP_WHY_MAX_CAUSES 5
#define RP_WHY_MAX_HOLDER_CAUSES 3
#define RP_WHY_LEAST_SHARE 0.05
/* Samples that cover less of an event than this are said to. */
#define RP_WHY_FULL_COVER 0.9

/* A zeroed one selects everything. */
struct rp_why_selection {
    const struct rp_why_event *event;
    const bool *threads; /* by id. NULL selects the event's thread, or else all. */
};

struct rp_why_line {
    struct rp_buffer text; /* safe for a terminal */
    unsigned depth;        /* 1 for a cause, 2 for what its holder did, and so on; else 0 */
    uint32_t cause, thread, thread_count; /* the thread is 0 unless it is the only one */
    uint32_t place_count;
    double time_ns;
};

struct rp_explanation {
    RP_ARRAY(struct rp_why_line) lines;
    double total_ns, idle_ns; /* the total is without idle time */
};

/* Fills a zeroed explanation; free it whatever the result. Returns 0 or -ENOMEM. */
int rp_why_explain(const struct rp_why *why, struct rp_why_selection selection,
                   struct rp_explanation *explanation);
void rp_explanation_free(struct rp_explanation *explanation);

/* Explains, and prints the lines. Returns 0 or -ENOMEM. */
int rp_why_print(FILE *stream, const struct rp_why *why, struct rp_why_selection selection);

#endif
