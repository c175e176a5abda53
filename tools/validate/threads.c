/* What is physically possible for one thread. docs/reference/validation.md gives the limits. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tools/validate/subject.h"

#define DEFAULT_PERIOD_NS (10 * RP_MS)
#define FOREIGN_MARGIN_PERCENT 2
#define FOREIGN_MARGIN_PERIODS 2

#define MIN_WAITS_CPU_NS (100 * RP_MS)
#define MIN_SHARE_OF_THREAD 0.5
#define MIN_SHARE_OF_PROFILE 0.1
/* Below the first, waking up explains the CPU time. Above the second, the call does not block. */
#define MIN_BUSY_SHARE 0.02
#define MAX_BUSY_SHARE 0.8

struct thread {
    uint32_t labels; /* of one of its samples; 0 for all those without a thread */
    bool has_tasks;  /* coroutines, whose wall times overlap */
    int64_t wall_ns, cpu_ns, waits_wall_ns, waits_cpu_ns;
    /* Of its samples that have a state: the running wall time, and the CPU time in each. */
    int64_t running_ns, running_cpu_ns, resting_cpu_ns;
    int64_t heaviest_wait_ns;
    uint32_t heaviest_wait; /* a location */
};

struct threads {
    RP_ARRAY(struct thread) list;
    size_t process_count;
};

struct thread_name {
    char text[256];
};

static struct thread_name name_thread(const struct rp_profile *profile, const struct thread *thread)
{
    const struct rp_label *id = rp_profile_find_label(profile, thread->labels, RP_LABEL_THREAD_ID);
    const struct rp_label *label =
        rp_profile_find_label(profile, thread->labels, RP_LABEL_THREAD_NAME);
    if (!label)
        label = rp_profile_find_label(profile, thread->labels, RP_LABEL_NATIVE_THREAD_NAME);
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, id ? id->number : 0);
    struct thread_name name;
    snprintf(name.text, sizeof name.text, "%.40s%s%.200s%s",
             id && id->text ? rp_profile_string(profile, id->text) : number, label ? " (" : "",
             label ? rp_profile_string(profile, label->text) : "", label ? ")" : "");
    return name;
}

/* For each label set, its thread's index. The first thread is for samples that name none. */
static bool number_threads(const struct rp_profile *profile, struct threads *threads,
                           uint32_t *by_labels)
{
    struct rp_intern_table known = {0}, processes = {0};
    bool whole = rp_array_push(&threads->list, (struct thread){0});
    for (uint32_t labels = 1; whole && labels <= rp_intern_table_count(&profile->label_sets);
         labels++) {
        const struct rp_label *id = rp_profile_find_label(profile, labels, RP_LABEL_THREAD_ID);
        const struct rp_label *process =
            rp_profile_find_label(profile, labels, RP_LABEL_PROCESS_ID);
        if (!id)
            continue;
        int64_t key[] = {process ? process->text : 0, process ? process->number : 0, id->text,
                         id->number};
        uint32_t index = by_labels[labels] = rp_intern_table_add(&known, key, sizeof key);
        whole = index && rp_intern_table_add(&processes, key, sizeof key / 2) &&
                (index < threads->list.count ||
                 rp_array_push(&threads->list, (struct thread){.labels = labels}));
        if (whole && (rp_profile_find_label(profile, labels, "task name") ||
                      rp_profile_find_label(profile, labels, "task id")))
            threads->list.items[index].has_tasks = true;
    }
    threads->process_count = rp_intern_table_count(&processes);
    rp_intern_table_free(&known);
    rp_intern_table_free(&processes);
    return whole;
}

static void add_by_state(const struct rp_profile *profile, uint32_t labels, struct thread *thread,
                         int64_t wall_ns, int64_t cpu_ns)
{
    const struct rp_label *state = rp_profile_find_label(profile, labels, RP_LABEL_STATE);
    if (state && strcmp(rp_profile_string(profile, state->text), RP_STATE_RUNNING) == 0) {
        thread->running_ns = rp_value_add(thread->running_ns, wall_ns);
        thread->running_cpu_ns = rp_value_add(thread->running_cpu_ns, cpu_ns);
    } else if (state) {
        thread->resting_cpu_ns = rp_value_add(thread->resting_cpu_ns, cpu_ns);
    }
}

/* By stack. In the samples' order, those of a large profile would not be in the CPU's caches. */
static uint32_t *find_waits(const struct rp_profile *profile)
{
    uint32_t count = rp_intern_table_count(&profile->stacks);
    uint8_t *kinds = rp_waits_classify(profile);
    uint32_t *waits = kinds ? calloc(count + 1, sizeof *waits) : NULL;
    for (uint32_t id = 1; waits && id <= count; id++)
        waits[id] = rp_waits_find(profile, kinds, id);
    free(kinds);
    return waits;
}

