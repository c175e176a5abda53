#include "sampler/linux/timer_source.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/random.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/own_queue.h"
#include "sampler/linux/stack_bounds.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"

#define REDRAW_PERIODS 100
#define REDRAW_PERIODS_IN_STEP 20 /* one period may pick the same few ticks of a loop */
#define SILENT_PERIODS 10         /* of CPU time without a sample, before the timer is suspect */
#define RETRY_PERIODS 2
#define HIDDEN_PERIODS 20         /* of CPU time with its mask unseen, before that is reported */
#define PATIENCE_NS (250 * RP_MS) /* for a thread that was preempted as it wrote an event */

static const char blocked_signal_note[] =
    "Some threads block SIGURG, so their CPU time is measured but has no stacks. Leave SIGURG "
    "unblocked, or load librumprof-preload.so, which keeps it open.";
static const char unwrapped_block_note[] =
    "Some threads block SIGURG in a way that the preload library cannot undo (a system call of "
    "their own, or a handler on a small alternate stack), so that CPU time has no stacks.";
static const char masked_waits_note[] =
    "Some threads were seen only in waits that hide their signal mask, such as sigwait or "
    "ppoll, so their CPU time is measured but has no stacks. Load librumprof-preload.so.";
static const char no_timer_note[] =
    "A CPU timer could not be created, so some CPU time is measured but has no stacks. Check the "
    "limit on pending signals (ulimit -i), and any seccomp filter.";
static const char signal_taken_note[] =
    "The program replaced the SIGURG handler, so CPU time is measured but has no stacks. Load "
    "librumprof-preload.so, which shares the signal.";
static const char signal_owned_note[] =
    "The program has a SIGURG handler that cannot be shared, as a library written in Go does, so "
    "CPU time is measured but has no stacks.";
static const char io_uring_note[] =
    "A thread waits in io_uring_enter, which a CPU timer can cut short. It has lost its timer, so "
    "its CPU time is measured but has no stacks.";
static const char piped_note[] =
    "A sandbox refuses process_vm_readv, so memory is read through a pipe, which costs more.";

static void drain(struct rp_observer *observer);

static int64_t cpu_until_check_ns(const struct rp_observer *observer, const struct rp_task *task)
{
    bool has_timer = task->keys[RP_BY_TIMER] >= 0;
    int64_t retry_ns = RETRY_PERIODS * observer->period_ns;
    if (!task->was_blocking)
        return has_timer ? SILENT_PERIODS * task->period_ns : retry_ns;
    int64_t blocking_ns = task->thread.cpu_ns - task->blocking_cpu_ns;
    if (has_timer || blocking_ns >= retry_ns)
        return retry_ns;
    /* Every thread begins with its signals blocked, so the steps start small, and double. */
    return RP_MIN(blocking_ns + 1, retry_ns - blocking_ns);
}

static void expect_sample(const struct rp_observer *observer, struct rp_task *task)
{
    task->check_cpu_ns = task->thread.cpu_ns + cpu_until_check_ns(observer, task);
}

static void arm(struct rp_observer *observer, struct rp_task *task)
{
    task->earlier_period_ns = task->period_ns;
    task->period_ns = rp_timer_arm(task->keys[RP_BY_TIMER], observer->period_ns,
                                   rp_random_next(&observer->random));
    task->armed_ns = rp_monotonic_ns();
    task->weight_since_armed_ns = task->silent_user_ns = 0;
}

static void drop_timer(struct rp_observer *observer, struct rp_task *task)
{
    rp_timer_delete(task->keys[RP_BY_TIMER]);
    rp_task_table_set_timer(&observer->table, task, -1);
}

/* A reason is told only at its second check, when perf has had its turn. */
static void count_untimed(struct rp_observer *observer, struct rp_task *task, const char *note)
{
    if (task->untimed_note && !task->perf)
        rp_running_count_untimed(observer, task, note);
    task->untimed_note = note;
}

