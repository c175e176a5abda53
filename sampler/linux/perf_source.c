/*
 * The exporter spreads a thread's CPU time over its samples. So whatever perf could not see, before
 * the event was open or in the kernel, is recorded as samples of [running: not sampled].
 */
#include "sampler/linux/perf_source.h"

#include <errno.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/worker.h"
#include "sampler/labels.h"
#include "sampler/linux/perf_rings.h"

#define MIN_CPU_NS (200 * RP_US) /* a thread that only starts and waits needs no event */
#define RETRY_NS (200 * RP_MS)
#define WEIGHING_NS (500 * RP_MS)
#define IDLE_NS (10 * RP_SECOND)
#define REDRAW_SAMPLES 64
#define MAX_CLOCK_LAG_NS (10 * RP_MS) /* a running thread's clock moves with the kernel's tick */
#define NOTED_UNSEEN_PERIODS 10

static const char no_room_note[] =
    "There was no room for a perf buffer for every thread, so the least busy have CPU time without "
    "stacks. Raise the limits on locked memory, open files and addresses (ulimit -l, -n and -v).";
static const char failed_note[] =
    "A perf event could not be opened, so some CPU time is measured but has no stacks.";

struct reading {
    struct rp_observer *observer;
    struct rp_perf_ring *ring;
    int64_t mapping_ns;          /* when the process last mapped code */
    uint64_t earlier_generation; /* until then */
};

static void record_unseen(struct rp_observer *observer, struct rp_task *task, int64_t time_ns,
                          int64_t weight_ns)
{
    rp_running_record_unseen(observer, task, time_ns, weight_ns);
    task->covered_cpu_ns += RP_MAX(weight_ns, 0);
}

/* A sample does not carry the loader's generation, so this errs on the early side. */
static uint64_t generation_at(const struct reading *reading, int64_t time_ns)
{
    const struct rp_target *target = reading->observer->target;
    if (!target->perf.ops->note_mapping)
        return reading->ring->generation;
    return time_ns < reading->mapping_ns ? reading->earlier_generation
                                         : target->ops->loader_generation(reading->observer);
}

static void take_sample(const struct reading *reading, const struct rp_perf_record *sample)
{
    struct rp_observer *observer = reading->observer;
    struct rp_perf_ring *ring = reading->ring;
    /* The kernel also stops copying at a page that the thread has never touched. */
    struct rp_stack_view stack = {.parts = {sample->stack}, .is_cut = true};
    rp_modules_set_moment(observer->unwinder.modules, sample->time_ns,
                          generation_at(reading, sample->time_ns));
    rp_unwind(&observer->unwinder, &sample->registers, &stack, &observer->trace);
    observer->trace.labels_size = rp_labels_snapshot_at(ring->task->thread.system_id,
                                                        sample->time_ns, observer->trace.labels);
    rp_recorder_source(observer->recorder, RP_STACKS_FROM_PERF);
    rp_running_record(observer, ring->task, sample->time_ns, ring->event.period_ns);
    ring->task->covered_cpu_ns += ring->event.period_ns;
    ring->samples_since_drawn++;
    ring->seen_periods++;
}

static void take_record(void *context, const struct rp_perf_record *record)
{
    const struct reading *reading = context;
    struct rp_observer *observer = reading->observer;
    struct rp_perf_ring *ring = reading->ring;
    int64_t end_ns = observer->host_end_ns;
    ring->is_past_exec |= record->kind == RP_PERF_EXEC;
    if (ring->is_past_exec || (end_ns != 0 && record->time_ns > end_ns))
        return;
    /* The thread's id may have gone to another process just before the event was opened. */
    if (record->kind == RP_PERF_SAMPLE && record->process_id == observer->target->process_id) {
        take_sample(reading, record);
    } else if (record->kind == RP_PERF_BLIND_SAMPLE) {
        record_unseen(observer, ring->task, record->time_ns, ring->event.period_ns);
    } else if (record->kind == RP_PERF_LOST) {
        rp_recorder_lose(observer->recorder, RP_LOSS_QUEUE_FULL, record->lost_count);
    }
}

