/*
 * How large a difference chance explains. docs/reference/diff.md#the-margin gives the arithmetic,
 * which the viewer's model/compare_chance.js repeats. Nothing here has state.
 */
#ifndef RP_TOOLS_DIFF_CHANCE_H
#define RP_TOOLS_DIFF_CHANCE_H

#include <stdbool.h>
#include <stddef.h>

/* How often chance may show some growth: of the whole, of one function alone, and with callees. */
#define RP_RISK_OF_WHOLE 0.002
#define RP_RISK_OF_FUNCTIONS 0.006
#define RP_RISK_OF_TOTALS 0.002

/* Sums over one side's samples of a function. A zeroed one has none. */
struct rp_sums {
    double value, idle;    /* the second is a part of the first */
    double size, variance; /* of |value|, and of that multiplied by its interval */
    double measured;       /* the part of the variance that stands for time that was not sampled */
    double doubt;
    double squares, products; /* over the trials: value × value, and value × divisor */
};

struct rp_exposure {
    struct rp_sums whole;
    size_t trial_count;
    double divisor, divisor_squares;
    double least_interval;
    bool lacks_intervals;
};

/* Both arrays have the old side, then the new. INFINITY when it is unknown. */
double rp_chance_margin(const struct rp_sums *sums, const struct rp_exposure *sides, double risk);

#endif
