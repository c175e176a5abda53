/* Running threads: what the sources have in common. */
#include "base/clock.h"
#include "base/worker.h"
#include "sampler/linux/observer_state.h"

#define FIRST_NAME_AGE_NS (150 * RP_MS)

static const char refused_note[] =
    "A sandbox refuses process_vm_readv, so running threads that are not on a known stack show "
    "only their leaf.";

void rp_running_drain(struct rp_observer *observer)
{
    for (size_t i = 0; i < observer->source_count; i++)
        observer->sources[i]->drain(observer);
}

void rp_running_record_unseen(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                              int64_t weight_ns)
{
    if (weight_ns <= 0)
        return;
    observer->trace.count = observer->trace.labels_size = 0;
    observer->trace.root = RP_MARKER_RUNNING_NOT_SAMPLED;
    rp_recorder_running(observer->recorder, &task->thread, time_ns, &observer->trace, weight_ns);
}

int64_t rp_running_take_unexplained(struct rp_task *task, int64_t cpu_ns)
{
    int64_t from_ns = RP_MAX(task->explained_cpu_ns, task->thread.cpu_base_ns);
    task->explained_cpu_ns = RP_MAX(from_ns, cpu_ns);
    return task->explained_cpu_ns - from_ns;
}

void rp_running_add_unseen(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                           int64_t cpu_ns)
{
    int64_t span_ns = rp_running_take_unexplained(task, cpu_ns);
    if (task->perf)
        return;
    task->unseen_ns += span_ns;
    if (task->unseen_ns < observer->period_ns)
        return;
    rp_running_record_unseen(observer, task, time_ns, task->unseen_ns);
    task->unseen_ns = 0;
}

void rp_running_observe(struct rp_observer *observer, struct rp_task *task)
{
    rp_evasion_review(observer, task);
    for (size_t i = 0; i < observer->source_count; i++)
        observer->sources[i]->observe(observer, task);
    /* A thread that never had samples has none that the exporter could stretch. */
    if (task->perf || (task->is_counted_untimed && !task->is_timed && task->explained_cpu_ns != 0))
        rp_running_add_unseen(observer, task, observer->now_ns, task->thread.cpu_ns);
}

void rp_running_release(struct rp_observer *observer, struct rp_task *task)
{
    for (size_t i = 0; i < observer->source_count; i++)
        observer->sources[i]->release(observer, task);
}

void rp_running_count_untimed(struct rp_observer *observer, struct rp_task *task, const char *note)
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

static void record(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                   int64_t weight_ns, enum rp_sample_origin origin)
{
    rp_recorder_sample(observer->recorder, &task->thread, time_ns, &observer->trace, weight_ns,
                       origin);
    task->seen_ns = RP_MAX(task->seen_ns, time_ns);
    /* An interval that ended whenever the thread computes would shorten the waits before that. */
    if (task->phase == RP_TASK_PARKED && observer->parked.is_in_rounds)
        rp_parked_read_clock(observer, task);
    else
        rp_task_activate(observer, task);
}

void rp_running_record(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                       int64_t weight_ns)
{
    record(observer, task, time_ns, weight_ns,
           task->evades_timer && task->is_timed ? RP_SAMPLE_IN_PLACE_OF_TICK : RP_SAMPLE_OFF_TICK);
}

void rp_running_take_sample(struct rp_observer *observer, struct rp_task *task,
                            const struct rp_sample_event *sample, const uint8_t *bytes,
                            int64_t weight_ns)
{
    rp_evasion_take_sample(observer, task, sample->time_ns, weight_ns);
    task->explained_cpu_ns = RP_MAX(task->explained_cpu_ns, RP_MAX(task->thread.cpu_ns, 1));
    /* perf has that time already. */
    if (task->perf)
        return;
    struct rp_stack_view stack = {
        .parts = {{sample->parts[0].address, sample->parts[0].size, bytes},
                  {sample->parts[1].address, sample->parts[1].size, bytes + sample->parts[0].size}},
        .is_cut = sample->is_cut,
    };
    rp_modules_set_moment(observer->unwinder.modules, sample->time_ns, sample->loader_generation);
    rp_unwind(&observer->unwinder, &sample->registers, &stack, &observer->trace);
    observer->trace.labels_size = sample->labels_size;
    rp_arch_copy(observer->trace.labels, stack.parts[1].bytes + stack.parts[1].size,
                 sample->labels_size);
    rp_recorder_source(observer->recorder, RP_STACKS_FROM_TIMER);
    record(observer, task, sample->time_ns, weight_ns, RP_SAMPLE_ON_TICK);
    if (sample->was_refused)
        rp_recorder_note(observer->recorder, refused_note);
}

static struct rp_task *task_for_birth(struct rp_observer *observer, int id,
                                      const struct rp_life_event *birth)
{
    struct rp_task *task = rp_task_table_find(&observer->table, RP_BY_ID, id);
    /* The thread scan may have met it before it could speak. */
    if (task && !task->is_announced && task->phase != RP_TASK_EXITED &&
        (task->phase != RP_TASK_MISSING || task->missed_ns > birth->time_ns)) {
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
    if (task) {
        rp_task_close_files(task);
        rp_task_table_remove(&observer->table, task);
    }
    return rp_task_adopt(observer, id, thread);
}

struct rp_task *rp_running_take_birth(struct rp_observer *observer, int id,
                                      const struct rp_life_event *birth)
{
    observer->scan.saw_birth_or_exit = true;
    struct rp_task *task = task_for_birth(observer, id, birth);
    if (!task) {
        rp_recorder_lose(observer->recorder, RP_LOSS_THREAD_LIMIT, 1);
        return NULL;
    }
    task->is_announced = true;
    /* Its exit will bring its name too. */
    task->name_due_ns = birth->time_ns + FIRST_NAME_AGE_NS;
    task->seen_ns = birth->time_ns;
    rp_task_set_clock(observer, task, birth->cpu_ns);
    rp_task_park_if_crowded(observer, task);
    return task;
}

void rp_running_take_exit(struct rp_observer *observer, struct rp_task *task,
                          const struct rp_life_event *exit)
{
    observer->scan.saw_birth_or_exit = true;
    if (!task || task->phase == RP_TASK_EXITED)
        return;
    rp_task_set_clock(observer, task, exit->cpu_ns);
    rp_recorder_rename(observer->recorder, &task->thread, exit->name);
    task->seen_ns = exit->time_ns;
    rp_task_end(observer, task, exit->time_ns);
    /* At once, so that a backlog of short threads does not fill the table. */
    rp_task_reap(observer, task, true);
}
