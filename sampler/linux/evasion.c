/* Finds the threads that evade their timer, while they run, so that perf can take them over. */
#include "base/clock.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/perf_rings.h"

/* So many looks must have found it waiting: a timer is also silent during one long system call. */
#define MIN_WAITS 8
#define MAX_BATCH_CPU_NS (2 * RP_SECOND)
#define BATCH_LOOKS 66
#define SAMPLES_PER_TEST 8
#define TRIAL_PERIODS 32
#define CLEARED_AFTER_NS (10 * RP_SECOND)

static void restart_clocks(struct rp_task *task)
{
    task->evasion.start_cpu_ns = task->thread.cpu_ns;
    task->evasion.weight_ns = 0;
    task->evasion.wait_count = 0;
}

/* The second finding shows that perf has not come. */
static void accuse(struct rp_observer *observer, struct rp_task *task, float coverage)
{
    if (task->evades_timer && !task->perf)
        rp_recorder_note(observer->recorder, rp_lockstep_note);
    task->evades_timer = true;
    task->evasion.coverage = coverage;
    task->evasion.found_ns = observer->now_ns;
    task->evasion.tick_count = 0;
    restart_clocks(task);
}

void rp_evasion_take_sample(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                            int64_t weight_ns)
{
    struct rp_evasion *evasion = &task->evasion;
    int64_t tick_ns = observer->kernel_tick_ns;
    evasion->weight_ns += weight_ns;
    if (!rp_lockstep_follows_wait(time_ns, evasion->waited_ns, tick_ns))
        return;
    if (evasion->tick_count == 0)
        evasion->first_ns = time_ns;
    evasion->ticks[evasion->tick_count++] =
        (uint32_t)((time_ns - evasion->first_ns + tick_ns / 2) / tick_ns);
    struct rp_lockstep step;
    if (evasion->tick_count % SAMPLES_PER_TEST == 0 &&
        rp_lockstep_find(evasion->ticks, evasion->tick_count, false, &step))
        accuse(observer, task, 0);
    evasion->tick_count %= RP_LOCKSTEP_BATCH;
}

void rp_evasion_take_wait(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_evasion *evasion = &task->evasion;
    evasion->waited_ns = observer->now_ns;
    if (!task->is_timed || evasion->start_cpu_ns == 0) {
        restart_clocks(task);
        return;
    }
    if (++evasion->wait_count < MIN_WAITS)
        return;
    int64_t cpu_ns = task->thread.cpu_ns - evasion->start_cpu_ns;
    int sign = rp_lockstep_compare(evasion->weight_ns, cpu_ns, observer->kernel_tick_ns,
                                   observer->period_ns);
    if (sign > 0 || (sign < 0 && !evasion->prefers_timer))
        accuse(observer, task, sign > 0 ? 0 : (float)evasion->weight_ns / (float)cpu_ns);
    else if (cpu_ns > MAX_BATCH_CPU_NS)
        restart_clocks(task);
}

void rp_evasion_take_look(struct rp_observer *observer, struct rp_task *task, bool is_running)
{
    struct rp_tick_phases *phases = &task->evasion.phases;
    if (!task->is_timed || is_running != (task->thread.state == RP_THREAD_BLOCKED))
        return;
    rp_tick_phases_add(phases, observer->now_ns, observer->kernel_tick_ns, is_running);
    if (phases->totals[is_running] < BATCH_LOOKS || is_running)
        return;
    if (rp_tick_phases_are_locked(phases))
        accuse(observer, task, 0);
    *phases = (struct rp_tick_phases){0};
}

/* perf that may not see the kernel loses all system time, which may be more than the timer did. */
static bool covers_less(const struct rp_perf_ring *ring, float coverage)
{
    unsigned periods = ring->seen_periods + ring->unseen_periods;
    return !ring->event.sees_kernel && periods >= TRIAL_PERIODS &&
           (float)ring->seen_periods < coverage * (float)periods;
}

void rp_evasion_review(struct rp_observer *observer, struct rp_task *task)
{
    if (!task->evades_timer)
        return;
    bool has_failed = task->perf && covers_less(task->perf, task->evasion.coverage);
    task->evasion.prefers_timer |= has_failed;
    task->evades_timer =
        !has_failed && observer->now_ns - task->evasion.found_ns < CLEARED_AFTER_NS;
}
