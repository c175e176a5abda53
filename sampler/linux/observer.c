/* The Linux observer: its sources sample running threads, and /proc shows blocked ones. */
#include "sampler/observer.h"

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/random.h"
#include "base/sys.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/timer.h"
#include "sampler/os.h"
#include "sampler/watchdog.h"

#define MAX_RENAMED_PARKED 256 /* with more threads, a parked one's name is not read again */
#define MAX_HOLD_UP_NS (2 * RP_MS)
#define MAX_READINGS 3
#define USUAL_KERNEL_TICK_NS (4 * RP_MS)

static const char old_kernel_note[] = "Before Linux 5.10, or 5.16 on arm64, a CPU timer can "
                                      "interrupt a system call, so the program may see EINTR.";

static int64_t read_kernel_tick_ns(void)
{
    struct timespec resolution = {0};
    rp_syscall(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
    return resolution.tv_nsec > 0 ? resolution.tv_nsec : USUAL_KERNEL_TICK_NS;
}

struct rp_observer *rp_observer_new(struct rp_recorder *recorder, bool is_on_host_thread,
                                    struct rp_totals *start)
{
    struct rp_observer *observer = rp_sys_map(sizeof *observer);
    if (!observer)
        return NULL;
    observer->recorder = recorder;
    observer->plan = recorder->output.plan;
    struct rp_target *other = observer->plan->config->target;
    observer->target = other ? other : rp_self_target();
    observer->period_ns = observer->plan->period_ns;
    observer->random = rp_random_seed();
    observer->parked.rounds.random = rp_random_next(&observer->random);
    recorder->kernel_tick_ns = observer->kernel_tick_ns = read_kernel_tick_ns();
    observer->unwinder.sites.memory = &observer->memory;
    if (!observer->target->ops->start(observer, is_on_host_thread, start)) {
        rp_sys_unmap(observer, sizeof *observer);
        return NULL;
    }
    observer->scan.counted_ns = start->time_ns;
    return observer;
}

void rp_observer_free(struct rp_observer *observer)
{
    observer->target->ops->stop(observer);
    rp_task_table_free(&observer->table);
    rp_sys_unmap(observer, sizeof *observer);
}

bool rp_observer_attach(struct rp_observer *observer)
{
    observer->quirks = rp_quirks_of_this_kernel();
    if (observer->quirks.timers_interrupt_calls)
        rp_recorder_note(observer->recorder, old_kernel_note);
    if (!observer->target->ops->attach(observer))
        return false;
    observer->recorder->executable = rp_modules_executable(observer->unwinder.modules);
    rp_kept_perf_map_start(observer);
    return true;
}

void rp_observer_detach(struct rp_observer *observer)
{
    for (size_t i = 0; i < observer->table.used; i++)
        rp_task_close_files(rp_task_table_at(&observer->table, i));
    rp_kept_perf_map_stop(observer);
    observer->target->ops->detach(observer);
}

static void check_sources(struct rp_observer *observer, bool is_window_end)
{
    for (size_t i = 0; i < observer->source_count; i++)
        if (observer->sources[i]->check)
            observer->sources[i]->check(observer, is_window_end);
}

void rp_observer_begin(struct rp_observer *observer)
{
    observer->now_ns = rp_monotonic_ns();
    check_sources(observer, false);
    rp_running_drain(observer);
    rp_thread_scan_all(observer);
}

void rp_observer_secure_files(struct rp_observer *observer)
{
    rp_observer_begin(observer);
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        if (!rp_task_is_alive(task) || rp_task_open_file(observer, task) <= observer->max_kept_file)
            continue;
        rp_task_close_files(task);
        return;
    }
}

static void visit_busy(struct rp_observer *observer, bool observes, bool is_window_end)
{
    for (size_t slot = observer->table.busy_count; slot-- > 0;) {
        struct rp_task *task = rp_task_table_busy(&observer->table, slot);
        if (task->phase != RP_TASK_ACTIVE) {
            rp_task_reap(observer, task, is_window_end);
        } else if (!rp_task_read_clock(observer, task)) {
            continue;
        } else if (task->thread.cpu_ns == task->blocked_cpu_ns) {
            /* Between ticks, parking would cut short the last look of just those that are still. */
            if (!observes)
                continue;
            rp_wait_review_holder(observer, task, rp_observer_this_tick(observer));
            rp_task_consider_parking(observer, task);
        } else if (observes) {
            rp_running_observe(observer, task);
            rp_blocked_observe(observer, task, rp_observer_this_tick(observer));
            if (observer->now_ns >= task->name_due_ns)
                rp_task_refresh_name(observer, task);
            if (task->phase == RP_TASK_ACTIVE && task->thread.cpu_ns == task->blocked_cpu_ns)
                rp_task_consider_parking(observer, task);
        }
    }
}

/* A round may be longer than a hang. */
static void keep_watched_active(struct rp_observer *observer)
{
    for (size_t slot = 0; observer->parked.is_in_rounds && slot < rp_watchdog_slot_count();
         slot++) {
        int id = (int)rp_watchdog_current(slot).thread;
        struct rp_task *task = id ? rp_task_table_find(&observer->table, RP_BY_HOST_ID, id) : NULL;
        if (!task)
            continue;
        rp_task_activate(observer, task);
        task->watched_ns = observer->now_ns;
    }
}

