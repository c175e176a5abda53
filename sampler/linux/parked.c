/*
 * Parked threads, which ticks do not visit one by one. A few are checked at every tick, and many in
 * rounds. While the process's CPU time, less that of the active threads, stands still, none has
 * run, and one reading stands for a look at each.
 */
#include "base/clock.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/timer.h"

/* The kernel walks every thread to read the process's clock, and cold caches make that dear. */
#define MANY_PARKED 512
#define MIN_TICKS_WHEN_STILL 48
/* So few are cheaper to read one by one. */
#define FEW_PARKED 12
/* After a round in which more have run, the process's clock would only say so again. */
#define FEW_MOVED 3
/* The clocks are not read at one instant. A thread needs more than this to wake and block again. */
#define TOLERANCE_NS 1000
#define BEYOND_NOISE_NS (20 * RP_US)
#define MAX_READINGS 4
/* Rounds take a hundredth of a core, which leaves the rest of the budget to the active threads. */
#define COST_FACTOR 100
/* Without wrappers, only a look shows that a thread has ended. */
#define MAX_UNWRAPPED_SLOWING 4

static size_t parked_count(const struct rp_observer *observer)
{
    return observer->table.count - observer->table.busy_count;
}

/* Errs on the high side, by what running threads use while it reads. */
static int64_t measure_unexplained(struct rp_observer *observer)
{
    int64_t explained_ns = observer->tasks_cpu_ns;
    for (size_t i = 0; i < observer->table.busy_count; i++) {
        struct rp_task *task = rp_task_table_busy(&observer->table, i);
        if (task->phase != RP_TASK_ACTIVE)
            continue;
        int64_t cpu_ns = rp_task_cpu_ns(observer, task);
        explained_ns += RP_MAX(0, cpu_ns - task->thread.cpu_ns);
    }
    explained_ns += observer->target->ops->own_cpu_ns(observer);
    return observer->target->ops->process_cpu_ns(observer) - explained_ns;
}

static void look_now(struct rp_observer *observer, struct rp_task *task)
{
    rp_task_activate(observer, task);
    rp_running_observe(observer, task);
    rp_blocked_observe(observer, task, rp_observer_this_tick(observer));
}

bool rp_parked_read_clock(struct rp_observer *observer, struct rp_task *task)
{
    if (!rp_task_read_clock(observer, task))
        return false;
    rp_recorder_clock(observer->recorder, &task->thread, observer->now_ns);
    return true;
}

/*
 * After each of the first `rechecks` threads that have run, it asks whether any time is still
 * unexplained. False if it could stop for that reason.
 */
static bool read_all(struct rp_observer *observer, int rechecks)
{
    size_t left = parked_count(observer);
    for (size_t i = 0; left > 0; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        if (task->phase != RP_TASK_PARKED)
            continue;
        left--;
        if (!rp_task_read_clock(observer, task) || task->thread.cpu_ns == task->blocked_cpu_ns)
            continue;
        if (rp_parked_are_in_rounds(observer))
            rp_recorder_clock(observer->recorder, &task->thread, observer->now_ns);
        else
            look_now(observer, task);
        if (rechecks-- > 0 && left > FEW_PARKED &&
            measure_unexplained(observer) <= observer->parked.unexplained_ns + TOLERANCE_NS)
            return false;
    }
    return true;
}

void rp_parked_read_all(struct rp_observer *observer)
{
    read_all(observer, 0);
}

/* Brings every parked thread's clock up to date. */
static void check_together(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    /* Further readings, on warm caches, are cheap and clear most false alarms. */
    int64_t unexplained_ns = INT64_MAX;
    for (int reading = 0; reading < MAX_READINGS; reading++) {
        int64_t measured_ns = measure_unexplained(observer);
        unexplained_ns = RP_MIN(unexplained_ns, measured_ns);
        if (unexplained_ns <= parked->unexplained_ns + TOLERANCE_NS) {
            parked->unexplained_ns =
                RP_MIN(parked->unexplained_ns, unexplained_ns + TOLERANCE_NS / 2);
            return;
        }
        if (reading > 0 && unexplained_ns > parked->unexplained_ns + BEYOND_NOISE_NS)
            break;
    }
    /* What the parked threads turn out to have used is no longer unexplained. */
    int64_t explained_ns = observer->tasks_cpu_ns;
    if (read_all(observer, MAX_READINGS))
        parked->unexplained_ns = unexplained_ns - (observer->tasks_cpu_ns - explained_ns);
}

/* A young thread may not live long, so its interval is no longer than its life so far. */
static void plan(struct rp_observer *observer, struct rp_task *task, unsigned first)
{
    struct rp_parked *parked = &observer->parked;
    int64_t age_ticks = (observer->now_ns - task->adopted_ns) / observer->period_ns;
    unsigned max_ticks = task->is_waking || rp_task_is_main(observer, task)
                             ? 1
                             : (unsigned)RP_MIN(age_ticks, RP_MAX_ROUND_TICKS);
    task->interval =
        rp_rounds_plan(&parked->rounds, task->index, first, max_ticks, parked->is_joint);
}

