/* A followed thread's life, from adoption through parking to its end. */
#include <errno.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/procfs.h"

#define MIN_PATIENCE 8
#define MAX_PATIENCE 512
#define ROOMY_ACTIVE_COUNT 64
#define CROWDED_ACTIVE_COUNT 256
#define LIGHT_LOAD 50 /* one part of a core in so many */
#define MAX_NAME_AGE_NS (2 * RP_SECOND)
#define MAX_PARKED_NAME_AGE_NS (10 * RP_SECOND)

struct rp_task *rp_task_adopt(struct rp_observer *observer, int id, struct rp_thread thread)
{
    struct rp_task *task = rp_task_table_add(&observer->table, id);
    if (!task)
        return NULL;
    task->thread = thread;
    rp_task_table_set_host_id(&observer->table, task, (int)thread.system_id);
    task->patience = MIN_PATIENCE;
    task->adopted_ns = observer->now_ns;
    task->seen_ns = thread.start_ns;
    task->schedstat.queued_base_ns = thread.cpu_ns == 0 ? 0 : -1;
    rp_task_weigh_from_now(observer, task);
    observer->live_count++;
    observer->tasks_cpu_ns += thread.cpu_ns;
    rp_recorder_add(observer->recorder, &task->thread);
    return task;
}

void rp_task_set_clock(struct rp_observer *observer, struct rp_task *task, int64_t cpu_ns)
{
    if (cpu_ns <= task->thread.cpu_ns)
        return;
    task->moved_ns = observer->now_ns;
    observer->tasks_cpu_ns += cpu_ns - task->thread.cpu_ns;
    task->thread.cpu_ns = cpu_ns;
}

bool rp_task_read_clock(struct rp_observer *observer, struct rp_task *task)
{
    int64_t cpu_ns = rp_task_cpu_ns(observer, task);
    /* A parked task may have been dead for long, and its id reused. */
    task->is_replaced = cpu_ns > task->thread.cpu_ns && task->phase == RP_TASK_PARKED &&
                        observer->target->ops->is_replaced(observer, task);
    if (cpu_ns < task->thread.cpu_ns || task->is_replaced) {
        rp_task_miss(observer, task);
        return false;
    }
    rp_task_set_clock(observer, task, cpu_ns);
    task->seen_ns = observer->now_ns;
    return true;
}

void rp_task_activate(struct rp_observer *observer, struct rp_task *task)
{
    if (task->phase != RP_TASK_PARKED)
        return;
    /* Each false alarm costs a look at every parked task, so a restless one waits longer. */
    task->patience = (uint16_t)RP_MIN(2 * task->patience, MAX_PATIENCE);
    task->moved_ns = observer->now_ns;
    rp_task_weigh_from_now(observer, task);
    rp_parked_remove(observer, task);
    rp_task_table_set_phase(&observer->table, task, RP_TASK_ACTIVE);
}

void rp_task_weigh_from_now(struct rp_observer *observer, struct rp_task *task)
{
    task->weighed_ns = observer->now_ns;
    task->weighed_cpu_ns = task->thread.cpu_ns;
}

bool rp_task_is_light(const struct rp_observer *observer, const struct rp_task *task)
{
    return task->thread.cpu_ns - task->weighed_cpu_ns <
           (observer->now_ns - task->weighed_ns) / LIGHT_LOAD;
}

void rp_task_put_away(struct rp_observer *observer, struct rp_task *task)
{
    if (observer->now_ns - task->name_due_ns >= MAX_PARKED_NAME_AGE_NS)
        rp_task_refresh_name(observer, task);
    if (RP_MAX(task->syscall_file, task->schedstat.file) > observer->max_kept_file / 2)
        rp_task_close_files(task);
}

static bool must_lose_timer(const struct rp_task *task)
{
    return task->uses_io_uring && task->keys[RP_BY_TIMER] >= 0;
}

static bool may_be_parked(struct rp_observer *observer, struct rp_task *task)
{
    int64_t period_ns = observer->plan->period_ns;
    if (must_lose_timer(task) ||
        (task->watched_ns != 0 && observer->now_ns - task->watched_ns < RP_SECOND))
        return false;
    if (task->awaits_holder && observer->table.count >= RP_THREADS_PER_TICK &&
        observer->table.busy_count <= RP_ACTIVE_COUNT_FOR_HOLDERS)
        return false;
    if (observer->table.busy_count <= ROOMY_ACTIVE_COUNT)
        return observer->now_ns - task->moved_ns >= task->patience * period_ns;
    if (observer->now_ns - task->moved_ns >= MIN_PATIENCE * period_ns)
        return true;
    if (rp_task_is_main(observer, task) ||
        observer->now_ns - task->weighed_ns < MIN_PATIENCE * period_ns)
        return false;
    bool is_light = rp_task_is_light(observer, task);
    rp_task_weigh_from_now(observer, task);
    return is_light;
}

