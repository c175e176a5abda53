/* A host can write anything into its queues, at any time. So each event is copied, then checked. */
#include <stddef.h>
#include <string.h>

#include "base/clock.h"
#include "sampler/linux/remote/address_space.h"
#include "sampler/linux/timer.h"

/* Stands in /proc for a thread of another pid namespace that ended before it was seen there. */
#define UNLISTED_ID 0x40000000
#define MAX_PERIOD_NS (INT64_C(1) << 36)
#define MAX_OVERRUNS (1 << 20)
/* One host must not keep the observer from the others. */
#define MAX_DRAIN_NS RP_SECOND
#define MAX_TOTAL_NS (INT64_C(1) << 61)

static const char damaged_note[] =
    "The program wrote over the memory that it shares with the observer, so samples are missing.";

struct drain {
    struct rp_observer *observer;
    int64_t latest_ns, began_ns;
    int64_t slow_since_cpu_ns; /* our own CPU time when it was first found to take long, or 0 */
    bool has_listed;
};

/* A host in another time namespace has another clock. */
static int64_t checked_time(const struct drain *drain, int64_t time_ns)
{
    int64_t earliest_ns = RP_MAX(1, drain->observer->recorder->output.start_ns - RP_SECOND);
    return time_ns < earliest_ns || time_ns > drain->latest_ns ? drain->latest_ns : time_ns;
}

static bool is_id(int id)
{
    return id > 0 && id < UNLISTED_ID;
}

static struct rp_task *find(const struct drain *drain, int host_id)
{
    return is_id(host_id) ? rp_task_table_find(&drain->observer->table, RP_BY_HOST_ID, host_id)
                          : NULL;
}

static void list_threads_once(struct drain *drain)
{
    if (!drain->has_listed)
        rp_thread_scan_list(drain->observer);
    drain->has_listed = true;
}

static bool take_sample(struct drain *drain, const void *event, size_t size)
{
    struct rp_sample_event sample;
    if (size < sizeof sample)
        return false;
    memcpy(&sample, event, sizeof sample);
    if (sample.parts[0].size > RP_MAX_STACK_BYTES || sample.parts[1].size > RP_MAX_STACK_BYTES ||
        sample.parts[0].size + sample.parts[1].size > size - sizeof sample ||
        sample.period_ns <= 0 || sample.period_ns > MAX_PERIOD_NS ||
        !rp_register_known(&sample.registers, RP_REG_PC) ||
        !rp_register_known(&sample.registers, RP_REG_SP))
        return false;
    sample.labels_size = 0;
    sample.time_ns = checked_time(drain, sample.time_ns);

    if (!find(drain, sample.task))
        list_threads_once(drain);
    struct rp_task *task = find(drain, sample.task);
    if (!task || task->phase == RP_TASK_EXITED)
        return true;
    task->has_stub_timer = task->is_sampled = true;
    task->is_between_timers = false;
    int64_t expiries = 1 + RP_MIN(RP_MAX(0, sample.overruns), MAX_OVERRUNS);
    rp_running_take_sample(drain->observer, task, &sample, (const uint8_t *)event + sizeof sample,
                           sample.period_ns * expiries);
    return true;
}

static int listed_id(struct drain *drain, int host_id)
{
    if (!rp_remote_of(drain->observer)->is_nested)
        return host_id;
    struct rp_task *task = find(drain, host_id);
    if (!task || task->is_announced)
        list_threads_once(drain);
    task = find(drain, host_id);
    return task && !task->is_announced ? task->keys[RP_BY_ID] : UNLISTED_ID | host_id;
}

static void take_timer(struct rp_task *task, const struct rp_life_event *life)
{
    task->has_stub_timer = task->is_timed = life->timer >= 0;
    if (task->has_stub_timer)
        task->has_spare_timer = life->is_spare;
    task->check_cpu_ns = 0;
    task->is_sampled = task->has_stub_timer;
}

/* The exporter would spread the time between two timers over the thread's samples. */
static void change_timer(struct rp_observer *observer, struct rp_task *task,
                         const struct rp_life_event *life)
{
    if (task->is_between_timers)
        rp_running_add_unseen(observer, task, life->time_ns, life->cpu_ns);
    else if (life->timer < 0)
        task->explained_cpu_ns = life->cpu_ns;
    task->is_between_timers = life->timer < 0;
    take_timer(task, life);
}

static void take_birth(struct drain *drain, const struct rp_life_event *birth)
{
    struct rp_observer *observer = drain->observer;
    struct rp_task *task = rp_running_take_birth(observer, listed_id(drain, birth->task), birth);
    if (!task)
        return;
    if (!task->thread.name[0])
        rp_recorder_rename(observer->recorder, &task->thread, birth->name);
    take_timer(task, birth);
}

