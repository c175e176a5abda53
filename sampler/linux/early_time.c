#include "sampler/linux/early_time.h"

#include <time.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/libc.h"

/* Most programs start within this, and are spared a sliver of time without stacks. */
#define MIN_EARLY_NS (5 * RP_MS)

static struct {
    long thread; /* 0 once it is of no more use */
    struct timespec time, process_cpu, thread_cpu;
} at_load;
static int64_t claimed_until_ns; /* 0 unless there is something to record */

void rp_early_time_read_clocks(void)
{
    at_load.thread = rp_syscall(SYS_gettid);
    rp_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &at_load.time);
    rp_syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &at_load.process_cpu);
    rp_syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &at_load.thread_cpu);
}

static int64_t as_ns(struct timespec time)
{
    return time.tv_sec * RP_SECOND + time.tv_nsec;
}

/* After dlopen there may be older threads, whose clocks were not read then. */
static bool are_all_younger(const struct rp_thread_scan *scan)
{
    int folder = rp_procfs_open_tasks();
    bool are_younger = scan->first_clock_count > 0;
    for (size_t i = 0; are_younger && i < scan->first_clock_count; i++) {
        int64_t birth_ns;
        are_younger = scan->first_clocks[i].id == at_load.thread ||
                      (rp_procfs_read_birth(folder, scan->first_clocks[i].id, &birth_ns) &&
                       birth_ns + RP_PROCFS_TICK_NS >= as_ns(at_load.time));
    }
    rp_sys_close(folder);
    return are_younger;
}

void rp_early_time_claim(struct rp_observer *observer, struct rp_totals *start)
{
    static bool was_called;
    const struct rp_plan *plan = observer->plan;
    bool is_unasked = plan->consent == RP_CONSENT_UNASKED || plan->purpose == RP_PURPOSE_LAUNCH;
    bool may_claim = is_unasked && !was_called && at_load.thread != 0;
    was_called = true;
    claimed_until_ns = 0;
    rp_libc_keep_load_hook();
    if (!may_claim || start->time_ns - as_ns(at_load.time) < MIN_EARLY_NS ||
        !are_all_younger(&observer->scan))
        return;
    claimed_until_ns = start->time_ns;
    start->time_ns = as_ns(at_load.time);
    start->process_cpu_ns = as_ns(at_load.process_cpu);
}

void rp_early_time_forget(void)
{
    at_load.thread = 0;
}

static struct rp_thread describe(const struct rp_observer *observer, struct rp_first_clock first)
{
    struct rp_thread thread = {.system_id = (uint64_t)first.id, .start_ns = as_ns(at_load.time)};
    int64_t birth_ns;
    if (first.id == at_load.thread) {
        thread.cpu_ns = as_ns(at_load.thread_cpu);
    } else {
        int64_t latest_ns = claimed_until_ns - first.cpu_ns;
        if (rp_procfs_read_birth(observer->task_folder, first.id, &birth_ns))
            latest_ns = RP_MIN(latest_ns, birth_ns + RP_PROCFS_TICK_NS / 2);
        thread.start_ns = RP_MAX(thread.start_ns, latest_ns);
    }
    rp_procfs_read_name(observer->task_folder, first.id, thread.name, sizeof thread.name);
    return thread;
}

/*
 * The early time is recorded as that of a thread which ended as the sampler started, and which has
 * no samples. In one record, the exporter would spread it over the stacks that come later.
 */
static void record_thread(struct rp_observer *observer, struct rp_first_clock first)
{
    struct rp_thread thread = describe(observer, first);
    rp_recorder_add(observer->recorder, &thread);
    thread.cpu_ns = RP_MAX(thread.cpu_ns, first.cpu_ns);
    rp_recorder_remove(observer->recorder, &thread, claimed_until_ns, claimed_until_ns);
    thread.start_ns = claimed_until_ns;
    rp_task_adopt(observer, first.id, thread);
}

static void check(struct rp_observer *observer, bool is_window_end)
{
    (void)is_window_end;
    if (claimed_until_ns == 0)
        return;
    for (size_t i = 0; i < observer->scan.first_clock_count; i++)
        record_thread(observer, observer->scan.first_clocks[i]);
    claimed_until_ns = 0;
    /* The loop will think that it overslept, which no thread has done from before its birth. */
    rp_running_drain(observer);
    rp_thread_scan_list(observer);
    for (struct rp_thread *thread = observer->recorder->threads; thread; thread = thread->next)
        rp_recorder_state(observer->recorder, thread, thread->start_ns, RP_THREAD_UNOBSERVED, NULL);
}

static void drain(struct rp_observer *observer)
{
    (void)observer;
}

static void ignore_task(struct rp_observer *observer, struct rp_task *task)
{
    (void)observer;
    (void)task;
}

const struct rp_source_ops rp_early_time_source = {drain, ignore_task, ignore_task, .check = check};