static void count_without_timer(struct rp_observer *observer, struct rp_task *task)
{
    /* A thread that has just ended needs none. */
    if (rp_thread_cpu_ns(task->keys[RP_BY_ID]) >= 0)
        count_untimed(observer, task, no_timer_note);
}

static void create_timer(struct rp_observer *observer, struct rp_task *task)
{
    int timer = rp_timer_create(task->keys[RP_BY_ID], task->bounds, RP_SIGNAL);
    if (timer >= 0) {
        rp_task_table_set_timer(&observer->table, task, timer);
        task->hidden_cpu_ns = 0;
        task->untimed_note = NULL;
        rp_thread_hooks_lend_timer(task->keys[RP_BY_ID], timer);
        arm(observer, task);
    } else {
        count_without_timer(observer, task);
    }
}

/*
 * A timer that fires while its signal is ignored, however briefly, may look armed and stay silent.
 * So does one whose thread is in a long system call, but that thread's user time stands still.
 */
static bool has_fallen_silent(struct rp_task *task)
{
    int64_t user_ns = rp_thread_user_ns(task->keys[RP_BY_ID]);
    if (task->silent_user_ns == 0)
        task->silent_user_ns = user_ns + SILENT_PERIODS * RP_MAX(task->period_ns, RP_MS) / 2;
    return user_ns > task->silent_user_ns;
}

/* One look proves little: libc blocks all signals for a moment, as when it starts a thread. */
static void take_blocked_signal(struct rp_observer *observer, struct rp_task *task)
{
    if (!task->was_blocking) {
        task->was_blocking = true;
        task->blocking_cpu_ns = task->thread.cpu_ns;
    } else if (task->keys[RP_BY_TIMER] >= 0 ||
               task->thread.cpu_ns >= task->blocking_cpu_ns + RETRY_PERIODS * observer->period_ns) {
        drop_timer(observer, task);
        count_untimed(observer, task,
                      observer->is_wrapped ? unwrapped_block_note : blocked_signal_note);
    }
}

static void take_hidden_mask(struct rp_observer *observer, struct rp_task *task)
{
    if (task->hidden_cpu_ns == 0)
        task->hidden_cpu_ns = task->thread.cpu_ns;
    if (!task->is_counted_untimed &&
        task->thread.cpu_ns > task->hidden_cpu_ns + HIDDEN_PERIODS * observer->period_ns)
        count_untimed(observer, task, masked_waits_note);
}

/* Gives the task a timer if it may have one, or takes away one that cannot be heard. */
static void check_timer(struct rp_observer *observer, struct rp_task *task)
{
    int timer = task->keys[RP_BY_TIMER];
    if (timer >= 0 && (rp_timer_health(timer) != RP_TIMER_ARMED || has_fallen_silent(task)))
        drop_timer(observer, task);
    bool needs_timer = task->keys[RP_BY_TIMER] < 0;
    /* The wrappers keep our signal open whatever the host asks for. */
    enum rp_mask mask =
        rp_mask_read(observer, task, needs_timer && !observer->is_wrapped && !task->awaits_timer);
    if (task->awaits_timer && mask == RP_MASK_UNREADABLE)
        mask = RP_MASK_OPEN;
    task->awaits_timer = false;
    if (mask == RP_MASK_BLOCKS)
        take_blocked_signal(observer, task);
    else if (mask == RP_MASK_HIDDEN)
        take_hidden_mask(observer, task);
    else if (mask != RP_MASK_UNSURE)
        task->was_blocking = false;
    if (mask == RP_MASK_OPEN && needs_timer && !task->uses_io_uring)
        create_timer(observer, task);
    if (mask == RP_MASK_UNREADABLE && task->keys[RP_BY_TIMER] < 0 && task->check_cpu_ns != 0)
        count_without_timer(observer, task);
    if ((mask == RP_MASK_HIDDEN || mask == RP_MASK_UNSURE) && !task->untimed_note)
        task->check_cpu_ns = task->thread.cpu_ns + 1;
    else
        expect_sample(observer, task);
}

