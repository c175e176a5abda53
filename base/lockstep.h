/*
 * A CPU timer fires only on the kernel's tick, so it meets work that keeps step with that tick at a
 * few fixed places, or never. These functions find such work from the samples. The sampler asks so
 * that perf can take over, and the exporter so that it reports no share that they cannot give.
 */
#ifndef RP_BASE_LOCKSTEP_H
#define RP_BASE_LOCKSTEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_MAX_MODULUS 25
/* The sampler judges at most so many samples at a time. It takes 33 to tell odd ticks from even. */
#define RP_LOCKSTEP_BATCH 48

/* For the user, from whichever of the two finds it. */
extern const char rp_lockstep_note[];

/* The ticks of a thread's samples, by their remainders. */
struct rp_lockstep {
    unsigned modulus;
    uint32_t counts[RP_MAX_MODULUS];
    uint32_t floor;   /* the least of those, which work out of step can explain */
    double places;    /* at how many the ticks meet the rest of the work */
    unsigned repeats; /* of that work, in `modulus` ticks */
};

/*
 * Only a sample that closely follows a wait says anything. A thread that never waits has no rhythm
 * of its own, and the timer's period or the scheduler's turns would pass for one.
 */
static inline bool rp_lockstep_follows_wait(int64_t sample_ns, int64_t wait_ns, int64_t tick_ns)
{
    return sample_ns - wait_ns < RP_MAX_MODULUS * tick_ns;
}

/*
 * Ticks are numbered from any one of them. False for ordinary work. `is_suspected`: the samples are
 * known to weigh too little, so less evidence will do.
 */
bool rp_lockstep_find(const uint32_t *ticks, size_t count, bool is_suspected,
                      struct rp_lockstep *found);

/* Whether samples weigh more (1) or less (-1) than their CPU time, by a quarter and beyond chance.
 */
int rp_lockstep_compare(int64_t weight_ns, int64_t cpu_ns, int64_t tick_ns, int64_t period_ns);

#define RP_TICK_PARTS 16

/* At which part of the kernel's tick looks found that a thread had begun to run, or to wait. */
struct rp_tick_phases {
    uint16_t counts[2][RP_TICK_PARTS], totals[2];
};

void rp_tick_phases_add(struct rp_tick_phases *phases, int64_t time_ns, int64_t tick_ns,
                        bool is_running);
/*
 * Whether it runs in one part of every tick and waits in the rest. If the tick falls on the edge of
 * that work, the samples can weigh just enough by chance, and have any remainder.
 */
bool rp_tick_phases_are_locked(const struct rp_tick_phases *phases);

#endif
