/* Time that rumprof measured, but could give to no function. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "exporter/comments.h"
#include "tools/validate/subject.h"

/* Each process has a little time before its first sample and after its last. */
#define PER_WINDOW_NS (20 * RP_MS)
#define MIN_CPU_NS (200 * RP_MS)
#define MIN_WALL_NS RP_SECOND
#define MAX_SHARE (1.0 / 3)

static const struct cause {
    enum rp_marker marker;
    const char *text;
} causes[] = {
    {RP_MARKER_RUNNING_NOT_SAMPLED, "The timer could not sample that work. Allow perf, and use "
                                    "`rumprof run` or `rumprof attach`."},
    {RP_MARKER_BLOCKED_UNREADABLE,
     "The observer could not read those waits. Give it CAP_SYS_PTRACE, or use --observer inside."},
    {RP_MARKER_UNOBSERVED,
     "It passed before sampling began, in threads or processes too brief to be seen, or while the "
     "sampler was held up. Start the program with `rumprof run`, and leave it a spare core."},
};

/* An index in `causes`, or their count. The marker may stand under the frames that are certain. */
static size_t cause_of(const char *leaf)
{
    size_t i = 0;
    while (i < RP_COUNT(causes) && strcmp(leaf, rp_marker_name(causes[i].marker)) != 0)
        i++;
    return i;
}

static const char *leaf_name(const struct rp_profile *profile, uint32_t stack)
{
    if (!stack)
        return "";
    struct rp_location leaf =
        rp_profile_location(profile, rp_profile_stack(profile, stack).location);
    return leaf.line_count > 0
               ? rp_profile_string(profile,
                                   rp_profile_function(profile, leaf.lines[0].function).name)
               : "";
}

struct stackless {
    int64_t by_cause_ns[RP_COUNT(causes)], total_ns;
    int64_t other_ns; /* under a lone frame in brackets that names no such cause */
};

static struct stackless add_up(const struct rp_subject *subject,
                               const struct rp_time_column *column)
{
    const struct rp_profile *profile = subject->profile;
    struct stackless sums = {0};
    /* In the samples' order, the stacks of a large profile would not be in the CPU's caches. */
    uint32_t count = rp_intern_table_count(&profile->stacks);
    bool *is_marked = calloc(count + 1, sizeof *is_marked);
    subject->findings->failed |= !is_marked;
    for (uint32_t id = 1; is_marked && id <= count; id++)
        is_marked[id] = *leaf_name(profile, id) == '[';
    for (size_t i = 0; is_marked && i < profile->samples.count; i++) {
        uint32_t stack = profile->samples.items[i].stack;
        if (!is_marked[stack])
            continue;
        size_t cause = cause_of(leaf_name(profile, stack));
        int64_t time_ns = rp_sample_ns(subject, column, i);
        if (cause < RP_COUNT(causes)) {
            sums.by_cause_ns[cause] = rp_value_add(sums.by_cause_ns[cause], time_ns);
            sums.total_ns = rp_value_add(sums.total_ns, time_ns);
        } else if (!rp_profile_stack(profile, stack).callers) {
            sums.other_ns = rp_value_add(sums.other_ns, time_ns);
        }
    }
    free(is_marked);
    return sums;
}

/* Returns whether it warned. */
static bool warn(const struct rp_subject *subject, const struct stackless *sums, bool is_cpu)
{
    int64_t total_ns = is_cpu ? subject->cpu.total_ns : subject->wall.total_ns;
    double excused_ns = (double)(is_cpu ? MIN_CPU_NS : MIN_WALL_NS) +
                        (double)rp_export_totals(subject->profile).windows * PER_WINDOW_NS;
    if ((double)sums->total_ns <= RP_MAX(excused_ns, MAX_SHARE * (double)total_ns))
        return false;
    size_t worst = 0;
    for (size_t i = 1; i < RP_COUNT(causes); i++)
        worst = sums->by_cause_ns[i] > sums->by_cause_ns[worst] ? i : worst;
    rp_findings_add(
        subject->findings, RP_RULE_MUCH_TIME_WITHOUT_STACK,
        RP_FIGURES({"without_stack_ns", sums->total_ns}, {is_cpu ? "cpu_ns" : "wall_ns", total_ns}),
        "%s of %s of %s time has no stack, mostly as %s. %s", rp_time_text(sums->total_ns).text,
        rp_time_text(total_ns).text, is_cpu ? "CPU" : "wall", rp_marker_name(causes[worst].marker),
        causes[worst].text);
    return true;
}

void rp_check_stackless(const struct rp_subject *subject)
{
    if (!subject->is_rumprof)
        return;
    struct stackless cpu = add_up(subject, &subject->cpu), wall = add_up(subject, &subject->wall);
    int64_t bare_ns = rp_value_add(cpu.total_ns, cpu.other_ns), total_ns = subject->cpu.total_ns;
    if (bare_ns > PER_WINDOW_NS && bare_ns > total_ns / 4)
        rp_findings_add(subject->findings, RP_RULE_CPU_WITHOUT_STACK,
                        RP_FIGURES({"without_stack_ns", bare_ns}, {"cpu_ns", total_ns}),
                        "%s of %s of CPU time has no stack.", rp_time_text(bare_ns).text,
                        rp_time_text(total_ns).text);
    if (!warn(subject, &cpu, true))
        warn(subject, &wall, false);
}