static void drop_all_timers(struct rp_observer *observer)
{
    rp_thread_hooks_set_period(0);
    /* The timers of threads that have only just announced themselves are still in the queue. */
    drain(observer);
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        if (task->phase == RP_TASK_FREE)
            continue;
        drop_timer(observer, task);
        task->check_cpu_ns = task->thread.cpu_ns;
        task->is_sampled = false;
    }
}

static void check_signal(struct rp_observer *observer)
{
    enum rp_signal_owner owner = rp_host_signal_check();
    bool is_newly_lost = owner != RP_SIGNAL_OURS && !observer->is_signal_taken;
    observer->is_signal_taken = owner != RP_SIGNAL_OURS;
    if (is_newly_lost)
        drop_all_timers(observer);
    if (owner == RP_SIGNAL_NOBODYS && rp_host_signal_retake())
        observer->is_signal_taken = false;
    rp_thread_hooks_set_period(observer->is_signal_taken ? 0 : observer->period_ns);
}

/* Arming anew forgets expiries that a long system call has not yet delivered, so it is rare. */
static bool needs_redraw(const struct rp_observer *observer, const struct rp_task *task,
                         const struct rp_sample_event *sample)
{
    bool is_off_budget = 4 * llabs(task->period_ns - observer->period_ns) > observer->period_ns;
    int periods = task->evades_timer ? REDRAW_PERIODS_IN_STEP : REDRAW_PERIODS;
    return is_off_budget ||
           (sample->overruns == 0 && task->weight_since_armed_ns > periods * task->period_ns);
}

static void take_sample(struct rp_observer *observer, const struct rp_sample_event *sample)
{
    struct rp_task *task = rp_task_table_find(&observer->table, RP_BY_TIMER, sample->timer);
    if (!task)
        return;
    /* The queue may still hold samples from before the timer was armed anew. */
    bool is_earlier = sample->time_ns < task->armed_ns && task->earlier_period_ns != 0;
    int64_t weight_ns = (is_earlier ? task->earlier_period_ns : task->period_ns) *
                        (1 + (int64_t)RP_MAX(0, sample->overruns));
    rp_running_take_sample(observer, task, sample, sample->bytes, weight_ns);
    if (!observer->is_wrapped && !observer->has_small_alternate_stack &&
        rp_host_signal_is_small_stack(sample->alternate_stack_size)) {
        observer->has_small_alternate_stack = true;
        rp_host_signal_shield_handlers();
    }
    observer->has_sample = true;
    task->weight_since_armed_ns += weight_ns;
    task->is_sampled = true;
    task->untimed_note = NULL;
    task->was_blocking = false;
    task->silent_user_ns = 0;
    if (!is_earlier && needs_redraw(observer, task, sample))
        arm(observer, task);
}

static void take_birth(struct rp_observer *observer, const struct rp_life_event *birth)
{
    struct rp_task *task = rp_running_take_birth(observer, birth->task, birth);
    /* The thread scan may have met it first, and given it a timer. */
    if (task)
        drop_timer(observer, task);
    if (!task || observer->is_signal_taken) {
        rp_timer_delete(birth->timer);
    } else {
        rp_task_table_set_timer(&observer->table, task, birth->timer);
        task->period_ns = birth->period_ns;
    }
    if (task) {
        task->bounds = birth->bounds;
        task->is_timed = !task->untimed_note;
        task->awaits_timer = birth->defers_timer;
        expect_sample(observer, task);
        if (task->awaits_timer)
            task->check_cpu_ns = task->thread.cpu_ns;
    }
}

static void take_exit(struct rp_observer *observer, const struct rp_life_event *exit)
{
    struct rp_task *task = rp_task_table_find(&observer->table, RP_BY_ID, exit->task);
    if (task && exit->timer == task->keys[RP_BY_TIMER])
        rp_task_table_set_timer(&observer->table, task, -1);
    rp_running_take_exit(observer, task, exit);
}

static void take_event(void *observer, uint32_t kind, const void *event, size_t size)
{
    (void)size;
    if (kind == RP_EVENT_SAMPLE)
        take_sample(observer, event);
    else if (kind == RP_EVENT_BIRTH)
        take_birth(observer, event);
    else
        take_exit(observer, event);
}

