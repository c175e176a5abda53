#include "sampler/linux/rounds.h"

#include "base/macros.h"
#include "base/random.h"

static unsigned draw(struct rp_rounds *rounds, unsigned count)
{
    return (unsigned)(rp_random_next(&rounds->random) % count);
}

void rp_rounds_begin(struct rp_rounds *rounds, unsigned length)
{
    rounds->length = RP_MAX(1, RP_MIN(length, RP_MAX_ROUND_TICKS));
    rounds->tick = 0;
    rounds->joint_tick = draw(rounds, rounds->length);
}

struct rp_interval rp_rounds_plan(struct rp_rounds *rounds, size_t index, unsigned first,
                                  unsigned max_ticks, bool is_joint)
{
    rp_rounds_cancel(rounds, index);
    if (first >= rounds->length)
        return (struct rp_interval){(uint16_t)rounds->length, (uint16_t)rounds->length};
    unsigned ticks = RP_MAX(1, RP_MIN(max_ticks, rounds->length - first));
    unsigned due =
        is_joint && ticks == rounds->length ? rounds->joint_tick : first + draw(rounds, ticks);
    rounds->due_ticks[index] = (uint16_t)(due + 1);
    rounds->due_counts[due]++;
    return (struct rp_interval){(uint16_t)first, (uint16_t)(first + ticks)};
}

void rp_rounds_cancel(struct rp_rounds *rounds, size_t index)
{
    if (rounds->due_ticks[index] == 0)
        return;
    rounds->due_counts[rounds->due_ticks[index] - 1]--;
    rounds->due_ticks[index] = 0;
}

void rp_rounds_begin_tick(struct rp_rounds *rounds, int64_t now_ns)
{
    rounds->tick_ns[rounds->tick] = now_ns;
}

bool rp_rounds_take_due(struct rp_rounds *rounds, size_t *index)
{
    if (rounds->due_counts[rounds->tick] == 0)
        return false;
    while (*index < RP_MAX_TASKS && rounds->due_ticks[*index] != rounds->tick + 1)
        ++*index;
    if (*index == RP_MAX_TASKS)
        return false;
    rp_rounds_cancel(rounds, *index);
    return true;
}

void rp_rounds_end_tick(struct rp_rounds *rounds)
{
    rounds->tick++;
}

int64_t rp_rounds_time_ns(const struct rp_rounds *rounds, unsigned tick, int64_t period_ns)
{
    if (tick < rounds->tick || tick == 0)
        return rounds->tick_ns[tick];
    unsigned last = RP_MAX(rounds->tick, 1) - 1;
    /* The tick that is under way has its time already. */
    if (tick == rounds->tick && tick < rounds->length &&
        rounds->tick_ns[tick] >= rounds->tick_ns[last])
        return rounds->tick_ns[tick];
    return rounds->tick_ns[last] + (tick - last) * period_ns;
}