static bool add_up(const struct rp_subject *subject, struct threads *threads)
{
    const struct rp_profile *profile = subject->profile;
    uint32_t *by_labels =
        calloc(rp_intern_table_count(&profile->label_sets) + 1, sizeof *by_labels);
    uint32_t *waits = find_waits(profile);
    bool whole = by_labels && waits && number_threads(profile, threads, by_labels);
    for (size_t i = 0; whole && i < profile->samples.count; i++) {
        struct thread *thread = &threads->list.items[by_labels[profile->samples.items[i].labels]];
        int64_t wall_ns = rp_sample_ns(subject, &subject->wall, i);
        int64_t cpu_ns = rp_sample_ns(subject, &subject->cpu, i);
        thread->wall_ns = rp_value_add(thread->wall_ns, wall_ns);
        thread->cpu_ns = rp_value_add(thread->cpu_ns, cpu_ns);
        add_by_state(profile, profile->samples.items[i].labels, thread, wall_ns, cpu_ns);
        uint32_t wait = waits[profile->samples.items[i].stack];
        if (!wait)
            continue;
        thread->waits_wall_ns = rp_value_add(thread->waits_wall_ns, wall_ns);
        thread->waits_cpu_ns = rp_value_add(thread->waits_cpu_ns, cpu_ns);
        if (cpu_ns > thread->heaviest_wait_ns) {
            thread->heaviest_wait_ns = cpu_ns;
            thread->heaviest_wait = wait;
        }
    }
    free(by_labels);
    free(waits);
    return whole;
}

/* rumprof's totals are exact. Another tool's may be off by a tick at each end. */
static bool exceeds(const struct rp_subject *subject, int64_t time_ns, int64_t limit_ns)
{
    const struct rp_profile *profile = subject->profile;
    const char *unit = rp_profile_string(profile, profile->period_type.unit);
    int64_t period_ns = profile->period > 1 && strcmp(unit, RP_UNIT_NANOSECONDS) == 0
                            ? RP_MIN(profile->period, RP_SECOND)
                            : DEFAULT_PERIOD_NS;
    int64_t margin_ns = subject->is_rumprof ? 0
                                            : limit_ns / 100 * FOREIGN_MARGIN_PERCENT +
                                                  FOREIGN_MARGIN_PERIODS * period_ns;
    return time_ns > rp_value_add(limit_ns, margin_ns);
}

static void check_cpu(const struct rp_subject *subject, const struct thread *thread)
{
    /* Other tools report the CPU time of threads whose wall time they do not sample. */
    if (subject->wall.index < 0 || (thread->wall_ns == 0 && !subject->is_rumprof) ||
        !exceeds(subject, thread->cpu_ns, thread->wall_ns))
        return;
    bool is_nominal = subject->wall.is_nominal;
    rp_findings_add(subject->findings,
                    is_nominal ? RP_RULE_THREAD_CPU_OVER_NOMINAL_WALL
                               : RP_RULE_THREAD_CPU_OVER_WALL,
                    RP_FIGURES({"cpu_ns", thread->cpu_ns}, {"wall_ns", thread->wall_ns}),
                    "Thread %s has %s of CPU time in %s of %swall time.",
                    name_thread(subject->profile, thread).text, rp_time_text(thread->cpu_ns).text,
                    rp_time_text(thread->wall_ns).text, is_nominal ? "nominal " : "");
}

/* 0 when nothing tells. */
static int64_t window_length_ns(const struct rp_subject *subject)
{
    if (subject->profile->duration_ns > 0 || subject->is_rumprof)
        return subject->profile->duration_ns;
    if (subject->event_end_ns > 0)
        return subject->event_end_ns - subject->event_start_ns;
    /* Without an event, timestamps show the window only if each sample is one tick. */
    for (size_t i = 0; i < subject->profile->samples.count; i++)
        if (rp_sample_ns(subject, &subject->wall, i) != subject->profile->period ||
            subject->profile->samples.items[i].end_epoch_ns <= 0)
            return 0;
    return subject->last_sample_ns - subject->first_sample_ns;
}

static void check_states(const struct rp_subject *subject, const struct thread *thread)
{
    if (subject->wall.index < 0 || subject->cpu.index < 0)
        return;
    int64_t cpu_ns = rp_value_add(thread->running_cpu_ns, thread->resting_cpu_ns);
    /* A run in which CPU time was off for a while has running time without it. */
    const char *cohort;
    bool has_all_cpu_time = rp_subject_count_tag(subject, "profiling_cohort", &cohort) <= 1;
    if (exceeds(subject, cpu_ns, thread->running_ns) ||
        (has_all_cpu_time && exceeds(subject, thread->running_ns, cpu_ns)))
        rp_findings_add(subject->findings, RP_RULE_THREAD_RUNNING_DIFFERS,
                        RP_FIGURES({"running_ns", thread->running_ns}, {"cpu_ns", cpu_ns}),
                        "Thread %s was running for %s, but has %s of CPU time.",
                        name_thread(subject->profile, thread).text,
                        rp_time_text(thread->running_ns).text, rp_time_text(cpu_ns).text);
    if (exceeds(subject, thread->resting_cpu_ns, 0))
        rp_findings_add(subject->findings, RP_RULE_CPU_WHILE_NOT_RUNNING,
                        RP_FIGURES({"cpu_ns", thread->resting_cpu_ns}),
                        "Thread %s has %s of CPU time in samples that were blocked or queued.",
                        name_thread(subject->profile, thread).text,
                        rp_time_text(thread->resting_cpu_ns).text);
}

