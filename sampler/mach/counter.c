/* From readings of a thread's counter to its CPU time, which never goes back. */
#include "base/clock.h"
#include "base/macros.h"
#include "sampler/mach/observer_state.h"

/* A counter that stays low for this long has started afresh; before that, it was misread. */
#define RESTART_NS (100 * RP_MS)
/* Far more than a counter lags. One that gains this much on the clock has jumped. */
#define MAX_LAG_NS RP_SECOND

void rp_mach_count(struct rp_observer *observer, struct rp_mach_thread *followed,
                   int64_t counter_ns)
{
    int64_t delta_ns = counter_ns - followed->highest_ns;
    if (delta_ns > observer->now_ns - followed->current_ns + MAX_LAG_NS)
        delta_ns = 0;
    if (counter_ns != followed->counter_ns || !followed->is_runnable)
        followed->current_ns = observer->now_ns;
    followed->has_stale_name |= counter_ns != followed->counter_ns;
    followed->counter_ns = counter_ns;
    if (delta_ns < 0) {
        if (followed->fell_ns == 0) {
            followed->fell_ns = observer->now_ns;
            followed->fallen_counter_ns = counter_ns;
        }
        int64_t low_for_ns = observer->now_ns - followed->fell_ns;
        if (low_for_ns < RESTART_NS)
            return;
        delta_ns = RP_MAX(0, RP_MIN(counter_ns - followed->fallen_counter_ns, low_for_ns));
    }
    followed->fell_ns = 0;
    followed->highest_ns = counter_ns;
    followed->thread.cpu_ns += delta_ns;
    observer->threads_cpu_ns += delta_ns;
}
