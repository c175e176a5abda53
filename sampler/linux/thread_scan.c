/*
 * Keeps a tick's cost independent of the number of parked threads. While the process's CPU time,
 * less that of the active threads, stands still, no parked thread has run.
 */
#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/timer.h"

/* The kernel walks every thread to read the process's clock, so that is done only so often. */
#define THREADS_PER_TICK 64
/* With cold caches that walk is most of the cost, so very many that lie still get fewer. */
#define MANY_PARKED 512
#define MAX_TICKS_WHEN_STILL 48
/* So few are cheaper to read one by one. */
#define FEW_PARKED 12
/* The clocks are not read at one instant. A thread needs more than this to wake and block again. */
#define TOLERANCE_NS 1000
#define BEYOND_NOISE_NS (20 * RP_US)
#define MAX_READINGS 4
#define WRAPPED_COUNT_INTERVAL_NS (40 * RP_MS)
#define MAX_MISCOUNT_NS RP_SECOND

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

/*
 * After each of the first `rechecks` threads that have run, it asks whether any time is still
 * unexplained. False if it could stop for that reason.
 */
static bool read_parked(struct rp_observer *observer, int rechecks)
{
    size_t left = parked_count(observer);
    for (struct rp_task *task = observer->table.tasks; left > 0; task++) {
        if (task->phase != RP_TASK_PARKED)
            continue;
        left--;
        if (rp_task_read_clock(observer, task) && task->thread.cpu_ns != task->blocked_cpu_ns) {
            rp_task_activate(observer, task);
            rp_running_observe(observer, task);
            rp_blocked_observe(observer, task);
            if (rechecks-- > 0 && left > FEW_PARKED &&
                measure_unexplained(observer) <= observer->scan.unexplained_ns + TOLERANCE_NS)
                return false;
        }
    }
    return true;
}

static void read_first_clock(struct rp_thread_scan *scan, int id)
{
    int64_t cpu_ns = rp_thread_cpu_ns(id);
    if (cpu_ns >= 0 && scan->first_clock_count < RP_MAX_FIRST_CLOCKS)
        scan->first_clocks[scan->first_clock_count++] = (struct rp_first_clock){id, cpu_ns};
}

static void read_listed_clock(void *scan, const char *name)
{
    read_first_clock(scan, (int)rp_procfs_number(&name, 10));
}

void rp_thread_scan_read_first_clocks(struct rp_thread_scan *scan)
{
    int folder = rp_procfs_open_tasks();
    size_t count = rp_procfs_count_tasks(folder);
    if (count == 1)
        read_first_clock(scan, (int)rp_syscall(SYS_gettid));
    /* Listing very many would hold up the host. */
    if (count > 1 && count <= RP_MAX_FIRST_CLOCKS)
        rp_sys_list(folder, read_listed_clock, scan);
    rp_sys_close(folder);
}

/* If so, *cpu_ns goes back to its clock at the sampler's start, where that is known. */
static bool is_older_than_sampler(const struct rp_thread_scan *scan, int id, int64_t *cpu_ns)
{
    if (scan->has_listed)
        return false;
    for (size_t i = 0; i < scan->first_clock_count; i++) {
        if (scan->first_clocks[i].id == id) {
            *cpu_ns = RP_MIN(scan->first_clocks[i].cpu_ns, *cpu_ns);
            return true;
        }
    }
    /* Without a whole list from the start, whoever is here at the first listing may be. */
    return scan->first_clock_count == 0 || scan->first_clock_count == RP_MAX_FIRST_CLOCKS;
}

/* The last count may be long ago, and it misses a thread that has taken the place of another. */
static int64_t estimate_birth_ns(const struct rp_observer *observer, int id, int64_t now_ns)
{
    int64_t earliest_ns;
    if (!rp_procfs_read_birth(observer->task_folder, id, &earliest_ns))
        return (observer->scan.counted_ns + now_ns) / 2;
    return (earliest_ns + RP_MIN(now_ns, earliest_ns + RP_PROCFS_TICK_NS)) / 2;
}

static void adopt_listed(void *context, const char *name)
{
    struct rp_observer *observer = context;
    struct rp_thread_scan *scan = &observer->scan;
    int id = (int)rp_procfs_number(&name, 10);
    if (id == observer->own_id || rp_task_table_find(&observer->table, RP_BY_ID, id))
        return;
    struct rp_task unlisted = {.keys = {id}, .syscall_file = -1, .schedstat.file = -1};
    int64_t cpu_ns = rp_task_cpu_ns(observer, &unlisted), now_ns = rp_monotonic_ns(),
            first_cpu_ns = cpu_ns;
    rp_task_close_files(&unlisted);
    if (cpu_ns < 0)
        return;
    struct rp_thread thread = {.system_id = (uint64_t)observer->target->ops->host_id(observer, id)};
    if (is_older_than_sampler(scan, id, &first_cpu_ns))
        thread.cpu_ns = first_cpu_ns;
    else if (observer->table.count < RP_MAX_TASKS) /* spares a read for one that has no room */
        thread.start_ns = RP_MIN(now_ns - cpu_ns, estimate_birth_ns(observer, id, now_ns));
    struct rp_task *task = rp_task_adopt(observer, id, thread);
    if (!task) {
        scan->unfollowed++;
        return;
    }
    task->seen_ns = observer->now_ns;
    rp_task_set_clock(observer, task, cpu_ns);
    /* If it was not counted there yet, the next check only raises a false alarm. */
    if (scan->is_measured)
        scan->unexplained_ns -= cpu_ns;
    rp_task_refresh_name(observer, task);
    rp_running_observe(observer, task);
}