static void weigh(struct rp_perf_ring *ring, int64_t now_ns)
{
    int64_t cpu_ns = ring->task->thread.cpu_ns, span_ns = now_ns - ring->weighed_ns;
    if (span_ns < WEIGHING_NS)
        return;
    ring->load = (ring->load + (double)(cpu_ns - ring->weighed_cpu_ns) / (double)span_ns) / 2;
    ring->weighed_ns = now_ns;
    ring->weighed_cpu_ns = cpu_ns;
}

/* Looks at every ring, since code that one thread maps may replace what another was running. */
static struct reading begin_reading(struct rp_observer *observer)
{
    struct rp_target *target = observer->target;
    struct reading reading = {observer,
                              .earlier_generation = target->ops->loader_generation(observer)};
    struct rp_perf_ring *ring;
    for (ring = target->perf.rings; ring; ring = ring->of_process.next) {
        if (rp_perf_event_look(&ring->event) == 0 || ring->is_past_exec)
            continue;
        int64_t mapping_ns = rp_perf_event_last_mapping_ns(&ring->event);
        reading.mapping_ns = RP_MAX(reading.mapping_ns, mapping_ns);
    }
    if (reading.mapping_ns != 0 && target->perf.ops->note_mapping)
        target->perf.ops->note_mapping(observer);
    rp_modules_begin_round(observer->unwinder.modules, observer->now_ns);
    return reading;
}

static void drain(struct rp_observer *observer)
{
    struct rp_perf *perf = &observer->target->perf;
    if (!perf->rings)
        return;
    struct reading reading = begin_reading(observer);
    for (struct rp_perf_ring *ring = perf->rings, *next; ring; ring = next) {
        next = ring->of_process.next;
        reading.ring = ring;
        size_t size = rp_perf_event_read(&ring->event, take_record, &reading);
        ring->generation = reading.earlier_generation;
        weigh(ring, observer->now_ns);
        if (size + RP_PERF_SAMPLE_SIZE > ring->event.size)
            rp_perf_ring_grow(observer, ring);
        else if (size == 0 && observer->now_ns - ring->task->moved_ns > IDLE_NS)
            rp_perf_ring_close(ring);
    }
}

/* A fixed period would lock onto work of the same period. */
static int64_t draw_period(struct rp_observer *observer)
{
    int64_t per_mille = (int64_t)(rp_random_next(&observer->random) % 2001) - 1000;
    return observer->period_ns + observer->period_ns * per_mille / 10000;
}

/* The service's threads block every signal, and their stacks are not wanted. */
static bool needs_perf(const struct rp_task *task)
{
    return (!task->is_timed || task->evades_timer) && !rp_is_service_thread(task->thread.name);
}

static void note_failure(struct rp_observer *observer, int error)
{
    const char *note =
        error == -ENOBUFS ? no_room_note : observer->target->perf.ops->explain(observer, error);
    rp_recorder_note(observer->recorder, note ? note : failed_note);
}

/* A moment without a timer is no reason to trouble the user. */
static bool is_refused(struct rp_observer *observer, const struct rp_task *task)
{
    const char *refusal = observer->target->perf.ops->refusal(observer);
    if (refusal && (task->evades_timer || task->is_counted_untimed))
        rp_recorder_note(observer->recorder, refusal);
    return refusal;
}

