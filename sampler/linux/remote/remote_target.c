/* The observer's target when it is outside the host: its clocks are files in /proc. */
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/linux/remote/address_space.h"
#include "sampler/linux/remote/perf_source.h"
#include "sampler/linux/timer.h"

/* A thread that has queued for less than this part of a period is taken not to be queued now,
 * unless a look has lately found it so. */
#define NEGLIGIBLE_QUEUEING 50

static const char forbidden_note[] =
    "The observer may not read some threads' registers, so their waits have no stacks. That "
    "happens once a process changes its user or makes itself undumpable, and under Yama's "
    "ptrace_scope. Give rumprof CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE), or use "
    "--observer inside.";

int64_t rp_remote_main_thread_cpu_ns(const struct rp_remote *remote)
{
    struct rp_schedstat reading;
    int file = remote->folder < 0 ? -1 : rp_sys_open(remote->folder, "schedstat", O_RDONLY);
    bool is_read = rp_procfs_read_schedstat(file, &reading);
    rp_sys_close(file);
    return is_read ? reading.cpu_ns : -1;
}

/*
 * The kernel adds to a running thread's time only at its ticks. A thread that has come onto a CPU
 * since then gets one nanosecond in advance, so that it does not pass for one that is still
 * blocked.
 */
static int64_t thread_cpu_ns(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_task_schedstat *known = &task->schedstat;
    struct rp_schedstat before = known->last;
    if (observer->host_end_ns != 0 ||
        !rp_task_read_schedstat(observer, task, observer->max_kept_file))
        return -1;
    known->has_just_arrived = known->last.cpu_ns == before.cpu_ns &&
                              (known->has_just_arrived || known->last.arrivals != before.arrivals);
    int64_t cpu_ns = known->last.cpu_ns + known->has_just_arrived;
    /* The thread scan's reading may have had that nanosecond. */
    return cpu_ns + 1 == task->thread.cpu_ns ? cpu_ns + 1 : cpu_ns;
}

static int64_t process_cpu_ns(struct rp_observer *observer)
{
    struct rp_remote *remote = rp_remote_of(observer);
    int64_t cpu_ns = remote->end_ns ? -1 : rp_other_process_cpu_ns(remote->target.process_id);
    /* The last readings of its threads may be later than that of the process. */
    if (remote->end_ns != 0 && remote->start.time_ns != 0)
        cpu_ns = remote->start.process_cpu_ns + observer->tasks_cpu_ns -
                 remote->start.main_thread_cpu_ns;
    remote->last.process_cpu_ns = RP_MAX(remote->last.process_cpu_ns, cpu_ns);
    return remote->last.process_cpu_ns;
}

static int64_t own_cpu_ns(struct rp_observer *observer)
{
    (void)observer;
    return 0;
}

static bool is_on_cpu(struct rp_observer *observer, struct rp_task *task)
{
    (void)observer;
    return task->schedstat.has_just_arrived;
}

/*
 * A thread is on a CPU if it has come onto one more often than it has left. That is dear to read.
 */
static bool is_queued(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_task_schedstat *known = &task->schedstat;
    int64_t queued_ns = known->last.queued_ns - known->looked.queued_ns;
    if (task->thread.cpu_ns != task->looked_cpu_ns && task->recently_queued == 0 &&
        queued_ns < observer->period_ns / NEGLIGIBLE_QUEUEING)
        return false;
    struct rp_task_status status;
    return rp_procfs_read_status(observer->task_folder, task->keys[RP_BY_ID], &status) &&
           status.waits + status.preemptions >= known->last.arrivals;
}

/* An open `schedstat` stays with its thread. */
static bool is_replaced(struct rp_observer *observer, struct rp_task *task)
{
    (void)observer;
    (void)task;
    return false;
}

static int host_id(struct rp_observer *observer, int id)
{
    struct rp_task_status status;
    bool is_known = rp_remote_of(observer)->is_nested &&
                    rp_procfs_read_status(observer->task_folder, id, &status) &&
                    status.innermost_id != 0;
    return is_known ? (int)status.innermost_id : id;
}

