/*
 * Rounds say when to look at threads that are too many to look at in every tick. Each look stands
 * for an interval of ticks that was fixed before it began, and falls on a random one of them. So a
 * short wait gets its true time on average, however the intervals depend on the past. An interval
 * lies within one round. This file touches no thread, and runs on the sampler's.
 */
#ifndef RP_SAMPLER_LINUX_ROUNDS_H
#define RP_SAMPLER_LINUX_ROUNDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_MAX_TASKS 16384
#define RP_MAX_ROUND_TICKS 1024

/* From tick `first` of the round, up to but without `end`. */
struct rp_interval {
    uint16_t first, end;
};

/* Zero it, and seed `random`. Threads are known by their indexes. */
struct rp_rounds {
    uint64_t random;
    unsigned length, tick; /* the second is the one that is under way, or else the next */
    unsigned joint_tick;   /* on which threads may be looked at together */
    int64_t tick_ns[RP_MAX_ROUND_TICKS];
    uint16_t due_counts[RP_MAX_ROUND_TICKS];
    uint16_t due_ticks[RP_MAX_TASKS]; /* plus 1, so that 0 is none */
};

static inline bool rp_rounds_have_ended(const struct rp_rounds *rounds)
{
    return rounds->tick >= rounds->length;
}

/* Once the last has ended. */
void rp_rounds_begin(struct rp_rounds *rounds, unsigned length);

/*
 * Fixes a thread's next interval, of up to max_ticks, and draws its look. With `is_joint`, one that
 * is the whole round takes the joint tick. From the round's end on, it is empty and has no look.
 */
struct rp_interval rp_rounds_plan(struct rp_rounds *rounds, size_t index, unsigned first,
                                  unsigned max_ticks, bool is_joint);
void rp_rounds_cancel(struct rp_rounds *rounds, size_t index);

/* These three make a tick. The second takes a look that is due, at *index or beyond. */
void rp_rounds_begin_tick(struct rp_rounds *rounds, int64_t now_ns);
bool rp_rounds_take_due(struct rp_rounds *rounds, size_t *index);
void rp_rounds_end_tick(struct rp_rounds *rounds);

/* When that tick was, or is expected. */
int64_t rp_rounds_time_ns(const struct rp_rounds *rounds, unsigned tick, int64_t period_ns);

#endif