void rp_parked_add(struct rp_observer *observer, struct rp_task *task)
{
    task->is_waking = false;
    rp_task_table_set_phase(&observer->table, task, RP_TASK_PARKED);
    if (rp_parked_are_in_rounds(observer))
        plan(observer, task, observer->parked.rounds.tick);
}

int64_t rp_parked_remove(struct rp_observer *observer, struct rp_task *task)
{
    if (task->phase != RP_TASK_PARKED || !rp_parked_are_in_rounds(observer))
        return observer->now_ns;
    rp_rounds_cancel(&observer->parked.rounds, task->index);
    return rp_rounds_time_ns(&observer->parked.rounds, task->interval.first, observer->period_ns);
}

static unsigned next_length(const struct rp_observer *observer)
{
    const struct rp_parked *parked = &observer->parked;
    int64_t least = 1 + (int64_t)observer->table.count / RP_THREADS_PER_TICK;
    if (least == 1 || parked_count(observer) <= FEW_PARKED)
        return 1;
    int64_t affordable = COST_FACTOR * parked->cost_ns / observer->plan->period_ns;
    if (!observer->is_wrapped)
        affordable = RP_MIN(affordable, MAX_UNWRAPPED_SLOWING * least);
    if (parked->moved_count == 0 && parked_count(observer) >= MANY_PARKED)
        least = RP_MAX(least, MIN_TICKS_WHEN_STILL);
    return (unsigned)RP_MIN(RP_MAX(least, affordable), RP_MAX_ROUND_TICKS);
}

static void begin_round(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    bool was_in_rounds = rp_parked_are_in_rounds(observer);
    rp_rounds_begin(&parked->rounds, next_length(observer));
    parked->is_measured = parked_count(observer) > FEW_PARKED;
    parked->is_joint = parked->moved_count <= FEW_MOVED;
    parked->moved_count = 0;
    parked->cost_ns = 0;
    parked->is_check_owed = false;
    if (!was_in_rounds && !rp_parked_are_in_rounds(observer))
        return;
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        if (task->phase == RP_TASK_PARKED && rp_parked_are_in_rounds(observer))
            plan(observer, task, 0);
        else if (task->phase == RP_TASK_PARKED && task->thread.cpu_ns != task->blocked_cpu_ns)
            look_now(observer, task);
    }
}

/* A thread that turns out to be busy is made active only once its interval is over. */
static void look_in_turn(struct rp_observer *observer, struct rp_task *task, bool is_clock_fresh)
{
    struct rp_rounds *rounds = &observer->parked.rounds;
    bool is_still = is_clock_fresh && task->thread.cpu_ns == task->blocked_cpu_ns;
    if (!is_still && !rp_parked_read_clock(observer, task))
        return;
    task->seen_ns = observer->now_ns;
    is_still = task->thread.cpu_ns == task->blocked_cpu_ns;
    if (task->is_waking || (!is_still && rp_task_is_main(observer, task))) {
        look_now(observer, task);
        return;
    }
    if (!is_still) {
        observer->parked.moved_count++;
        task->is_waking = !rp_task_is_light(observer, task);
        rp_running_observe(observer, task);
        rp_blocked_observe(
            observer, task,
            (struct rp_look){rp_rounds_time_ns(rounds, task->interval.first, observer->period_ns),
                             (task->interval.end - task->interval.first) * observer->period_ns});
        rp_task_put_away(observer, task);
    }
    rp_task_weigh_from_now(observer, task);
    if (task->phase == RP_TASK_PARKED)
        plan(observer, task, task->interval.end);
}

static void look_at_due(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    bool checks = parked->is_joint && parked->rounds.tick == parked->rounds.joint_tick;
    unsigned due_count = parked->rounds.due_counts[parked->rounds.tick];
    /* A main thread alone, at every tick, is not worth the two readings. */
    int64_t cpu_ns = checks || due_count > 1 ? rp_thread_cpu_ns(0) : -1;
    if (checks)
        check_together(observer);
    for (size_t i = 0; rp_rounds_take_due(&parked->rounds, &i); i++)
        look_in_turn(observer, rp_task_table_at(&observer->table, i), checks);
    if (cpu_ns >= 0)
        parked->cost_ns += rp_thread_cpu_ns(0) - cpu_ns;
}

void rp_parked_tick(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    if (rp_rounds_have_ended(&parked->rounds))
        begin_round(observer);
    rp_rounds_begin_tick(&parked->rounds, observer->now_ns);
    if (rp_parked_are_in_rounds(observer))
        look_at_due(observer);
    else if (parked->is_measured)
        check_together(observer);
    else
        read_all(observer, 0);
    rp_rounds_end_tick(&parked->rounds);
}

int64_t rp_parked_process_cpu_ns(struct rp_observer *observer)
{
    if (!observer->parked.is_measured)
        return observer->target->ops->process_cpu_ns(observer);
    return observer->tasks_cpu_ns + observer->own_cpu_ns + observer->parked.unexplained_ns;
}
