/* A followed thread's life, from adoption through parking to its end. */
#include "base/clock.h"
#include "base/sys.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/procfs.h"

#define MIN_PATIENCE 8
#define MAX_PATIENCE 512
#define ROOMY_ACTIVE_COUNT 64
#define MAX_NAME_AGE_NS (2 * RP_SECOND)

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
    rp_task_table_set_phase(&observer->table, task, RP_TASK_ACTIVE);
}

void rp_task_stayed_quiet(struct rp_observer *observer, struct rp_task *task)
{
    bool is_crowded = observer->table.busy_count > ROOMY_ACTIVE_COUNT;
    int64_t patience_ns = (is_crowded ? MIN_PATIENCE : task->patience) * observer->plan->period_ns;
    if (observer->now_ns - task->moved_ns < patience_ns)
        return;
    rp_task_refresh_name(observer, task);
    rp_recorder_clock(observer->recorder, &task->thread, observer->now_ns);
    if (RP_MAX(task->syscall_file, task->schedstat.file) > observer->max_kept_file / 2)
        rp_task_close_files(task);
    rp_task_table_set_phase(&observer->table, task, RP_TASK_PARKED);
}

void rp_task_miss(struct rp_observer *observer, struct rp_task *task)
{
    if (task->phase == RP_TASK_PARKED)
        task->seen_ns = RP_MAX(task->seen_ns, observer->scan.counted_ns);
    task->missed_ns = observer->now_ns;
    rp_task_table_set_phase(&observer->table, task, RP_TASK_MISSING);
}

void rp_task_end(struct rp_observer *observer, struct rp_task *task, int64_t exit_ns)
{
    rp_recorder_remove(observer->recorder, &task->thread, exit_ns,
                       task->phase == RP_TASK_MISSING ? task->missed_ns : observer->now_ns);
    rp_running_release(observer, task);
    rp_task_close_files(task);
    observer->live_count--;
    rp_task_table_set_phase(&observer->table, task, RP_TASK_EXITED);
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
    if (task->is_replaced || rp_task_cpu_ns(observer, task) < task->thread.cpu_ns) {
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

void rp_task_close_files(struct rp_task *task)
{
    rp_sys_close(task->syscall_file);
    rp_sys_close(task->schedstat.file);
    task->syscall_file = task->schedstat.file = -1;
}
