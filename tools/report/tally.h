/*
 * A tally adds up any tool's profile by function, by caller and by thread. The reports print it, on
 * the main thread.
 */
#ifndef RP_TOOLS_REPORT_TALLY_H
#define RP_TOOLS_REPORT_TALLY_H

#include "proto/profile.h"
#include "tools/report/margin.h"

#define RP_MAX_COLUMNS 2

/* Wall time and CPU time stand side by side. Any other type stands alone. */
struct rp_column {
    const char *title, *unit;
    bool is_known; /* it is among rp_sample_types, so its title is short and safe to print */
    int type;
    int64_t sum;
    int64_t whole; /* what shares are of: the sum, but in a difference the total before, or of all
                      changes */
    struct rp_uncertainty uncertainty; /* of all samples: the whole, for rp_margin */
};

/* What some samples add up to in one column. */
struct rp_amount {
    int64_t value;
    struct rp_uncertainty uncertainty;
};

struct rp_row {
    uint32_t name, detail; /* in the tally's text; the detail may be 0 */
    struct rp_amount self[RP_MAX_COLUMNS], total[RP_MAX_COLUMNS];
    size_t last_stack; /* so that recursion counts once */
};

struct rp_rows {
    struct rp_intern_table keys;
    RP_ARRAY(struct rp_row) list;
};

struct rp_tally {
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
 * Fills a zeroed tally, with the type of that index among its columns; free it whatever the result.
 * Returns 0 or -ENOMEM.
 */
int rp_tally_by_type(struct rp_tally *tally, const struct rp_profile *profile, int type);
/* The largest first, whatever its sign. */
void rp_tally_sort(struct rp_rows *rows, size_t column);
void rp_tally_free(struct rp_tally *tally);

#endif
