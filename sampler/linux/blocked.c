/* One look at a thread, from outside: it is never woken. */
#include <errno.h>
#include <sys/syscall.h>

#include "sampler/linux/observer_state.h"
#include "sampler/linux/procfs.h"

#define ATTEMPTS 2
#define RECENT_LOOKS 32

static enum rp_task_state read_syscall_file(struct rp_observer *observer, struct rp_task *task,
                                            struct rp_registers *registers, long *call)
{
    int fd = rp_task_open_file(observer, task);
    enum rp_task_state state =
        fd < 0 ? RP_TASK_UNREADABLE : rp_procfs_read_registers(fd, registers, call);
    task->uses_io_uring |= *call == SYS_io_uring_enter && state == RP_TASK_BLOCKED;
    if (fd == -EACCES || fd == -EPERM || state == RP_TASK_FORBIDDEN) {
        rp_recorder_note(observer->recorder, observer->target->ops->forbidden_note);
        state = RP_TASK_UNREADABLE;
    }
    if (task->syscall_file > observer->max_kept_file)
        rp_task_close_files(task);
    return state;
}

/* A thread that this finds on a queue has blocked, and can be read at a later look. */
enum rp_task_state rp_blocked_read_registers(struct rp_observer *observer, struct rp_task *task,
                                             struct rp_registers *registers, long *call)
{
    *call = -1;
    enum rp_task_state state =
        observer->quirks.queued_sleepers_are_unsafe
            ? rp_procfs_queue_state(observer->task_folder, task->keys[RP_BY_ID])
            : RP_TASK_BLOCKED;
    if (state == RP_TASK_BLOCKED)
        state = read_syscall_file(observer, task, registers, call);
    if (state != RP_TASK_UNREADABLE && state != RP_TASK_ON_QUEUE)
        return state;
    char letter = rp_procfs_state_letter(observer->task_folder, task->keys[RP_BY_ID]);
    return letter == 'R' ? RP_TASK_RUNNING : letter == 'Z' || letter == 'X' ? RP_TASK_DEAD : state;
}

static void unwind(struct rp_observer *observer, const struct rp_registers *registers)
{
    struct rp_stack_view stack = {.live = &observer->memory, .chunk = observer->chunk};
    rp_modules_begin_round(observer->unwinder.modules, observer->now_ns);
    rp_modules_set_moment(observer->unwinder.modules, observer->now_ns,
                          observer->target->ops->loader_generation(observer));
    rp_unwind(&observer->unwinder, registers, &stack, &observer->trace);
}

/* For a thread that is not on a CPU. Leaves a blocked one's stack in observer->trace. */
static enum rp_task_state examine(struct rp_observer *observer, struct rp_task *task,
                                  struct rp_look look)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct rp_registers registers;
        long call;
        enum rp_task_state state = rp_blocked_read_registers(observer, task, &registers, &call);
        if (state != RP_TASK_BLOCKED && state != RP_TASK_UNREADABLE)
            return state;
        observer->trace.count = 0;
        observer->trace.root = RP_MARKER_BLOCKED_UNREADABLE;
        if (state == RP_TASK_BLOCKED)
            unwind(observer, &registers);
        rp_wait_classify(observer, task, call, state == RP_TASK_BLOCKED ? &registers : NULL, look);
        observer->trace.labels_size =
            rp_labels_snapshot_of(task->thread.system_id, observer->trace.labels);
        /* The stack is good only if the thread has not run since its clock was read. */
        int64_t cpu_ns = rp_task_cpu_ns(observer, task);
        if (cpu_ns == task->thread.cpu_ns)
            return RP_TASK_BLOCKED;
        if (cpu_ns < task->thread.cpu_ns)
            return RP_TASK_DEAD;
        rp_task_set_clock(observer, task, cpu_ns);
    }
    return RP_TASK_RUNNING;
}

/*
 * A thread that waits for a CPU was either pushed off one, or has been woken and is still inside
 * its blocking call. Its counts of switches tell which. They are dear to read, so that is done
 * only for a thread that has lately both blocked and queued.
 */
static bool only_waited_since_last_look(struct rp_observer *observer, struct rp_task *task,
                                        bool is_queued, bool is_blocked)
{
    task->recently_queued = is_queued ? RECENT_LOOKS : RP_MAX(1, task->recently_queued) - 1;
    task->recently_blocked = is_blocked ? RECENT_LOOKS : RP_MAX(1, task->recently_blocked) - 1;
    struct rp_task_status status = {0};
    if (task->recently_queued > 0 && task->recently_blocked > 0)
        rp_procfs_read_status(observer->task_folder, task->keys[RP_BY_ID], &status);
    bool only_waited = task->waits != 0 && status.waits != 0 &&
                       (uint32_t)status.waits != task->waits &&
                       (uint32_t)status.preemptions == task->preemptions;
    task->waits = (uint32_t)status.waits;
    task->preemptions = (uint32_t)status.preemptions;
    if (only_waited)
        task->recently_blocked = RECENT_LOOKS;
    return only_waited;
}

static void miss_dead(struct rp_observer *observer, struct rp_task *task)
{
    /* If its clock still answers, it is a main thread's zombie, or its id was reused. */
    task->is_replaced =
        !rp_task_is_main(observer, task) && observer->target->ops->is_replaced(observer, task);
    rp_task_miss(observer, task);
}

void rp_blocked_observe(struct rp_observer *observer, struct rp_task *task, struct rp_look look)
{
    /* A thread cannot leave the queue for a CPU without running. */
    if (task->thread.cpu_ns == task->looked_cpu_ns && task->recently_queued == RECENT_LOOKS &&
        task->thread.state != RP_THREAD_UNOBSERVED) {
        rp_run_queue_extend(observer, task);
        return;
    }
    observer->has_run = true;
    const struct rp_target_ops *target = observer->target->ops;
    bool is_running = target->is_on_cpu(observer, task);
    enum rp_task_state state = is_running ? RP_TASK_RUNNING : examine(observer, task, look);
    if (state == RP_TASK_DEAD) {
        miss_dead(observer, task);
        return;
    }
    bool is_blocked = state == RP_TASK_BLOCKED;
    bool is_queued = !is_running && state == RP_TASK_RUNNING && target->is_queued(observer, task);
    bool only_waited = only_waited_since_last_look(observer, task, is_queued, is_blocked);
    bool is_in_a_wait = state == RP_TASK_ON_QUEUE || (only_waited && is_queued);
    task->awaits_holder &= is_blocked;
    task->looked_cpu_ns = task->thread.cpu_ns;
    task->blocked_cpu_ns = is_blocked ? task->thread.cpu_ns : -1;
    rp_evasion_take_look(observer, task, !is_blocked);
    if (is_blocked || is_in_a_wait)
        rp_evasion_take_wait(observer, task);
    rp_run_queue_take_look(observer, task, look, is_running);
    task->thread.is_preempted = is_queued;
    int64_t interval_ns = look.until_ns - look.since_ns;
    task->thread.look_interval_ns = interval_ns > observer->plan->period_ns ? interval_ns : 0;
    if (is_blocked)
        rp_recorder_state(observer->recorder, &task->thread, look.since_ns, RP_THREAD_BLOCKED,
                          &observer->trace);
    else
        rp_recorder_state(observer->recorder, &task->thread, look.since_ns,
                          is_in_a_wait ? RP_THREAD_WOKEN : RP_THREAD_RUNNING, NULL);
}
