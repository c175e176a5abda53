/*
 * Parked threads, which ticks do not visit one by one. A few are checked at every tick, and many in
 * rounds. While the process's CPU time, less that of the active threads, stands still, none has
 * run, and one reading stands for a look at each.
 */
#include "base/clock.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/timer.h"
#include "sampler/ticker.h"

/* The kernel walks every thread to read the process's clock, and cold caches make that dear. */
#define MANY_PARKED 512
#define MIN_PERIODS_WHEN_STILL 48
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
#define MAX_ROUND_NS (30 * RP_SECOND)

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
        if (observer->parked.is_in_rounds)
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
    if (!read_all(observer, MAX_READINGS))
        return;
    parked->unexplained_ns = unexplained_ns - (observer->tasks_cpu_ns - explained_ns);
    parked->unchecked_ns = 0;
}

void rp_parked_add(struct rp_observer *observer, struct rp_task *task)
{
    task->is_waking = false;
    observer->parked.may_await_locks |= task->lock.address != 0;
    rp_task_table_set_phase(&observer->table, task, RP_TASK_PARKED);
    if (!observer->parked.is_in_rounds)
        return;
    task->look = rp_rounds_join(&observer->parked.rounds, task->index, task->seen_ns);
    rp_wait_expire_holder(observer, task);
}

int64_t rp_parked_remove(struct rp_observer *observer, struct rp_task *task)
{
    if (task->phase != RP_TASK_PARKED || !observer->parked.is_in_rounds)
        return observer->now_ns;
    int64_t until_ns = rp_rounds_leave(&observer->parked.rounds, task->index, task->look);
    return rp_task_is_main(observer, task) ? observer->now_ns : until_ns;
}

static int64_t next_length_ns(const struct rp_observer *observer)
{
    const struct rp_parked *parked = &observer->parked;
    int64_t count = (int64_t)parked_count(observer);
    int64_t periods = 1 + (int64_t)observer->table.count / RP_THREADS_PER_TICK;
    if (parked->moved_count == 0 && count >= MANY_PARKED)
        periods = RP_MAX(periods, MIN_PERIODS_WHEN_STILL);
    /* Threads that are new since the last round will cost what those did. */
    int64_t cost_ns = parked->look_count == 0 ? 0
                                              : parked->cost_ns / parked->look_count *
                                                    RP_MAX(count, parked->look_count);
    return RP_MAX(periods * observer->plan->period_ns, RP_MIN(COST_FACTOR * cost_ns, MAX_ROUND_NS));
}

static void begin_round(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    bool was_in_rounds = parked->is_in_rounds;
    parked->is_measured = parked_count(observer) > FEW_PARKED;
    parked->is_in_rounds = parked->is_measured && observer->table.count >= RP_THREADS_PER_TICK;
    parked->is_check_owed = false;
    if (!was_in_rounds && !parked->is_in_rounds)
        return;
    rp_rounds_begin(&parked->rounds, observer->now_ns, next_length_ns(observer),
                    was_in_rounds && observer->now_ns - parked->rounds.end_ns < RP_OVERSLEPT_NS);
    parked->is_joint = parked->moved_count <= FEW_MOVED;
    parked->moved_count = parked->look_count = parked->waiter_count = 0;
    parked->cost_ns = 0;
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        if (task->phase != RP_TASK_PARKED)
            continue;
        if (parked->is_in_rounds && !task->is_waking) {
            task->look = rp_rounds_plan(&parked->rounds, i, parked->is_joint);
            rp_wait_expire_holder(observer, task);
        } else if (task->thread.cpu_ns != task->blocked_cpu_ns || task->is_waking) {
            rp_task_activate(observer, task);
        }
    }
}

