/*
 * A ticker says when the next tick is due. The loop keeps one on the sampler's thread, and an
 * observer outside keeps one for all the processes that have the same period.
 */
#ifndef RP_SAMPLER_TICKER_H
#define RP_SAMPLER_TICKER_H

#include <stdint.h>

/* Leaves 50 ms of the promised 250 for a late wake-up. */
#define RP_CHECKPOINT_NS INT64_C(200000000)
/* After a wake-up that is later than this, what was last seen of moving threads is stale. */
#define RP_OVERSLEPT_NS INT64_C(250000000)

struct rp_ticker {
    uint64_t random;
    int64_t tick_ns; /* when the last tick was due */
    double jitter;   /* of the next interval */
};

struct rp_ticker rp_ticker_start(int64_t now_ns);
/* `stretch` is the budget's. */
int64_t rp_ticker_next_ns(const struct rp_ticker *ticker, int64_t period_ns, double stretch);
/* After a tick. Keeps the rate despite late wake-ups, but never hurries to catch up. */
void rp_ticker_advance(struct rp_ticker *ticker, int64_t now_ns, int64_t period_ns, double stretch);

#endif