static void drain(struct rp_observer *observer)
{
    /* The first visit is for a half that a handler was still writing to the last time. */
    for (int i = 0; i < 2; i++) {
        if (i == 1)
            rp_own_queue_cut();
        rp_modules_begin_round(observer->unwinder.modules, observer->now_ns);
        if (!rp_own_queue_visit(take_event, observer))
            break;
    }
    rp_recorder_lose(observer->recorder, RP_LOSS_QUEUE_FULL, rp_own_queue_take_drops());
    rp_own_queue_grow(observer->live_count, observer->now_ns);
}

/* NULL if the task may have a timer. */
static const char *why_barred(const struct rp_observer *observer, const struct rp_task *task)
{
    if (observer->is_signal_taken)
        return observer->is_wrapped ? signal_owned_note : signal_taken_note;
    return task->uses_io_uring ? io_uring_note : NULL;
}

static void observe(struct rp_observer *observer, struct rp_task *task)
{
    if (task->bounds == 0)
        task->bounds = task->keys[RP_BY_ID] == observer->target->process_id ? rp_main_stack_bounds()
                                                                            : RP_BOUNDS_UNKNOWN;
    const char *reason = why_barred(observer, task);
    bool is_due = task->thread.cpu_ns >= task->check_cpu_ns;
    if (reason && (is_due || !task->untimed_note)) {
        count_untimed(observer, task, reason);
        task->check_cpu_ns = task->thread.cpu_ns + RETRY_PERIODS * observer->period_ns;
    } else if (task->is_sampled) {
        expect_sample(observer, task);
    } else if (is_due) {
        check_timer(observer, task);
    }
    task->is_timed = !task->untimed_note;
    task->is_sampled = false;
}

/* While they are still in that wait: they are not observed again until they have run. */
static void drop_io_uring_timers(struct rp_observer *observer)
{
    for (size_t slot = 0; slot < observer->table.busy_count; slot++) {
        struct rp_task *task = rp_task_table_busy(&observer->table, slot);
        if (task->uses_io_uring && task->keys[RP_BY_TIMER] >= 0)
            drop_timer(observer, task);
    }
}

static void after_tick(struct rp_observer *observer)
{
    drop_io_uring_timers(observer);
    /* Without the wrappers, a host can take the signal at any time. A sample shows it has not. */
    if (observer->has_run && !observer->has_sample && !observer->is_wrapped)
        check_signal(observer);
    else if (!observer->is_signal_taken)
        rp_thread_hooks_set_period(observer->period_ns);
}

static void check(struct rp_observer *observer, bool is_window_end)
{
    check_signal(observer);
    if (observer->has_small_alternate_stack)
        rp_host_signal_shield_handlers();
    if (observer->memory.piped)
        rp_recorder_note(observer->recorder, piped_note);
    if (is_window_end)
        rp_own_queue_trim();
}

const struct rp_source_ops rp_timer_source = {drain, observe, drop_timer, after_tick, check};

bool rp_timer_source_open(void)
{
    return rp_own_queue_open();
}

static void delete_announced_timer(void *context, uint32_t kind, const void *event, size_t size)
{
    (void)context;
    (void)size;
    if (kind == RP_EVENT_BIRTH)
        rp_timer_delete(((const struct rp_life_event *)event)->timer);
}

void rp_timer_source_close(struct rp_observer *observer)
{
    rp_own_queue_close();
    /* One unfinished event hides its whole half, and those timers would fire for ever. */
    int64_t deadline_ns = rp_monotonic_ns() + PATIENCE_NS;
    for (int half = 0; half < 2; half++) {
        rp_own_queue_cut();
        while (!rp_own_queue_visit(delete_announced_timer, NULL) && rp_monotonic_ns() < deadline_ns)
            rp_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50 * RP_US}, NULL);
    }
    for (size_t i = 0; i < observer->table.used; i++)
        rp_timer_delete(rp_task_table_at(&observer->table, i)->keys[RP_BY_TIMER]);
}