static void check_lives(const struct rp_subject *subject, const struct threads *threads)
{
    /* In a merged profile, processes of different machines or containers may share their ids. */
    const char *last;
    size_t runtimes = rp_subject_count_tag(subject, "runtime-id", &last);
    size_t namesakes = 1 + runtimes - RP_MIN(runtimes, threads->process_count);
    int64_t window_ns = window_length_ns(subject), limit_ns;
    if (__builtin_mul_overflow(window_ns, namesakes, &limit_ns))
        limit_ns = INT64_MAX;
    for (size_t i = 1; i < threads->list.count; i++) {
        const struct thread *thread = &threads->list.items[i];
        check_cpu(subject, thread);
        check_states(subject, thread);
        bool has_wall = subject->wall.index >= 0;
        int64_t time_ns = has_wall ? thread->wall_ns : thread->cpu_ns;
        if (window_ns > 0 && !thread->has_tasks && exceeds(subject, time_ns, limit_ns))
            rp_findings_add(
                subject->findings, RP_RULE_THREAD_WALL_OVER_WINDOW,
                RP_FIGURES({has_wall ? "wall_ns" : "cpu_ns", time_ns}, {"window_ns", window_ns}),
                "Thread %s has %s of %s time in a window of %s.",
                name_thread(subject->profile, thread).text, rp_time_text(time_ns).text,
                has_wall ? "wall" : "CPU", rp_time_text(window_ns).text);
    }
}

static bool is_charged_while_waiting(const struct rp_subject *subject, const struct thread *thread)
{
    double cpu_ns = (double)thread->waits_cpu_ns, wall_ns = (double)thread->waits_wall_ns;
    if (cpu_ns == 0 || cpu_ns < MIN_SHARE_OF_THREAD * (double)thread->cpu_ns)
        return false;
    /* Whole periods come from a CPU timer, which fires only in a thread that runs. */
    if (subject->wall.index < 0)
        return !subject->cpu.is_nominal;
    return cpu_ns >= MIN_BUSY_SHARE * wall_ns && cpu_ns <= MAX_BUSY_SHARE * wall_ns;
}

static void check_waits(const struct rp_subject *subject, const struct threads *threads)
{
    const struct rp_profile *profile = subject->profile;
    const struct thread *worst = NULL;
    int64_t waits_ns = 0, total_ns = subject->cpu.total_ns;
    for (size_t i = 0; i < threads->list.count; i++) {
        const struct thread *thread = &threads->list.items[i];
        if (!is_charged_while_waiting(subject, thread))
            continue;
        waits_ns = rp_value_add(waits_ns, thread->waits_cpu_ns);
        if (!worst || thread->waits_cpu_ns > worst->waits_cpu_ns)
            worst = thread;
    }
    if (!worst || waits_ns < MIN_WAITS_CPU_NS ||
        (double)waits_ns < MIN_SHARE_OF_PROFILE * (double)total_ns)
        return;
    struct rp_location wait = rp_profile_location(profile, worst->heaviest_wait);
    uint32_t function = wait.lines[wait.line_count - 1].function;
    rp_findings_add(subject->findings, RP_RULE_CPU_ON_BLOCKING_CALLS,
                    RP_FIGURES({"blocking_cpu_ns", waits_ns}, {"cpu_ns", total_ns}),
                    "%s of %s of CPU time (%.0f%%) is on blocking calls, such as %.200s%s%s.",
                    rp_time_text(waits_ns).text, rp_time_text(total_ns).text,
                    100 * (double)waits_ns / (double)total_ns,
                    rp_profile_string(profile, rp_profile_function(profile, function).name),
                    worst->labels ? " in thread " : "",
                    worst->labels ? name_thread(profile, worst).text : "");
}

void rp_check_threads(const struct rp_subject *subject)
{
    if (subject->wall.index < 0 && subject->cpu.index < 0)
        return;
    struct threads threads = {0};
    if (add_up(subject, &threads)) {
        check_lives(subject, &threads);
        check_waits(subject, &threads);
    } else {
        subject->findings->failed = true;
    }
    free(threads.list.items);
}
