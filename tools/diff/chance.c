#include "tools/diff/chance.h"

#include <math.h>

#include "tools/diff/steps.h"

/* The normal quantile with that much above it, to 0.003 (Abramowitz and Stegun, 26.2.22). */
static double normal_quantile(double risk)
{
    double t = sqrt(-2 * log(risk));
    return t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t * t);
}

/* Student's for the same risk, by Wallace's approximation, which errs on the wide side. */
static double student_quantile(double normal, double freedom)
{
    double scaled = normal * (8 * freedom + 3) / (8 * freedom + 1);
    return sqrt(freedom * expm1(scaled * scaled / freedom));
}

/* The variance of value / divisor that the trials show. */
static double spread_of(const struct rp_sums *sums, const struct rp_exposure *side)
{
    double count = (double)side->trial_count, rate = sums->value / side->divisor;
    double residue =
        sums->squares - 2 * rate * sums->products + rate * rate * side->divisor_squares;
    return count > 1 ? RP_MAX(residue, 0) * count / (count - 1) / (side->divisor * side->divisor)
                     : 0;
}

/* The variance that a count of samples would give, if the side had this size for each divisor. */
static double counting_variance(const struct rp_sums *sums, const struct rp_exposure *sides,
                                int side, double rate)
{
    const struct rp_sums *own = &sums[side], *other = &sums[!side];
    double interval = own->size > 0
                          ? own->variance / own->size
                          : RP_MAX(other->variance / other->size, sides[side].least_interval);
    return rate * interval / sides[side].divisor;
}

/* Where the trials show how totals vary, only their division among functions is left to chance. */
static double sampled_part(const struct rp_sums *sums, const struct rp_exposure *side)
{
    if (side->trial_count < RP_LEAST_TRIALS || sums->variance <= 0)
        return 1;
    double own = sums->variance - sums->measured, all = side->whole.variance - side->whole.measured;
    return own > 0 && all > own ? own / sums->variance * (1 - own / all) : 0;
}

double rp_chance_margin(const struct rp_sums *sums, const struct rp_exposure *sides, double risk)
{
    if (sums[0].size + sums[1].size <= 0)
        return 0;
    /* A few samples may be far from their rate, so take the larger of that and the common one. */
    double common = (sums[0].size + sums[1].size) / (sides[0].divisor + sides[1].divisor);
    double counted[2][2], totals[2] = {0};
    for (int side = 0; side < 2; side++) {
        if (sides[side].lacks_intervals && sides[side].trial_count < RP_LEAST_TRIALS)
            return INFINITY;
        double part = sampled_part(&sums[side], &sides[side]);
        double rates[] = {sums[side].size / sides[side].divisor, common};
        for (int i = 0; i < 2; i++)
            totals[i] += counted[i][side] = part * counting_variance(sums, sides, side, rates[i]);
    }
    double variance = 0, unsure = 0, doubt = 0;
    for (int side = 0; side < 2; side++) {
        double least = counted[totals[1] > totals[0]][side];
        double excess = RP_MAX(spread_of(&sums[side], &sides[side]) - least, 0);
        variance += least + excess;
        if (sides[side].trial_count >= RP_LEAST_TRIALS)
            unsure += excess * excess / (double)(sides[side].trial_count - 1);
        /* Doubt moves time between functions, so the rest of the side bounds it. */
        if (sums[side].doubt > 0)
            doubt += RP_MIN(sides[side].whole.doubt, sides[side].whole.size - sums[side].size) /
                     sides[side].divisor;
    }
    double quantile = normal_quantile(risk);
    if (unsure > 0)
        quantile = student_quantile(quantile, variance * variance / unsure);
    return quantile * sqrt(variance) + RP_MAX(doubt, 0);
}