static bool take_life(struct drain *drain, uint32_t kind, const void *event, size_t size)
{
    struct rp_observer *observer = drain->observer;
    struct rp_life_event life;
    if (size < sizeof life)
        return false;
    memcpy(&life, event, sizeof life);
    life.name[sizeof life.name - 1] = '\0';
    life.time_ns = checked_time(drain, life.time_ns);
    if (!is_id(life.task) || life.cpu_ns > drain->latest_ns ||
        observer->tasks_cpu_ns > MAX_TOTAL_NS)
        return false;
    life.cpu_ns = RP_MAX(0, life.cpu_ns);

    struct rp_task *task = find(drain, life.task);
    if (kind == RP_EVENT_BIRTH) {
        take_birth(drain, &life);
    } else if (kind == RP_EVENT_EXIT) {
        if (task)
            task->has_stub_timer = false;
        rp_running_take_exit(observer, task, &life);
    } else if (task && task->phase != RP_TASK_EXITED && kind == RP_EVENT_TIMER) {
        change_timer(observer, task, &life);
    } else if (task && task->phase != RP_TASK_EXITED) {
        rp_task_activate(observer, task);
        rp_task_set_clock(observer, task, life.cpu_ns);
        task->seen_ns = RP_MAX(task->seen_ns, life.time_ns);
        if (life.name[0])
            rp_recorder_rename(observer->recorder, &task->thread, life.name);
    }
    return true;
}

bool rp_stub_events_copy_module(struct rp_module_event *copy, const void *event, size_t size)
{
    memset(copy, 0, sizeof *copy);
    memcpy(copy, event, RP_MIN(size, sizeof *copy));
    copy->path[sizeof copy->path - 1] = '\0';
    return size >= offsetof(struct rp_module_event, header);
}

static bool take_module(struct drain *drain, const void *event, size_t size)
{
    struct rp_module_event module;
    if (!rp_stub_events_copy_module(&module, event, size))
        return false;
    rp_address_space_announce(rp_remote_of(drain->observer)->space, &module,
                              size > offsetof(struct rp_module_event, path));
    return true;
}

/* In CPU time, since the observer may have been stopped. That clock is dearer to read. */
static bool has_taken_too_long(struct drain *drain)
{
    if (rp_monotonic_ns() - drain->began_ns < MAX_DRAIN_NS)
        return false;
    int64_t cpu_ns = rp_thread_cpu_ns(0);
    if (drain->slow_since_cpu_ns == 0)
        drain->slow_since_cpu_ns = cpu_ns;
    return cpu_ns - drain->slow_since_cpu_ns > MAX_DRAIN_NS;
}

static void take_event(void *context, uint32_t kind, const void *event, size_t size)
{
    struct drain *drain = context;
    if ((kind == RP_EVENT_SAMPLE || kind == RP_EVENT_MODULE) && has_taken_too_long(drain)) {
        rp_recorder_lose(drain->observer->recorder, RP_LOSS_QUEUE_FULL, 1);
        rp_remote_of(drain->observer)->page->wants_modules = true;
        return;
    }
    bool is_sound = kind == RP_EVENT_SAMPLE ? take_sample(drain, event, size)
                    : kind == RP_EVENT_MODULE
                        ? take_module(drain, event, size)
                        : kind < RP_EVENT_MODULE && take_life(drain, kind, event, size);
    if (!is_sound)
        rp_recorder_note(drain->observer->recorder, damaged_note);
}

void rp_stub_events_drain(struct rp_observer *observer)
{
    struct rp_remote *remote = rp_remote_of(observer);
    struct rp_queue_reader *readers = remote->readers;
    unsigned count = rp_stub_memory_queue_count(remote);
    struct drain drain = {.observer = observer, .began_ns = rp_monotonic_ns()};
    bool is_whole = true;
    /* The first round is for a half that a handler was still writing to the last time. */
    for (int round = 0; round < 2 && count > 0 && is_whole; round++) {
        /* A thread's events go to ever later queues, so these orders keep its own in order. */
        for (unsigned i = count; round == 1 && i-- > 0;)
            rp_queue_cut(&readers[i]);
        drain.latest_ns = observer->host_end_ns ? observer->host_end_ns : rp_monotonic_ns();
        rp_modules_begin_round(observer->unwinder.modules, observer->now_ns);
        /* A thread that died while it wrote must not hold back the last words of the others. */
        for (unsigned i = 0; i < count && is_whole; i++)
            is_whole = rp_queue_visit(&readers[i], take_event, &drain) || observer->host_end_ns;
    }
    for (unsigned i = 0; i < count; i++) {
        rp_recorder_lose(observer->recorder, RP_LOSS_QUEUE_FULL, rp_queue_take_drops(&readers[i]));
        if (readers[i].was_damaged)
            rp_recorder_note(observer->recorder, damaged_note);
    }
}
