/*
 * The exporter spreads a thread's CPU time over its samples. So whatever perf could not see, before
 * the event was open or in the kernel, is recorded as samples of [running: not sampled].
 */
#include "sampler/linux/remote/perf_source.h"

#include <errno.h>
#include <stdlib.h>

#include "base/random.h"
#include "sampler/linux/remote/address_space.h"
#include "sampler/linux/remote/perf_rings.h"

#define START_UP_CPU_NS (2 * RP_MS) /* within which most stubs have said hello */
#define MIN_CPU_NS (200 * RP_US)    /* a thread that only starts and waits needs no event */
#define RETRY_NS (200 * RP_MS)
#define WEIGHING_NS (500 * RP_MS)
#define IDLE_NS (10 * RP_SECOND)
#define REDRAW_SAMPLES 64
#define MAX_CLOCK_LAG_NS (10 * RP_MS) /* a running thread's clock moves with the kernel's tick */
#define NOTED_UNSEEN_PERIODS 10

static const char kernel_note[] =
    "perf may not sample the kernel, so system time is under [running: not sampled]. Allow it with "
    "`sysctl kernel.perf_event_paranoid=1`, or give rumprof CAP_PERFMON.";
static const char no_room_note[] =
    "There was no room for a perf buffer for every thread, so the least busy have CPU time without "
    "stacks. Raise the limits on locked memory and open files (ulimit -l and -n).";
static const char forbidden_note[] =
    "perf may not sample a process that has changed its user or made itself undumpable, so some "
    "CPU time has no stacks. Give rumprof CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE).";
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
    if (weight_ns <= 0)
        return;
    observer->trace.count = observer->trace.labels_size = 0;
    observer->trace.root = RP_MARKER_RUNNING_NOT_SAMPLED;
    rp_recorder_running(observer->recorder, &task->thread, time_ns, &observer->trace, weight_ns);
    task->covered_cpu_ns += weight_ns;
}

static void take_sample(const struct reading *reading, const struct rp_perf_record *sample)
{
    struct rp_observer *observer = reading->observer;
    struct rp_perf_ring *ring = reading->ring;
    /* The kernel also stops copying at a page that the thread has never touched. */
    struct rp_stack_view stack = {.parts = {sample->stack}, .is_cut = true};
    rp_modules_set_moment(observer->unwinder.modules, sample->time_ns,
                          sample->time_ns < reading->mapping_ns
                              ? reading->earlier_generation
                              : rp_address_space_generation(rp_remote_of(observer)->space));
    rp_unwind(&observer->unwinder, &sample->registers, &stack, &observer->trace);
    observer->trace.labels_size = 0;
    rp_recorder_source(observer->recorder, RP_STACKS_FROM_PERF);
    rp_running_record(observer, ring->task, sample->time_ns, ring->event.period_ns);
    ring->task->covered_cpu_ns += ring->event.period_ns;
    ring->samples_since_drawn++;
}

static void take_record(void *context, const struct rp_perf_record *record)
{
    const struct reading *reading = context;
    struct rp_observer *observer = reading->observer;
    struct rp_perf_ring *ring = reading->ring;
    int64_t end_ns = rp_remote_of(observer)->end_ns;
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
    struct rp_remote *remote = rp_remote_of(observer);
    struct reading reading = {observer,
                              .earlier_generation = rp_address_space_generation(remote->space)};
    struct rp_perf_ring *ring;
    LIST_FOREACH(ring, &remote->perf->rings, of_process)
    {
        if (rp_perf_event_look(&ring->event) == 0 || ring->is_past_exec)
            continue;
        int64_t mapping_ns = rp_perf_event_last_mapping_ns(&ring->event);
        reading.mapping_ns = RP_MAX(reading.mapping_ns, mapping_ns);
    }
    if (reading.mapping_ns != 0)
        rp_address_space_note_change(remote->space);
    rp_modules_begin_round(observer->unwinder.modules, observer->now_ns);
    return reading;
}

static void drain(struct rp_observer *observer)
{
    struct rp_perf *perf = rp_remote_of(observer)->perf;
    if (!perf || LIST_EMPTY(&perf->rings))
        return;
    struct reading reading = begin_reading(observer);
    for (struct rp_perf_ring *ring = LIST_FIRST(&perf->rings), *next; ring; ring = next) {
        next = LIST_NEXT(ring, of_process);
        reading.ring = ring;
        size_t size = rp_perf_event_read(&ring->event, take_record, &reading);
        weigh(ring, observer->now_ns);
        if (size + RP_PERF_SAMPLE_SIZE > ring->event.size)
            rp_perf_ring_grow(ring, observer->now_ns);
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

static void start_sampling(struct rp_observer *observer, struct rp_task *task)
{
    const struct rp_remote *remote = rp_remote_of(observer);
    /* What it used before this window is not this window's to explain. */
    task->covered_cpu_ns = RP_MAX(task->covered_cpu_ns, task->thread.cpu_base_ns);
    int64_t cpu_ns = task->thread.cpu_ns - task->covered_cpu_ns;
    int64_t span_ns = observer->now_ns - RP_MAX(task->covered_ns, task->adopted_ns);
    bool may_say_hello = remote->choice == RP_SAMPLER_AUTO && !remote->has_said_hello;
    if (cpu_ns < (may_say_hello ? START_UP_CPU_NS : MIN_CPU_NS) || remote->end_ns != 0 ||
        (task->was_refused_perf && span_ns < RETRY_NS) || rp_perf_refusal())
        return;
    double load = (double)cpu_ns / (double)RP_MAX(span_ns, RP_MAX(cpu_ns, observer->period_ns));
    int result = rp_perf_ring_open(observer, task, draw_period(observer), load);
    if (result != 0 && result != -ESRCH)
        rp_recorder_note(observer->recorder, result == -ENOBUFS  ? no_room_note
                                             : result == -EACCES ? forbidden_note
                                                                 : failed_note);
    task->was_refused_perf = result != 0;
    task->covered_ns = observer->now_ns;
    record_unseen(observer, task, observer->now_ns, cpu_ns);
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
        rp_recorder_note(observer->recorder, kernel_note);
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
    if (!task->is_timed && !task->perf->is_past_exec)
        account_for_unseen(observer, task);
    rp_perf_ring_close(task->perf);
}

static void observe(struct rp_observer *observer, struct rp_task *task)
{
    if (task->is_timed && task->evades_timer && !task->perf) {
        task->covered_cpu_ns = task->thread.cpu_ns;
        if (!rp_perf_refusal())
            rp_perf_ring_open(observer, task, draw_period(observer), 0.5);
    } else if (task->is_timed && !task->evades_timer) {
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
    struct rp_remote *remote = rp_remote_of(observer);
    if (!remote->perf)
        return;
    for (struct rp_perf_ring *ring = LIST_FIRST(&remote->perf->rings), *next; ring; ring = next) {
        next = LIST_NEXT(ring, of_process);
        rp_perf_ring_close(ring);
    }
    free(remote->perf);
    remote->perf = NULL;
}