void rp_observer_tick(struct rp_observer *observer, int64_t now_ns, double stretch)
{
    observer->now_ns = now_ns;
    observer->period_ns = (int64_t)((double)observer->plan->period_ns * stretch);
    observer->has_sample = observer->has_run = false;
    rp_running_drain(observer);
    keep_watched_active(observer);
    visit_busy(observer, true, false);
    rp_parked_tick(observer);
    rp_thread_scan_tick(observer);
    rp_kept_perf_map_look(observer, true);
    observer->sparse_look = (struct rp_look){0};
    for (size_t i = 0; i < observer->source_count; i++)
        if (observer->sources[i]->after_tick)
            observer->sources[i]->after_tick(observer);
}

void rp_observer_overslept(struct rp_observer *observer, int64_t since_ns, int64_t now_ns)
{
    observer->now_ns = now_ns;
    for (size_t i = 0; i < observer->table.used; i++) {
        struct rp_task *task = rp_task_table_at(&observer->table, i);
        int64_t cpu_ns = task->thread.cpu_ns;
        /* A look in a round stands for all of it, however late it comes. */
        if (task->phase == RP_TASK_PARKED && observer->parked.is_in_rounds &&
            !rp_task_is_main(observer, task))
            continue;
        if (!rp_task_is_alive(task) || !rp_task_read_clock(observer, task) ||
            task->thread.cpu_ns == task->blocked_cpu_ns)
            continue;
        rp_task_activate(observer, task);
        int64_t ran_until_ns = RP_MIN(now_ns, since_ns + task->thread.cpu_ns - cpu_ns);
        rp_recorder_state(observer->recorder, &task->thread, ran_until_ns, RP_THREAD_UNOBSERVED,
                          NULL);
    }
}

static void refresh_names(struct rp_observer *observer)
{
    struct rp_task_table *table = &observer->table;
    bool includes_parked = table->count <= MAX_RENAMED_PARKED;
    for (size_t i = 0; i < (includes_parked ? table->used : table->busy_count); i++) {
        struct rp_task *task =
            includes_parked ? rp_task_table_at(table, i) : rp_task_table_busy(table, i);
        if (rp_task_is_alive(task))
            rp_task_refresh_name(observer, task);
    }
}

static struct rp_totals read_totals(struct rp_observer *observer, bool is_window_end)
{
    const struct rp_target_ops *target = observer->target->ops;
    struct rp_totals totals;
    totals.own_cpu_ns = observer->own_cpu_ns = target->own_cpu_ns(observer);
    totals.process_cpu_ns =
        is_window_end ? target->process_cpu_ns(observer) : rp_parked_process_cpu_ns(observer);
    if (is_window_end && observer->parked.is_in_rounds && !observer->parked.is_joint)
        observer->parked.unchecked_ns += totals.process_cpu_ns - rp_parked_process_cpu_ns(observer);
    totals.time_ns = observer->settled_ns =
        observer->host_end_ns ? observer->host_end_ns : rp_monotonic_ns();
    return totals;
}

/*
 * What the host computes between the reading of its threads' clocks and of its own would count as
 * [unobserved] in this window, and again in the next. So a reading that was held up is repeated.
 */
static struct rp_totals read_all_clocks(struct rp_observer *observer)
{
    for (int attempt = 1;; attempt++) {
        /* A thread that has just gone missing has left its last word in the queue. */
        rp_running_drain(observer);
        int64_t own_ns = rp_thread_cpu_ns(0);
        int64_t began_ns = rp_monotonic_ns();
        visit_busy(observer, false, true);
        struct rp_totals totals = read_totals(observer, true);
        int64_t held_up_ns = totals.time_ns - began_ns - (rp_thread_cpu_ns(0) - own_ns);
        if (held_up_ns <= MAX_HOLD_UP_NS || attempt == MAX_READINGS)
            return totals;
    }
}

struct rp_totals rp_observer_settle(struct rp_observer *observer, enum rp_thoroughness how)
{
    bool is_window_end = how == RP_READ_ALL;
    if (is_window_end)
        refresh_names(observer);
    check_sources(observer, is_window_end);
    if (how != RP_JUST_TICKED) {
        observer->now_ns = rp_monotonic_ns();
        rp_running_drain(observer);
        if (is_window_end) {
            rp_thread_scan_all(observer);
        } else if (observer->parked.is_in_rounds) {
            /* Rounds keep to their own share of the budget, however rare ticks have become. */
            rp_parked_tick(observer);
            rp_thread_scan_tick(observer);
        }
        visit_busy(observer, false, false);
    }

    struct rp_totals totals =
        is_window_end ? read_all_clocks(observer) : read_totals(observer, false);
    for (size_t slot = 0; slot < observer->table.busy_count; slot++) {
        struct rp_task *task = rp_task_table_busy(&observer->table, slot);
        if (task->phase != RP_TASK_EXITED)
            rp_recorder_clock(observer->recorder, &task->thread, totals.time_ns);
    }
    rp_kept_perf_map_look(observer, false);
    if (is_window_end)
        rp_saved_names_write(observer);
    return totals;
}

bool rp_observer_has_threads(const struct rp_observer *observer)
{
    if (rp_libc_has_helper_thread() && rp_os_is_last_thread())
        return false;
    /* Without /proc, there may be threads that were never heard of. */
    return observer->live_count > 0 || observer->table.used == 0;
}
