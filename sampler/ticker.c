#include "sampler/ticker.h"

#include "base/macros.h"
#include "base/random.h"

/* Uniform over a whole period, so that a tick is as likely at any phase of periodic work. */
static void draw_jitter(struct rp_ticker *ticker)
{
    ticker->jitter = 0.5 + (double)(rp_random_next(&ticker->random) >> 11) * 0x1p-53;
}

struct rp_ticker rp_ticker_start(int64_t now_ns)
{
    struct rp_ticker ticker = {.random = rp_random_seed(), .tick_ns = now_ns};
    draw_jitter(&ticker);
    return ticker;
}

int64_t rp_ticker_next_ns(const struct rp_ticker *ticker, int64_t period_ns, double stretch)
{
    return ticker->tick_ns + (int64_t)((double)period_ns * stretch * ticker->jitter);
}

void rp_ticker_advance(struct rp_ticker *ticker, int64_t now_ns, int64_t period_ns, double stretch)
{
    int64_t due_ns = rp_ticker_next_ns(ticker, period_ns, stretch);
    ticker->tick_ns = RP_MAX(RP_MIN(due_ns, now_ns), now_ns - period_ns / 4);
    draw_jitter(ticker);
}
