/* docs/internals/accounting.md gives the reason for each rule. */
#include "exporter/queueing.h"

#include <math.h>

#define STANDARD_ERRORS 3
/* Turns that ticks found stand for at most this many times their length. */
#define MAX_STRETCH 1.5
#define MAX_INTERVAL_NS 1e18

/* By the share of the ticks, since the first and the last leave some of a life unseen. */
static double runnable_ns(const struct rp_ticks *ticks)
{
    return ticks->running_ns == 0
               ? 0
               : ticks->life_ns * (ticks->running_ns / (ticks->running_ns + ticks->blocked_ns));
}

struct rp_queued rp_queueing_estimate(const struct rp_ticks *ticks)
{
    double preempted_ns = RP_MAX(0, runnable_ns(ticks) - ticks->cpu_ns);
    double waiting_ns = ticks->life_ns - ticks->cpu_ns - preempted_ns;
    return (struct rp_queued){preempted_ns, ticks->blocked_ns == 0
                                                ? 0
                                                : waiting_ns * ticks->woken_ns / ticks->blocked_ns};
}

/* How far chance may move the time of looks that find one of two states. */
static double margin_ns(const struct rp_ticks *ticks, double found_ns)
{
    return STANDARD_ERRORS *
           sqrt(ticks->interval_ns * found_ns * RP_MAX(0, 1 - found_ns / ticks->life_ns));
}

struct rp_queued rp_queueing_divide(const struct rp_ticks *ticks, double queued_ns, double away_ns)
{
    double off_cpu_ns = ticks->life_ns - ticks->cpu_ns;
    if (off_cpu_ns <= 0)
        return (struct rp_queued){0};
    /* A sampler that shares the thread's CPU pushes it off for every look. */
    double on_cpu_ns = ticks->running_ns - ticks->preempted_ns;
    double displaced_ns = RP_MAX(0, ticks->cpu_ns - on_cpu_ns - margin_ns(ticks, ticks->cpu_ns));
    double preempted_ns = RP_MAX(0, ticks->preempted_ns - displaced_ns);
    /* The kernel also counted while the sampler was away. */
    queued_ns = RP_MAX(queued_ns - away_ns, RP_MIN(queued_ns, preempted_ns + ticks->woken_ns));
    queued_ns = RP_MIN(queued_ns, off_cpu_ns);
    /* Half a look for each side decides where the turns were too short for any look. */
    double for_waits = ticks->blocked_ns == 0 ? 0 : ticks->woken_ns + ticks->interval_ns / 2;
    double for_work =
        ticks->running_ns == 0 && for_waits > 0 ? 0 : preempted_ns + ticks->interval_ns / 2;
    double woken_ns = for_waits == 0 ? 0 : queued_ns * for_waits / (for_waits + for_work);
    /* The kernel does not count the time for which a hypervisor takes the CPU, but looks show it.
     */
    double least_ns = runnable_ns(ticks) - margin_ns(ticks, runnable_ns(ticks)) - ticks->cpu_ns;
    return (struct rp_queued){RP_MIN(RP_MAX(queued_ns - woken_ns, least_ns), off_cpu_ns - woken_ns),
                              woken_ns};
}

static bool add(struct rp_observations *turns, struct rp_observation turn)
{
    turns->weight_ns += (double)turn.weight_ns;
    return rp_array_push(&turns->list, turn);
}

bool rp_queueing_cut_waits(struct rp_observations *waits, struct rp_observations *turns)
{
    waits->weight_ns = 0;
    for (size_t i = 0; i < waits->list.count; i++) {
        struct rp_observation *wait = &waits->list.items[i], turn = *wait;
        turn.weight_ns = wait->woken_ns;
        if (turn.weight_ns > 0 && !add(turns, turn))
            return false;
        wait->end_ns -= turn.weight_ns;
        wait->weight_ns -= turn.weight_ns;
        waits->weight_ns += (double)wait->weight_ns;
    }
    return true;
}

static void take_stack(struct rp_observation *turn, const struct rp_observation *from,
                       double stretch)
{
    turn->stack = from->stack;
    turn->labels = from->labels;
    turn->is_partial = from->is_partial;
    /* A stack belongs to the view in which it was seen. */
    turn->is_wait = false;
    turn->view_ns = RP_MAX(1, from->end_ns - (from->is_wait ? from->weight_ns : 0));
    /* A running sample's error counts again in each turn that it lends its stack to. */
    turn->interval_ns =
        from->is_wait ? from->interval_ns
                      : (int64_t)RP_MIN((double)from->interval_ns * (3 + stretch), MAX_INTERVAL_NS);
}

static bool add_evenly(struct rp_observations *turns, const struct rp_observations *seen,
                       double time_ns, int64_t period_ns, double stretch)
{
    /* Little time goes in equal parts, each at the middle of the samples that it stands for. */
    double part_count = ceil(2 * time_ns / (double)RP_MAX(period_ns, 1));
    bool is_thinned = 2 * part_count < (double)seen->list.count;
    double passed = 0, given_count = 0;
    for (size_t i = 0; i < seen->list.count; i++) {
        const struct rp_observation *one = &seen->list.items[i];
        double share = (double)one->weight_ns / seen->weight_ns;
        passed += share;
        double due_count = round(passed * part_count) - given_count;
        given_count += due_count;
        double owed_ns = time_ns * (is_thinned ? due_count / part_count : share);
        if (owed_ns < 1)
            continue;
        struct rp_observation turn = {.end_ns = one->end_ns,
                                      .weight_ns = (int64_t)RP_MAX(1, owed_ns / MAX_STRETCH)};
        /* It came before the time that a running sample stands for. */
        if (!one->is_wait && i > 0)
            turn.end_ns = RP_MAX(one[-1].end_ns, one->end_ns - one->weight_ns);
        take_stack(&turn, one, stretch);
        if (!add(turns, turn))
            return false;
    }
    return true;
}

bool rp_queueing_place(struct rp_observations *turns, const struct rp_observations *seen,
                       int64_t total_ns, int64_t period_ns)
{
    double stretch = (double)total_ns / seen->weight_ns;
    for (size_t i = 0, next = 0; i < turns->list.count; i++) {
        struct rp_observation *turn = &turns->list.items[i];
        if (turn->stack != 0)
            continue;
        while (next + 1 < seen->list.count && seen->list.items[next].end_ns < turn->end_ns)
            next++;
        take_stack(turn, &seen->list.items[next], stretch);
    }
    double rest_ns = (double)total_ns - MAX_STRETCH * turns->weight_ns;
    return rest_ns <= 0 || add_evenly(turns, seen, rest_ns, period_ns, stretch);
}
