#include "spool/format/age.h"

#include <stdbool.h>

#include "base/macros.h"

#define SMALLEST_STEP_NS RP_SECOND
/* 73 years. Within it no sum here overflows, whatever a ledger holds. */
#define LONGEST_RUN_NS (INT64_C(1) << 61)

static bool is_running_time(int64_t time_ns)
{
    return time_ns >= 0 && time_ns <= LONGEST_RUN_NS;
}

static void remember_step(struct rp_age_clock *clock, int64_t limit_ns)
{
    struct rp_age_step *step = &clock->steps[0];
    for (int i = 1; i < RP_AGE_STEPS; i++)
        if (clock->steps[i].until_ns < step->until_ns)
            step = &clock->steps[i];
    /* With no room, the oldest step lasts longer, which only delays expiry. */
    if (step->until_ns <= clock->steady_ns || clock->offset_ns < step->offset_ns)
        step->offset_ns = clock->offset_ns;
    step->until_ns = clock->steady_ns + limit_ns;
}

int64_t rp_age_advance(struct rp_age_clock *clock, int64_t monotonic_ns, int64_t epoch_ns,
                       int64_t limit_ns)
{
    if (!is_running_time(clock->steady_ns) || !is_running_time(clock->monotonic_ns))
        *clock = (struct rp_age_clock){0};
    int64_t before_ns = clock->steady_ns;
    /* A reboot that goes unnoticed here makes too little time pass, which is safe. */
    clock->steady_ns +=
        monotonic_ns - (monotonic_ns < clock->monotonic_ns ? 0 : clock->monotonic_ns);
    clock->monotonic_ns = monotonic_ns;
    int64_t offset_ns = epoch_ns - clock->steady_ns;
    if (before_ns != 0 && offset_ns - SMALLEST_STEP_NS > clock->offset_ns)
        remember_step(clock, limit_ns);
    clock->offset_ns = offset_ns;
    for (struct rp_age_step *step = clock->steps; step < clock->steps + RP_AGE_STEPS; step++) {
        /* The limit may have been shortened since. */
        step->until_ns = RP_MIN(step->until_ns, clock->steady_ns + limit_ns);
        if (step->until_ns > clock->steady_ns)
            offset_ns = RP_MIN(offset_ns, step->offset_ns);
    }
    return clock->steady_ns + RP_MAX(offset_ns, -2 * LONGEST_RUN_NS) - limit_ns;
}
