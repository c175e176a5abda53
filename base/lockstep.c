#include "base/lockstep.h"

#include "base/macros.h"

#define MIN_SAMPLES 12
/* How much likelier than by chance two samples must be to share a remainder. */
#define MIN_CROWDING 1.2
#define STANDARD_ERRORS 5
/* With so many of each, chance sets two like spreads 0.28 apart, give or take 0.06. */
#define MIN_LOOKS 64
#define MIN_DISTANCE 0.65

const char rp_lockstep_note[] =
    "Some work keeps step with the kernel's tick, as a frame loop or a socket's timeout can, or "
    "runs between ticks on a crowded machine. A CPU timer cannot sample it evenly, so its time is "
    "[running: not sampled] or has a wider margin. perf can sample it: see `rumprof status`.";

/*
 * Chi-square for each degree of freedom. 0 unless chance gives that once in ten million, or once in
 * ten thousand for a thread that is suspected already.
 */
static double unevenness(const struct rp_lockstep *step, double count, bool is_suspected)
{
    double squares = 0, freedom = step->modulus - 1;
    for (unsigned i = 0; i < step->modulus; i++)
        squares += (double)step->counts[i] * step->counts[i];
    double chi_square = step->modulus * squares / count - count;
    double crowding = step->modulus * (squares - count) / (count * (count - 1));
    double limit = is_suspected ? 2 * freedom + 14 : 2.5 * freedom + 30;
    return chi_square > limit && crowding >= MIN_CROWDING ? chi_square / freedom : 0;
}

static double excess(const struct rp_lockstep *step, unsigned remainder)
{
    return step->counts[remainder % step->modulus] - step->floor;
}

/* The timer's period favours some places, so a place counts for little more beyond the mean. */
static double overlap(const struct rp_lockstep *step, unsigned shift, double mean)
{
    double sum = 0;
    for (unsigned i = 0; i < step->modulus; i++) {
        double here = excess(step, i), there = excess(step, i + shift);
        sum += here / (here + mean) * there / (there + mean);
    }
    return sum;
}

/* Ticks that are `shift` apart meet neighbouring places if shift * repeats leaves 1. */
static unsigned count_repeats(const struct rp_lockstep *step, double mean)
{
    unsigned best = 1;
    double most = overlap(step, 1, mean);
    for (unsigned repeats = 2; 2 * repeats <= step->modulus; repeats++) {
        for (unsigned shift = 2; shift < step->modulus; shift++) {
            if (shift * repeats % step->modulus != 1 || overlap(step, shift, mean) <= most)
                continue;
            most = overlap(step, shift, mean);
            best = repeats;
        }
    }
    return best;
}

bool rp_lockstep_find(const uint32_t *ticks, size_t count, bool is_suspected,
                      struct rp_lockstep *found)
{
    double most = 0;
    for (unsigned modulus = 2; count >= MIN_SAMPLES && modulus <= RP_MAX_MODULUS; modulus++) {
        struct rp_lockstep step = {.modulus = modulus};
        for (size_t i = 0; i < count; i++)
            step.counts[ticks[i] % modulus]++;
        double measure = unevenness(&step, (double)count, is_suspected);
        if (measure > most) {
            most = measure;
            *found = step;
        }
    }
    if (most == 0)
        return false;
    found->floor = UINT32_MAX;
    for (unsigned i = 0; i < found->modulus; i++)
        found->floor = RP_MIN(found->floor, found->counts[i]);
    double sum = (double)count - (double)found->floor * found->modulus, squares = 0;
    for (unsigned i = 0; i < found->modulus; i++)
        squares += excess(found, i) * excess(found, i);
    found->places = sum * sum / squares;
    found->repeats = count_repeats(found, sum / found->modulus);
    return true;
}

int rp_lockstep_compare(int64_t weight_ns, int64_t cpu_ns, int64_t tick_ns, int64_t period_ns)
{
    double more = (double)RP_MAX(weight_ns, cpu_ns), less = (double)RP_MIN(weight_ns, cpu_ns);
    /* At worst each tick meets the thread by chance, as when it runs in short bursts. */
    double gap = more - less - 2 * (double)period_ns;
    /* A long period is also drawn anew often, each time at a random phase. */
    double variance = more * (double)RP_MAX(tick_ns, period_ns / 4);
    if (gap <= less / 4 || gap * gap <= STANDARD_ERRORS * STANDARD_ERRORS * variance)
        return 0;
    return weight_ns > cpu_ns ? 1 : -1;
}

void rp_tick_phases_add(struct rp_tick_phases *phases, int64_t time_ns, int64_t tick_ns,
                        bool is_running)
{
    if (phases->totals[is_running] == UINT16_MAX || time_ns < 0)
        return;
    phases->counts[is_running][time_ns % tick_ns * RP_TICK_PARTS / tick_ns]++;
    phases->totals[is_running]++;
}

bool rp_tick_phases_are_locked(const struct rp_tick_phases *phases)
{
    if (RP_MIN(phases->totals[0], phases->totals[1]) < MIN_LOOKS)
        return false;
    double distance = 0;
    for (size_t i = 0; i < RP_TICK_PARTS; i++)
        distance += RP_MAX(0, (double)phases->counts[1][i] / phases->totals[1] -
                                  (double)phases->counts[0][i] / phases->totals[0]);
    return distance > MIN_DISTANCE;
}