void rp_thread_scan_list(struct rp_observer *observer)
{
    struct rp_thread_scan *scan = &observer->scan;
    size_t was_unfollowed = scan->unfollowed;
    scan->unfollowed = 0;
    rp_sys_list(observer->task_folder, adopt_listed, observer);
    /* Under the wrappers, each thread past the limit was counted at its birth. */
    if (scan->unfollowed > was_unfollowed && !observer->is_wrapped)
        rp_recorder_lose(observer->recorder, RP_LOSS_THREAD_LIMIT,
                         scan->unfollowed - was_unfollowed);
    scan->has_listed = true;
}

/* A wrapped thread announces itself, given a moment, so few are left to find. */
static bool may_put_off_counting(const struct rp_observer *observer, int64_t for_ns)
{
    return observer->is_wrapped && observer->scan.has_listed && observer->live_count > 0 &&
           observer->now_ns - observer->scan.counted_ns < for_ns;
}

static void find_new_threads(struct rp_observer *observer, bool trusts_count)
{
    struct rp_thread_scan *scan = &observer->scan;
    size_t count = rp_procfs_count_tasks(observer->task_folder);
    if (count == 0)
        return;
    bool is_miscounted =
        count != observer->table.count + scan->unfollowed + (observer->own_id != 0);
    bool is_settled = scan->was_miscounted && !scan->saw_birth_or_exit;
    scan->saw_birth_or_exit = false;
    scan->was_miscounted =
        is_miscounted && !is_settled && may_put_off_counting(observer, MAX_MISCOUNT_NS);
    if (scan->was_miscounted)
        return;
    if (is_miscounted || !trusts_count)
        rp_thread_scan_list(observer);
    scan->has_listed = true;
    scan->counted_ns = observer->now_ns;
}

void rp_thread_scan_all(struct rp_observer *observer)
{
    read_parked(observer, 0);
    /* A thread that has taken another's place is found a tick later, and none may follow. */
    find_new_threads(observer, observer->is_wrapped);
}

static void check_parked_together(struct rp_observer *observer)
{
    struct rp_thread_scan *scan = &observer->scan;
    /* Further readings, on warm caches, are cheap and clear most false alarms. */
    int64_t unexplained_ns = INT64_MAX;
    for (int reading = 0; reading < MAX_READINGS; reading++) {
        int64_t measured_ns = measure_unexplained(observer);
        unexplained_ns = RP_MIN(unexplained_ns, measured_ns);
        if (unexplained_ns <= scan->unexplained_ns + TOLERANCE_NS) {
            scan->unexplained_ns = RP_MIN(scan->unexplained_ns, unexplained_ns + TOLERANCE_NS / 2);
            unsigned checks = MAX_TICKS_WHEN_STILL / (scan->ticks_until_due + 1);
            if (checks > 1 && parked_count(observer) >= MANY_PARKED)
                scan->checks_to_skip = checks - 1;
            return;
        }
        if (reading > 0 && unexplained_ns > scan->unexplained_ns + BEYOND_NOISE_NS)
            break;
    }
    /* What the parked threads turn out to have used is no longer unexplained. */
    int64_t explained_ns = observer->tasks_cpu_ns;
    if (read_parked(observer, MAX_READINGS))
        scan->unexplained_ns = unexplained_ns - (observer->tasks_cpu_ns - explained_ns);
}

void rp_thread_scan_tick(struct rp_observer *observer)
{
    struct rp_thread_scan *scan = &observer->scan;
    if (scan->ticks_until_due > 0 && observer->live_count > 0) {
        scan->ticks_until_due--;
        return;
    }
    scan->ticks_until_due = (unsigned)(observer->table.count / THREADS_PER_TICK);
    scan->is_measured = parked_count(observer) > FEW_PARKED;
    scan->is_check_owed &= scan->checks_to_skip > 0;
    if (scan->checks_to_skip > 0)
        scan->checks_to_skip--;
    else if (scan->is_measured)
        check_parked_together(observer);
    else
        read_parked(observer, 0);
    if (!may_put_off_counting(observer, WRAPPED_COUNT_INTERVAL_NS))
        find_new_threads(observer, true);
}

int64_t rp_thread_scan_process_cpu_ns(struct rp_observer *observer)
{
    if (!observer->scan.is_measured)
        return observer->target->ops->process_cpu_ns(observer);
    return observer->tasks_cpu_ns + observer->own_cpu_ns + observer->scan.unexplained_ns;
}
