/* The kernel measures a thread's time in the run queue, and looks say at which stacks that was. */
#include "base/sys.h"
#include "sampler/linux/observer_state.h"

/* A thread that every look finds on a CPU has hardly queued. */
#define MAX_AGE_ON_CPU_NS (200 * RP_MS)
/* Of the descriptors that a sampler inside may keep, most are for files that it may lose. */
#define KEPT_FILE_PARTS 4
#define RECENT_TURNS 16
#define MOST_USUAL_TURNS 4

/* To an observer outside, the reading of the clock was one of this file. */
static bool is_read(struct rp_observer *observer, struct rp_task *task, bool is_on_cpu)
{
    if (observer->own_id == 0)
        return true;
    bool stays_on_cpu =
        is_on_cpu && task->thread.state == RP_THREAD_RUNNING && !task->thread.is_preempted;
    return !(stays_on_cpu && observer->now_ns - task->schedstat.looked_ns < MAX_AGE_ON_CPU_NS) &&
           rp_task_read_schedstat(observer, task, observer->max_kept_file / KEPT_FILE_PARTS);
}

static void set_total(struct rp_task *task, int64_t open_ns)
{
    const struct rp_task_schedstat *known = &task->schedstat;
    task->thread.queued_ns =
        RP_MAX(task->thread.queued_ns, known->looked.queued_ns - known->queued_base_ns + open_ns);
}

/*
 * The first turn in the queue since a wait was seen. All later ones fit between two looks. Those
 * that follow a preemption may be far longer, so then it is held near its usual length.
 */
static int64_t first_turn_ns(struct rp_task *task, struct rp_look look)
{
    struct rp_task_schedstat *known = &task->schedstat;
    int64_t queued_ns = RP_MAX(0, known->last.queued_ns - known->looked.queued_ns);
    int64_t turns = (int64_t)(known->last.arrivals - known->looked.arrivals);
    if (turns == 1)
        known->usual_turn_ns += (queued_ns - known->usual_turn_ns) / RECENT_TURNS;
    if (turns <= 1)
        return turns == 1 ? queued_ns : 0;
    int64_t likely_ns = queued_ns / turns;
    if (task->recently_queued > 0)
        likely_ns = RP_MIN(likely_ns, MOST_USUAL_TURNS * known->usual_turn_ns);
    return RP_MAX(likely_ns, queued_ns - 3 * (look.until_ns - look.since_ns) / 2);
}

void rp_run_queue_take_look(struct rp_observer *observer, struct rp_task *task, struct rp_look look,
                            bool is_on_cpu)
{
    struct rp_task_schedstat *known = &task->schedstat;
    /* A kernel that keeps no such counts shows zeros. */
    if (!is_read(observer, task, is_on_cpu) || known->last.arrivals == 0)
        return;
    if (known->queued_base_ns < 0)
        known->queued_base_ns = known->last.queued_ns;
    if (task->thread.has_queued_time && task->thread.state == RP_THREAD_BLOCKED)
        task->thread.woken_ns += first_turn_ns(task, look);
    known->looked = known->last;
    known->looked_ns = observer->now_ns;
    task->thread.has_queued_time = true;
    set_total(task, 0);
}

void rp_run_queue_extend(struct rp_observer *observer, struct rp_task *task)
{
    if (task->thread.has_queued_time)
        set_total(task, observer->now_ns - task->schedstat.looked_ns);
}

int64_t rp_observer_own_queued_ns(const struct rp_observer *observer)
{
    struct rp_schedstat reading = {0};
    int file = rp_procfs_open_task_file(observer->task_folder, observer->own_id, "schedstat");
    rp_procfs_read_schedstat(file, &reading);
    rp_sys_close(file);
    return reading.queued_ns;
}
