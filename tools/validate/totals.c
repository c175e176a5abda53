/* The profile as a whole, against its window, the kernel's total and its own comments. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "exporter/comments.h"
#include "tools/validate/subject.h"

/* The process's clock and its threads' are read one after another, while they run. */
#define CPU_MARGIN_NS (20 * RP_MS)
#define CPU_MARGIN_PERCENT 2

int64_t rp_expected_cpu_ns(const struct rp_subject *subject)
{
    struct rp_export_totals totals = rp_export_totals(subject->profile);
    if (subject->cpu.index < 0 || totals.process_cpu_ns <= 0)
        return -1;
    int64_t kernel_ns = rp_value_add(totals.process_cpu_ns, RP_MAX(totals.outside_cpu_ns, 0));
    return RP_MAX(kernel_ns - RP_MAX(totals.profiler_cpu_ns, 0), 0);
}

void rp_compare_cpu_total(struct rp_findings *findings, int64_t cpu_ns, int64_t expected_ns)
{
    if (expected_ns >= 0 &&
        llabs(cpu_ns - expected_ns) > CPU_MARGIN_NS + expected_ns / 100 * CPU_MARGIN_PERCENT)
        rp_findings_add(findings, RP_RULE_CPU_TOTAL_DIFFERS,
                        RP_FIGURES({"cpu_ns", cpu_ns}, {"kernel_cpu_ns", expected_ns}),
                        "The samples hold %s of CPU time, but the kernel counted %s, without the "
                        "profiler's own.",
                        rp_time_text(cpu_ns).text, rp_time_text(expected_ns).text);
}

static void check_kernel_total(const struct rp_subject *subject)
{
    const struct rp_profile *profile = subject->profile;
    int64_t cpu_ns = subject->cpu.total_ns, expected_ns = rp_expected_cpu_ns(subject);
    /* Parts are added up as a series. */
    if (rp_next_comment(profile, RP_COMMENT_PART, &(size_t){0}))
        return;
    /* The profiler's share then covers windows that the kernel's total does not. */
    const char *cohort;
    if (expected_ns >= 0 && rp_subject_count_tag(subject, "profiling_cohort", &cohort) > 1) {
        int64_t most_ns = rp_value_add(expected_ns, rp_export_totals(profile).profiler_cpu_ns);
        expected_ns = RP_MAX(expected_ns, RP_MIN(cpu_ns, most_ns));
    }
    rp_compare_cpu_total(subject->findings, cpu_ns, expected_ns);
    if (subject->cpu.index >= 0 && cpu_ns == 0 && expected_ns < 0 && subject->wall.total_ns > 0)
        rp_findings_add(subject->findings, RP_RULE_CPU_ALL_ZERO,
                        RP_FIGURES({"wall_ns", subject->wall.total_ns}),
                        "CPU time is recorded, but is 0 in all of %s of wall time.",
                        rp_time_text(subject->wall.total_ns).text);
}

static void check_timestamps(const struct rp_subject *subject)
{
    const struct rp_profile *profile = subject->profile;
    if (profile->start_epoch_ns == 0 || profile->duration_ns == 0)
        return;
    int64_t slack_ns = subject->is_rumprof ? 0 : rp_foreign_slack_ns(profile->duration_ns);
    int64_t start_ns = profile->start_epoch_ns, end_ns = start_ns + profile->duration_ns;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t time_ns = profile->samples.items[i].end_epoch_ns;
        if (time_ns == 0 ||
            (time_ns >= start_ns - slack_ns && time_ns <= rp_value_add(end_ns, slack_ns)) ||
            rp_findings_repeat(subject->findings, RP_RULE_SAMPLE_OUTSIDE_WINDOW))
            continue;
        bool is_late = time_ns > end_ns;
        rp_findings_add(
            subject->findings, RP_RULE_SAMPLE_OUTSIDE_WINDOW,
            RP_FIGURES({"timestamp_ns", time_ns}, {"start_ns", start_ns}, {"end_ns", end_ns}),
            "Sample %zu ends %s %s the window.", i + 1,
            rp_time_text(is_late ? time_ns - end_ns : start_ns - RP_MAX(time_ns, 0)).text,
            is_late ? "after" : "before");
    }
}

static void check_cohort(const struct rp_subject *subject)
{
    const char *cohort = rp_subject_tag(subject, "profiling_cohort");
    bool has_cpu = subject->cpu.index >= 0;
    if (cohort && (strcmp(cohort, "cpu") == 0) != has_cpu)
        rp_findings_add(subject->findings, RP_RULE_COHORT_DIFFERS, NULL,
                        "It is tagged profiling_cohort:%s, but has %sCPU time.", cohort,
                        has_cpu ? "" : "no ");
    else if (!has_cpu && subject->wall.index >= 0)
        rp_findings_add(subject->findings, RP_RULE_NO_CPU_TIME, NULL,
                        "It has wall time only, so CPU time was not checked.");
}

/* Wall time passes even in an idle program. */
static void report_emptiness(const struct rp_subject *subject)
{
    const struct rp_profile *profile = subject->profile;
    size_t cursor = 0;
    const char *note = rp_export_next_note(profile, &cursor);
    bool is_brief = subject->is_rumprof && profile->duration_ns < profile->period;
    bool is_odd = (subject->wall.index >= 0 || profile->types.count == 0) && !note && !is_brief;
    rp_findings_add(subject->findings, is_odd ? RP_RULE_NO_SAMPLES : RP_RULE_NOTHING_RECORDED,
                    RP_FIGURES({"duration_ns", profile->duration_ns}), "It has no samples.%s%s",
                    note ? " Its note says: " : "", note ? note : "");
}

static void check_names(const struct rp_subject *subject)
{
    if (subject->cpu.total_ns > 0 && rp_intern_table_count(&subject->profile->functions) == 0)
        rp_findings_add(subject->findings, RP_RULE_NO_FUNCTION_NAMES, NULL,
                        "It has no function names, so CPU time on blocking calls cannot be seen.");
}

static void report_losses(const struct rp_subject *subject)
{
    struct rp_export_totals totals = rp_export_totals(subject->profile);
    if (totals.recovered_windows > 0)
        rp_findings_add(subject->findings, RP_RULE_WINDOW_RECOVERED,
                        RP_FIGURES({"recovered_windows", totals.recovered_windows}),
                        "A process died, or called exec, before it had ended its window.");
    struct rp_buffer list = {0};
    json_t *figures = json_object();
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++) {
        if (totals.losses[loss] == 0)
            continue;
        rp_buffer_printf(&list, "%s%s %" PRId64, list.size ? ", " : "", rp_loss_name(loss),
                         totals.losses[loss]);
        subject->findings->failed |= json_object_set_new(figures, rp_loss_name(loss),
                                                         json_integer(totals.losses[loss])) != 0;
    }
    if (list.size > 0)
        rp_findings_add(subject->findings, RP_RULE_LOSSES_REPORTED, json_incref(figures),
                        "The profiler counted losses: %s.", list.data);
    subject->findings->failed |= list.failed;
    json_decref(figures);
    rp_buffer_free(&list);
}

void rp_check_totals(const struct rp_subject *subject)
{
    if (subject->profile->samples.count == 0)
        report_emptiness(subject);
    check_kernel_total(subject);
    check_timestamps(subject);
    check_cohort(subject);
    check_names(subject);
    rp_check_stackless(subject);
    report_losses(subject);
}
