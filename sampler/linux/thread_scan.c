/* Finds the threads that nobody announced. */
#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/timer.h"

#define WRAPPED_COUNT_INTERVAL_NS (40 * RP_MS)
#define MAX_MISCOUNT_NS RP_SECOND
/* Taking in thousands of new threads is dear, and rarer ticks do not slow it. */
#define LISTING_COST_FACTOR 25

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
    if (observer->parked.is_measured)
        observer->parked.unexplained_ns -= cpu_ns;
    rp_task_refresh_name(observer, task);
    rp_running_observe(observer, task);
    rp_task_park_if_crowded(observer, task);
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
    /* Nothing else would show soon which threads have ended. */
    if (is_miscounted && trusts_count && !observer->is_wrapped && observer->parked.is_in_rounds)
        rp_parked_read_all(observer);
    if (!trusts_count || (is_miscounted && observer->now_ns >= scan->list_due_ns)) {
        int64_t cpu_ns = rp_thread_cpu_ns(0);
        rp_thread_scan_list(observer);
        if (observer->parked.is_in_rounds)
            scan->list_due_ns =
                observer->now_ns + LISTING_COST_FACTOR * (rp_thread_cpu_ns(0) - cpu_ns);
    }
    scan->has_listed = true;
    scan->counted_ns = observer->now_ns;
}

void rp_thread_scan_all(struct rp_observer *observer)
{
    rp_parked_read_all(observer);
    /* A thread that has taken another's place is found a tick later, and none may follow. */
    find_new_threads(observer, observer->is_wrapped);
}

void rp_thread_scan_tick(struct rp_observer *observer)
{
    struct rp_thread_scan *scan = &observer->scan;
    if (observer->now_ns < scan->due_ns && observer->live_count > 0)
        return;
    scan->due_ns = observer->now_ns + (int64_t)(observer->table.count / RP_THREADS_PER_TICK) *
                                          observer->plan->period_ns;
    if (!may_put_off_counting(observer, WRAPPED_COUNT_INTERVAL_NS))
        find_new_threads(observer, true);
}