/* A thread that turns out to be busy becomes active only when the round is over. */
static void look_in_turn(struct rp_observer *observer, struct rp_task *task, bool is_clock_fresh)
{
    observer->parked.look_count++;
    bool is_still = is_clock_fresh && task->thread.cpu_ns == task->blocked_cpu_ns;
    if (rp_task_is_main(observer, task))
        return;
    if (!is_still && !rp_parked_read_clock(observer, task)) {
        /* This look found it gone, so no earlier one stands for the round. */
        task->looked_until_ns = task->look.since_ns;
        return;
    }
    task->seen_ns = observer->now_ns;
    if (task->thread.cpu_ns != task->blocked_cpu_ns) {
        /* A first look says nothing of whether the thread is restless. */
        observer->parked.moved_count += task->looked_cpu_ns != 0;
        task->is_waking = !rp_task_is_light(observer, task);
        bool used_io_uring = task->uses_io_uring;
        rp_running_observe(observer, task);
        rp_blocked_observe(observer, task, task->look);
        /* Its timer must go at once. */
        if (task->uses_io_uring && !used_io_uring)
            rp_task_activate(observer, task);
        rp_recorder_clock(observer->recorder, &task->thread, observer->now_ns);
        observer->parked.may_await_locks |= task->lock.address != 0;
        rp_task_put_away(observer, task);
    } else {
        rp_wait_review_holder(observer, task, task->look);
    }
    if (task->awaits_holder &&
        observer->table.busy_count + observer->parked.waiter_count < RP_ACTIVE_COUNT_FOR_HOLDERS) {
        task->is_waking = true;
        observer->parked.waiter_count++;
    }
    rp_task_weigh_from_now(observer, task);
}

static void look_at_main(struct rp_observer *observer)
{
    struct rp_task *task =
        rp_task_table_find(&observer->table, RP_BY_ID, observer->target->process_id);
    if (!task || task->phase != RP_TASK_PARKED || !rp_task_read_clock(observer, task))
        return;
    if (task->thread.cpu_ns != task->blocked_cpu_ns)
        look_now(observer, task);
    else
        rp_wait_review_holder(observer, task, rp_observer_this_tick(observer));
}

/* No lock changes hands unless some thread runs. */
static void review_holders(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    if (!parked->may_await_locks || parked->reviewed_cpu_ns == observer->tasks_cpu_ns)
        return;
    parked->may_await_locks = false;
    parked->reviewed_cpu_ns = observer->tasks_cpu_ns;
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        if (task->phase != RP_TASK_PARKED || task->lock.address == 0)
            continue;
        parked->may_await_locks = true;
        rp_wait_review_holder(observer, task, rp_observer_this_tick(observer));
    }
}

static void look_at_due(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    bool checks = parked->is_joint && rp_rounds_is_joint_due(&parked->rounds, observer->now_ns);
    size_t index;
    if (!checks && !rp_rounds_take_due(&parked->rounds, observer->now_ns, &index))
        return;
    int64_t cpu_ns = rp_thread_cpu_ns(0);
    if (checks)
        check_together(observer);
    else
        look_in_turn(observer, rp_task_table_at(&observer->table, index), false);
    while (rp_rounds_take_due(&parked->rounds, observer->now_ns, &index))
        look_in_turn(observer, rp_task_table_at(&observer->table, index), checks);
    parked->cost_ns += rp_thread_cpu_ns(0) - cpu_ns;
}

void rp_parked_tick(struct rp_observer *observer)
{
    struct rp_parked *parked = &observer->parked;
    if (parked->is_in_rounds) {
        look_at_main(observer);
        look_at_due(observer);
    }
    if (!parked->is_in_rounds || observer->now_ns >= parked->rounds.end_ns)
        begin_round(observer);
    if (parked->is_in_rounds)
        return;
    if (parked->is_measured)
        check_together(observer);
    else
        read_all(observer, 0);
    review_holders(observer);
}

int64_t rp_parked_process_cpu_ns(struct rp_observer *observer)
{
    if (!observer->parked.is_measured)
        return observer->target->ops->process_cpu_ns(observer);
    return observer->tasks_cpu_ns + observer->own_cpu_ns + observer->parked.unexplained_ns +
           observer->parked.unchecked_ns;
}
