/*
 * A tally adds up any tool's profile by function, by caller and by thread. The reports print it, on
 * the main thread.
 */
#ifndef RP_TOOLS_REPORT_TALLY_H
#define RP_TOOLS_REPORT_TALLY_H

#include "proto/profile.h"
#include "tools/report/margin.h"

#define RP_MAX_COLUMNS 2

/* What some samples add up to in one column. */
struct rp_amount {
    int64_t value;
    struct rp_uncertainty uncertainty;
};

/* Wall time and CPU time stand side by side. Any other type stands alone. */
struct rp_column {
    const char *title, *unit;
    bool is_known; /* it is among rp_sample_types, so its title is short and safe to print */
    int type;
    int64_t sum;
    int64_t whole; /* what shares are of: the sum, but in a difference the total before, or of all
                      changes */
    struct rp_uncertainty uncertainty; /* of all samples */
    /* If the profile was filtered, the tally's caller sets this, from rp_input_filter_whole. */
    const struct rp_amount *unfiltered;
};

struct rp_row {
    uint32_t name, detail;          /* in the tally's text; the detail may be 0 */
    uint32_t file, line;            /* in a tally by line, where they are known */
    uint32_t thread_id, process_id; /* of a thread: in the tally's text, or 0 */
    bool is_callee;
    struct rp_amount self[RP_MAX_COLUMNS], total[RP_MAX_COLUMNS];
    size_t last_stack; /* so that recursion counts once */
};

struct rp_rows {
    struct rp_intern_table keys;
    RP_ARRAY(struct rp_row) list;
};

struct rp_tally {
    /* These two may be set before it is filled. */
    bool by_line;
    const char *callee;   /* a function's name or label */
    struct rp_rows calls; /* the callee's time, by the function that called it */
    struct rp_column columns[RP_MAX_COLUMNS];
    size_t column_count;
    struct rp_rows functions;
    /* The last function before others' code, with the one it called as the detail. */
    struct rp_rows callers;
    struct rp_rows threads; /* the detail is the thread's id and process */
    size_t thread_count, process_count;
    /* A column has negative values. pprof's -diff_base also marks those of the earlier profile. */
    bool is_difference, has_base;
    struct rp_profile text;
};

/* The first of rp_sample_types that it has, else its own default. -1 when it has no type. */
int rp_tally_default_type(const struct rp_profile *profile);

/*
 * Fills an empty tally, with the type of that index among its columns; free it whatever the result.
 * Returns 0 or -ENOMEM.
 */
int rp_tally_by_type(struct rp_tally *tally, const struct rp_profile *profile, int type);
/* The index of that type's column. */
size_t rp_tally_column(const struct rp_tally *tally, int type);

/* The margin of some of a column's samples, or 0 if they have none. */
int64_t rp_column_margin(const struct rp_column *column, const struct rp_uncertainty *part);
/* Whether a filter took parts of threads, so that their sums are sampled, and no longer measured.
 */
bool rp_column_cuts_threads(const struct rp_column *column);

/* The largest first, whatever its sign. */
void rp_tally_sort(struct rp_rows *rows, size_t column);
void rp_tally_free(struct rp_tally *tally);

#endif