void rp_task_consider_parking(struct rp_observer *observer, struct rp_task *task)
{
    if (!may_be_parked(observer, task))
        return;
    rp_task_refresh_name(observer, task);
    rp_recorder_clock(observer->recorder, &task->thread, observer->now_ns);
    rp_task_weigh_from_now(observer, task);
    rp_parked_add(observer, task);
    rp_task_put_away(observer, task);
}

void rp_task_park_if_crowded(struct rp_observer *observer, struct rp_task *task)
{
    if (task->phase == RP_TASK_ACTIVE && observer->table.busy_count > CROWDED_ACTIVE_COUNT &&
        !rp_task_is_main(observer, task) && !must_lose_timer(task))
        rp_parked_add(observer, task);
}

void rp_task_miss(struct rp_observer *observer, struct rp_task *task)
{
    if (task->phase == RP_TASK_PARKED && !(observer->parked.is_in_rounds && observer->is_wrapped))
        task->seen_ns = RP_MAX(task->seen_ns, observer->scan.counted_ns);
    task->missed_ns = observer->now_ns;
    task->looked_until_ns = rp_parked_remove(observer, task);
    rp_task_table_set_phase(&observer->table, task, RP_TASK_MISSING);
}

/* Its last look keeps its whole interval, or a wait just before a thread's end would fall short. */
void rp_task_end(struct rp_observer *observer, struct rp_task *task, int64_t exit_ns)
{
    rp_recorder_remove(observer->recorder, &task->thread, exit_ns,
                       task->phase == RP_TASK_MISSING ? task->looked_until_ns
                                                      : rp_parked_remove(observer, task));
    rp_running_release(observer, task);
    rp_task_close_files(task);
    observer->live_count--;
    rp_task_table_set_phase(&observer->table, task, RP_TASK_EXITED);
}

/* Signal 0 sends nothing, and from outside it is far cheaper than opening a clock. */
static bool has_left(struct rp_observer *observer, struct rp_task *task)
{
    bool is_outside = observer->own_id == 0;
    return (is_outside && rp_syscall(SYS_tgkill, observer->target->process_id, task->keys[RP_BY_ID],
                                     0) == -ESRCH) ||
           rp_task_cpu_ns(observer, task) < task->thread.cpu_ns;
}

void rp_task_reap(struct rp_observer *observer, struct rp_task *task, bool at_once)
{
    if (task->phase == RP_TASK_MISSING) {
        if (!at_once && task->missed_ns == observer->now_ns)
            return;
        /* It sent no word, so all that is known is between which two looks it ended. */
        int64_t exit_ns = task->seen_ns + (task->missed_ns - task->seen_ns) / 2;
        bool ended_with_host = observer->host_end_ns != 0;
        rp_task_end(observer, task, ended_with_host ? observer->host_end_ns : exit_ns);
    }
    /* While the kernel lists it, the thread scan would take it for a new thread. */
    if (task->is_replaced || has_left(observer, task)) {
        rp_task_close_files(task);
        rp_task_table_remove(&observer->table, task);
    }
}

void rp_task_refresh_name(struct rp_observer *observer, struct rp_task *task)
{
    char name[RP_THREAD_NAME_SIZE + 1];
    if (rp_procfs_read_name(observer->task_folder, task->keys[RP_BY_ID], name, sizeof name))
        rp_recorder_rename(observer->recorder, &task->thread, name);
    /* Most threads are named early in life. */
    task->name_due_ns =
        observer->now_ns + RP_MIN(observer->now_ns - task->adopted_ns, MAX_NAME_AGE_NS);
}

int rp_task_open_file(struct rp_observer *observer, struct rp_task *task)
{
    if (task->syscall_file < 0)
        task->syscall_file =
            rp_procfs_open_task_file(observer->task_folder, task->keys[RP_BY_ID], "syscall");
    return task->syscall_file;
}

bool rp_task_read_schedstat(struct rp_observer *observer, struct rp_task *task, int max_kept_file)
{
    struct rp_task_schedstat *known = &task->schedstat;
    if (known->file < 0)
        known->file =
            rp_procfs_open_task_file(observer->task_folder, task->keys[RP_BY_ID], "schedstat");
    bool is_read = rp_procfs_read_schedstat(known->file, &known->last);
    if (known->file > max_kept_file) {
        rp_sys_close(known->file);
        known->file = -1;
    }
    return is_read;
}

void rp_task_close_files(struct rp_task *task)
{
    rp_sys_close(task->syscall_file);
    rp_sys_close(task->schedstat.file);
    task->syscall_file = task->schedstat.file = -1;
}