static void start_sampling(struct rp_observer *observer, struct rp_task *task)
{
    /* What it used before this window is not this window's to explain. */
    task->covered_cpu_ns = RP_MAX(task->covered_cpu_ns, task->thread.cpu_base_ns);
    int64_t cpu_ns = task->thread.cpu_ns - task->covered_cpu_ns;
    int64_t span_ns = observer->now_ns - RP_MAX(task->covered_ns, task->adopted_ns);
    if (cpu_ns < MIN_CPU_NS || observer->target->perf.ops->is_untimely(observer, cpu_ns) ||
        (task->was_refused_perf && span_ns < RETRY_NS) || is_refused(observer, task))
        return;
    /* A service's thread may have been named since the last look. */
    rp_task_refresh_name(observer, task);
    if (!needs_perf(task))
        return;
    double load = (double)cpu_ns / (double)RP_MAX(span_ns, RP_MAX(cpu_ns, observer->period_ns));
    int result = rp_perf_ring_open(observer, task, draw_period(observer), load);
    if (result != 0 && result != -ESRCH)
        note_failure(observer, result);
    task->was_refused_perf = result != 0;
    task->covered_ns = observer->now_ns;
    /* Its timer's samples stand for the time in which it had one. */
    if (!task->is_between_timers)
        rp_running_take_unexplained(task, task->evades_timer ? task->thread.cpu_ns
                                                             : task->covered_cpu_ns);
    rp_running_record_unseen(observer, task, observer->now_ns,
                             rp_running_take_unexplained(task, task->thread.cpu_ns));
    task->covered_cpu_ns = task->thread.cpu_ns;
}

/* For a task whose ring was empty after its clock was read. Each whole period gave no sample. */
static void account_for_unseen(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_perf_ring *ring = task->perf;
    int64_t periods = (task->thread.cpu_ns - task->covered_cpu_ns) / ring->event.period_ns;
    record_unseen(observer, task, observer->now_ns, periods * ring->event.period_ns);
    /* perf's clock goes on while a hypervisor has the CPU, and the thread's does not. */
    task->covered_cpu_ns = RP_MIN(task->covered_cpu_ns, task->thread.cpu_ns + MAX_CLOCK_LAG_NS);
    ring->unseen_periods += (unsigned)RP_MAX(periods, 0);
    if (!ring->event.sees_kernel && ring->unseen_periods >= NOTED_UNSEEN_PERIODS)
        rp_recorder_note(observer->recorder, observer->target->perf.ops->kernel_note);
}

/* A new period starts from nothing, which favours the later part of a burst, so this is rare. */
static void redraw(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_perf_ring *ring = task->perf;
    bool is_off_budget =
        4 * llabs(ring->event.period_ns - observer->period_ns) > observer->period_ns;
    if (!is_off_budget && ring->samples_since_drawn < REDRAW_SAMPLES)
        return;
    ring->samples_since_drawn = 0;
    /* A filter that has come since the event was opened might kill for the call. */
    if (observer->target->perf.ops->refusal(observer))
        return;
    /* The period that was cut short could have met any code, so it is no blind spot. */
    task->covered_cpu_ns += rp_perf_event_set_period(&ring->event, draw_period(observer));
}

static void release(struct rp_observer *observer, struct rp_task *task)
{
    if (!task->perf)
        return;
    struct reading reading = begin_reading(observer);
    reading.ring = task->perf;
    rp_perf_event_read(&task->perf->event, take_record, &reading);
    if (needs_perf(task) && !task->perf->is_past_exec)
        account_for_unseen(observer, task);
    rp_perf_ring_close(task->perf);
}

static void observe(struct rp_observer *observer, struct rp_task *task)
{
    if (!needs_perf(task)) {
        release(observer, task);
        task->covered_cpu_ns = task->thread.cpu_ns;
        task->covered_ns = observer->now_ns;
    } else if (!task->perf) {
        start_sampling(observer, task);
    } else if (!task->perf->is_past_exec && rp_perf_event_look(&task->perf->event) == 0) {
        account_for_unseen(observer, task);
        redraw(observer, task);
        task->covered_ns = observer->now_ns;
    }
}

const struct rp_source_ops rp_perf_source = {
    .drain = drain, .observe = observe, .release = release};

void rp_perf_close(struct rp_observer *observer)
{
    struct rp_perf *perf = &observer->target->perf;
    for (struct rp_perf_ring *ring = perf->rings, *next; ring; ring = next) {
        next = ring->of_process.next;
        rp_perf_ring_close(ring);
    }
    rp_perf_rings_trim();
}