static uint64_t loader_generation(struct rp_observer *observer)
{
    return rp_address_space_generation(rp_remote_of(observer)->space);
}

static bool start(struct rp_observer *observer, bool is_on_host_thread, struct rp_totals *totals)
{
    (void)is_on_host_thread;
    struct rp_remote *remote = rp_remote_of(observer);
    remote->observer = observer;
    remote->is_still = false;
    observer->sources[observer->source_count++] = &rp_stub_source;
    if (remote->choice != RP_SAMPLER_TIMER)
        observer->sources[observer->source_count++] = &rp_perf_source;
    observer->is_wrapped = remote->page && rp_stub_memory_state(remote) == RP_STUB_SAMPLES;
    observer->host_end_ns = remote->end_ns;
    rp_stub_memory_resume(remote, observer->period_ns);

    *totals = (struct rp_totals){remote->start.time_ns, remote->start.process_cpu_ns, 0};
    if (remote->start.time_ns == 0) {
        totals->time_ns = remote->end_ns ? remote->end_ns : rp_monotonic_ns();
        totals->process_cpu_ns = process_cpu_ns(observer);
        remote->last.time_ns = totals->time_ns;
    }
    return true;
}

static void stop(struct rp_observer *observer)
{
    struct rp_remote *remote = rp_remote_of(observer);
    rp_perf_close(observer);
    rp_address_space_close(remote->space);
    remote->space = NULL;
    remote->observer = NULL;
    rp_remote_rest(remote);
}

/* Any other thread is younger than the start, and counts from its birth. */
static void adopt_main_thread(struct rp_observer *observer)
{
    struct rp_remote *remote = rp_remote_of(observer);
    struct rp_thread thread = {.system_id = (uint64_t)remote->host_process_id,
                               .cpu_ns = remote->start.main_thread_cpu_ns};
    rp_procfs_read_name(observer->task_folder, remote->target.process_id, thread.name,
                        sizeof thread.name);
    struct rp_task *task = rp_task_adopt(observer, remote->target.process_id, thread);
    rp_task_set_clock(observer, task, remote->last.main_thread_cpu_ns);
    task->seen_ns = remote->start.time_ns;
    observer->scan.has_listed = true;
}

static bool attach(struct rp_observer *observer)
{
    struct rp_remote *remote = rp_remote_of(observer);
    observer->now_ns = rp_monotonic_ns();
    observer->own_folder = remote->folder;
    remote->kept_root = remote->kept_mounts = -1;
    observer->task_folder = remote->folder < 0 || remote->end_ns
                                ? -1
                                : rp_sys_open(remote->folder, "task", O_RDONLY | O_DIRECTORY);
    /* The rest are for windows and for the processes that are yet to come. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    observer->max_kept_file = (int)RP_MIN(files.rlim_cur / 4, INT_MAX);
    remote->target.perf = (struct rp_perf){&rp_remote_perf_ops, observer->max_kept_file, NULL};

    struct rp_module_event executable;
    if (remote->page)
        rp_stub_events_copy_module(&executable, &remote->page->executable, sizeof executable);
    remote->space = rp_address_space_open(observer, remote->page ? &executable : NULL);
    if (remote->space && remote->start.time_ns != 0)
        adopt_main_thread(observer);
    return remote->space;
}

static void detach(struct rp_observer *observer)
{
    rp_sys_close(observer->task_folder);
    rp_remote_release_root(rp_remote_of(observer));
}

const struct rp_target_ops rp_remote_target_ops = {
    .start = start,
    .stop = stop,
    .attach = attach,
    .detach = detach,
    .thread_cpu_ns = thread_cpu_ns,
    .process_cpu_ns = process_cpu_ns,
    .own_cpu_ns = own_cpu_ns,
    .is_on_cpu = is_on_cpu,
    .is_queued = is_queued,
    .is_replaced = is_replaced,
    .host_id = host_id,
    .loader_generation = loader_generation,
    .open_perf_map = rp_remote_open_perf_map,
    .forbidden_note = forbidden_note,
};
