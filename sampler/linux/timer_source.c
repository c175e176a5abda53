/* Running threads: their timers, and the events that they queue. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/worker.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"

#define REDRAW_PERIODS 100
#define SILENT_PERIODS 10 /* of CPU time without a sample, before the timer is suspect */
#define RETRY_PERIODS 2
#define HIDDEN_PERIODS 20 /* of CPU time with its mask unseen, before that is reported */
#define FIRST_NAME_AGE_NS (150 * RP_MS)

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
static const char refused_note[] =
    "A sandbox refuses process_vm_readv, so running threads that are not on a known stack show "
    "only their leaf.";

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
    task->period_ns = rp_timer_arm(task->keys[RP_BY_TIMER], observer->period_ns,
                                   rp_random_next(&observer->random));
    task->weight_since_armed_ns = task->silent_user_ns = 0;
}

void rp_running_drop_timer(struct rp_observer *observer, struct rp_task *task)
{
    rp_timer_delete(task->keys[RP_BY_TIMER]);
    rp_task_table_set_timer(&observer->table, task, -1);
}

static void count_untimed(struct rp_observer *observer, struct rp_task *task, const char *note)
{
    /* The service's threads block every signal, and their stacks are not wanted. */
    if (!task->is_counted_untimed)
        rp_task_refresh_name(observer, task);
    if (rp_is_service_thread(task->thread.name))
        return;
    rp_recorder_note(observer->recorder, note);
    rp_recorder_lose(observer->recorder, RP_LOSS_THREAD_WITHOUT_TIMER, !task->is_counted_untimed);
    task->is_counted_untimed = true;
}

static void count_without_timer(struct rp_observer *observer, struct rp_task *task)
{
    /* A thread that has just ended needs none. */
    if (rp_thread_cpu_ns(task->keys[RP_BY_ID]) >= 0)
        count_untimed(observer, task, no_timer_note);
}

static void create_timer(struct rp_observer *observer, struct rp_task *task)
{
    int timer = rp_timer_create(task->keys[RP_BY_ID], task->bounds);
    if (timer >= 0) {
        rp_task_table_set_timer(&observer->table, task, timer);
        task->hidden_cpu_ns = 0;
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
        rp_running_drop_timer(observer, task);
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
        rp_running_drop_timer(observer, task);
    bool needs_timer = task->keys[RP_BY_TIMER] < 0 && !observer->is_signal_taken;
    /* The wrappers keep our signal open whatever the host asks for. */
    enum rp_mask mask = rp_mask_read(observer, task, needs_timer && !observer->is_wrapped);
    if (mask == RP_MASK_BLOCKS)
        take_blocked_signal(observer, task);
    else if (mask == RP_MASK_HIDDEN)
        take_hidden_mask(observer, task);
    else if (mask != RP_MASK_UNSURE)
        task->was_blocking = false;
    if (mask == RP_MASK_OPEN && needs_timer)
        create_timer(observer, task);
    if (mask == RP_MASK_UNREADABLE && task->keys[RP_BY_TIMER] < 0 && task->check_cpu_ns != 0)
        count_without_timer(observer, task);
    if ((mask == RP_MASK_HIDDEN || mask == RP_MASK_UNSURE) && !task->is_counted_untimed)
        task->check_cpu_ns = task->thread.cpu_ns + 1;
    else
        expect_sample(observer, task);
}

static void drop_all_timers(struct rp_observer *observer)
{
    rp_thread_hooks_set_period(0);
    /* The timers of threads that have only just announced themselves are still in the queue. */
    rp_running_drain(observer);
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = &observer->table.tasks[i];
        if (task->phase == RP_TASK_FREE)
            continue;
        rp_running_drop_timer(observer, task);
        task->check_cpu_ns = task->thread.cpu_ns;
        task->is_sampled = false;
    }
}

void rp_running_check_signal(struct rp_observer *observer)
{
    enum rp_signal_owner owner = rp_host_signal_check();
    bool is_newly_lost = owner != RP_SIGNAL_OURS && !observer->is_signal_taken;
    observer->is_signal_taken = owner != RP_SIGNAL_OURS;
    if (is_newly_lost)
        drop_all_timers(observer);
    if (owner == RP_SIGNAL_NOBODYS && rp_host_signal_retake())
        observer->is_signal_taken = false;
    rp_thread_hooks_set_period(observer->is_signal_taken ? 0 : observer->period_ns);
    if (is_newly_lost && observer->is_signal_taken)
        rp_recorder_note(observer->recorder,
                         observer->is_wrapped ? signal_owned_note : signal_taken_note);
}

/* Arming anew forgets expiries that a long system call has not yet delivered, so it is rare. */
static bool needs_redraw(const struct rp_observer *observer, const struct rp_task *task,
                         const struct rp_sample_event *sample)
{
    bool is_off_budget = 4 * llabs(task->period_ns - observer->period_ns) > observer->period_ns;
    return is_off_budget || (sample->overruns == 0 &&
                             task->weight_since_armed_ns > REDRAW_PERIODS * task->period_ns);
}

static void take_sample(struct rp_observer *observer, const struct rp_sample_event *sample)
{
    struct rp_task *task = rp_task_table_find(&observer->table, RP_BY_TIMER, sample->timer);
    if (!task)
        return;
    struct rp_stack_view stack = {
        .parts = {{sample->parts[0].address, sample->parts[0].size, sample->bytes},
                  {sample->parts[1].address, sample->parts[1].size,
                   sample->bytes + sample->parts[0].size}},
        .is_cut = sample->is_cut,
    };
    rp_modules_set_moment(observer->unwinder.modules, sample->time_ns, sample->loader_generation);
    rp_unwind(&observer->unwinder, &sample->registers, &stack, &observer->trace);
    observer->trace.labels_size = sample->labels_size;
    rp_arch_copy(observer->trace.labels, stack.parts[1].bytes + stack.parts[1].size,
                 sample->labels_size);
    int64_t weight_ns = task->period_ns * (1 + (int64_t)RP_MAX(0, sample->overruns));
    rp_recorder_running(observer->recorder, &task->thread, sample->time_ns, &observer->trace,
                        weight_ns);
    if (sample->was_refused)
        rp_recorder_note(observer->recorder, refused_note);
    if (!observer->is_wrapped && !observer->has_small_alternate_stack &&
        rp_host_signal_is_small_stack(sample->alternate_stack_size)) {
        observer->has_small_alternate_stack = true;
        rp_host_signal_shield_handlers();
    }
    observer->has_sample = true;
    task->seen_ns = RP_MAX(task->seen_ns, sample->time_ns);
    task->weight_since_armed_ns += weight_ns;
    task->is_sampled = true;
    task->was_blocking = false;
    task->silent_user_ns = 0;
    rp_task_activate(observer, task);
    if (needs_redraw(observer, task, sample))
        arm(observer, task);
}

static struct rp_task *task_for_birth(struct rp_observer *observer,
                                      const struct rp_life_event *birth)
{
    struct rp_task *task = rp_task_table_find(&observer->table, RP_BY_ID, birth->task);
    /* The thread scan may have met it before it could speak. */
    if (task && !task->is_announced && task->phase != RP_TASK_EXITED &&
        (task->phase != RP_TASK_MISSING || task->missed_ns > birth->time_ns)) {
        rp_running_drop_timer(observer, task);
        rp_recorder_set_start_routine(observer->recorder, &task->thread, birth->start_routine);
        return task;
    }
    struct rp_thread thread = {
        .system_id = (uint64_t)birth->task,
        .start_routine = birth->start_routine,
        .start_ns = birth->is_older ? 0 : birth->time_ns - birth->cpu_ns,
        .cpu_ns = birth->is_older ? birth->cpu_ns : 0,
    };
    rp_arch_copy(thread.name, birth->name, sizeof birth->name - 1);
    if (task && task->phase != RP_TASK_EXITED)
        rp_task_end(observer, task, thread.start_ns);
    if (task)
        rp_task_table_remove(&observer->table, task);
    return rp_task_adopt(observer, thread);
}

static void take_birth(struct rp_observer *observer, const struct rp_life_event *birth)
{
    struct rp_task *task = task_for_birth(observer, birth);
    if (!task || observer->is_signal_taken) {
        rp_timer_delete(birth->timer);
    } else {
        rp_task_table_set_timer(&observer->table, task, birth->timer);
        task->period_ns = birth->period_ns;
    }
    if (!task) {
        rp_recorder_lose(observer->recorder, RP_LOSS_THREAD_LIMIT, 1);
        return;
    }
    task->is_announced = true;
    /* Its exit will bring its name too. */
    task->name_due_ns = birth->time_ns + FIRST_NAME_AGE_NS;
    task->bounds = birth->bounds;
    task->seen_ns = birth->time_ns;
    rp_task_set_clock(observer, task, birth->cpu_ns);
    expect_sample(observer, task);
}

static void take_exit(struct rp_observer *observer, const struct rp_life_event *exit)
{
    struct rp_task *task = rp_task_table_find(&observer->table, RP_BY_ID, exit->task);
    if (!task || task->phase == RP_TASK_EXITED)
        return;
    if (exit->timer == task->keys[RP_BY_TIMER])
        rp_task_table_set_timer(&observer->table, task, -1);
    rp_task_set_clock(observer, task, exit->cpu_ns);
    rp_recorder_rename(observer->recorder, &task->thread, exit->name);
    task->seen_ns = exit->time_ns;
    rp_task_end(observer, task, exit->time_ns);
}

static void take_event(void *context, const struct rp_event *event)
{
    struct rp_observer *observer = context;
    observer->scan.saw_birth_or_exit |= event->kind != RP_EVENT_SAMPLE;
    if (event->kind == RP_EVENT_SAMPLE)
        take_sample(observer, (const struct rp_sample_event *)event);
    else if (event->kind == RP_EVENT_BIRTH)
        take_birth(observer, (const struct rp_life_event *)event);
    else
        take_exit(observer, (const struct rp_life_event *)event);
}

void rp_running_drain(struct rp_observer *observer)
{
    /* The first visit is for a half that a handler was still writing to the last time. */
    for (int i = 0; i < 2; i++) {
        if (i == 1)
            rp_queue_cut();
        rp_modules_begin_round(observer->unwinder.modules, observer->now_ns);
        if (!rp_queue_visit(take_event, observer))
            break;
    }
    rp_recorder_lose(observer->recorder, RP_LOSS_QUEUE_FULL, rp_queue_take_drops());
}

void rp_running_observe(struct rp_observer *observer, struct rp_task *task)
{
    if (task->is_sampled)
        expect_sample(observer, task);
    else if (task->thread.cpu_ns >= task->check_cpu_ns)
        check_timer(observer, task);
    task->is_sampled = false;
}
