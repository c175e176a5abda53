#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "exporter/exporter.h"
#include "proto/sample_types.h"
#include "tools/cli/commands.h"
#include "tools/cli/run/run_state.h"
#include "tools/cli/run/runtimes.h"
#include "tools/report/cells.h"
#include "tools/report/summary.h"
#include "tools/why/explain.h"

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@,"

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* A word that can be pasted into a shell. */
static void append_quoted(struct rp_buffer *line, const char *word)
{
    if (word[strspn(word, PLAIN_IN_SHELL)] == '\0') {
        rp_buffer_printf(line, "%s", word);
        return;
    }
    rp_buffer_printf(line, "'");
    for (; *word; word++)
        rp_buffer_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    rp_buffer_printf(line, "'");
}

/* The command itself, else a program that it started. A shell that only starts others is left. */
static const char *find_interpreter(const struct rp_run *run)
{
    const struct rp_profile *profile = &run->collector.profile;
    const char *executable = run->program.executable;
    if (rp_program_is_interpreter(executable))
        return executable;
    for (size_t i = 0; i < profile->mappings.count; i++) {
        const char *file = rp_profile_string(profile, profile->mappings.items[i].filename);
        if (rp_program_is_interpreter(file))
            return file;
    }
    return rp_program_is_shell(executable) ? executable : NULL;
}

const char *rp_run_obstacle_effect(const struct rp_run *run)
{
    if (!run->is_inside)
        return ", so its time is measured without stacks";
    return rp_program_takes_preload(&run->program) ? ", so only programs that it starts are sampled"
                                                   : ", so nothing is sampled";
}

static const char *amount(struct rp_cell *cell, int64_t time_ns)
{
    *cell = rp_format_amount(time_ns, RP_UNIT_NANOSECONDS);
    return cell->text;
}

static void print_cost(const struct rp_run *run)
{
    const struct rp_profile *profile = &run->collector.profile;
    struct rp_export_totals totals = rp_export_totals(profile);
    int64_t sampling_ns = rp_value_add(totals.observer_cpu_ns, totals.profiler_cpu_ns);
    struct rp_cell cells[2];
    fprintf(stderr, "Sampling cost %s of CPU time", amount(cells, sampling_ns));
    if (totals.observer_cpu_ns > 0 && totals.profiler_cpu_ns > 0)
        fprintf(stderr, ", %s in the observer and %s inside the program",
                amount(&cells[0], totals.observer_cpu_ns),
                amount(&cells[1], totals.profiler_cpu_ns));
    else
        fputs(totals.observer_cpu_ns > 0 ? " in the observer" : " inside the program", stderr);
    if (profile->duration_ns > 0)
        fprintf(stderr, ": %.2f%% of a core over %s",
                100 * (double)sampling_ns / (double)profile->duration_ns,
                amount(cells, profile->duration_ns));
    struct timespec own = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
    fprintf(stderr,
            ".\nrumprof took another %s to start, name the frames and deliver the profile.\n"
            "Not counted: taking each running stack on the program's own threads, which is in "
            "their time.\n",
            amount(cells, own.tv_sec * RP_SECOND + own.tv_nsec));
}

static void say_limits(const struct rp_run *run)
{
    const struct rp_profile *profile = &run->collector.profile;
    rp_program_say_obstacle(&run->program, "", rp_run_obstacle_effect(run));
    rp_runtimes_advise(profile, find_interpreter(run));
    size_t cursor = 0;
    for (const char *note; (note = rp_export_next_note(profile, &cursor));)
        rp_log(&run->logger, RP_LOG_WARNING, "%s", note);
}

static void say_losses(const struct rp_run *run)
{
    struct rp_export_totals totals = rp_export_totals(&run->collector.profile);
    struct rp_buffer line = {0};
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
        if (totals.losses[loss] > 0)
            rp_buffer_printf(&line, "%s%s %" PRId64, line.size ? ", " : "", rp_loss_name(loss),
                             totals.losses[loss]);
    if (line.size)
        rp_cli_say("losses: %s", line.data);
    rp_buffer_free(&line);
}

static void say_delivery(const struct rp_run *run)
{
    const struct rp_service_report *report = &run->report;
    const char *spool = run->settings.spool;
    if (report->entries_uploaded)
        rp_cli_say("uploaded %" PRIu64 " profile%s to %s", report->entries_uploaded,
                   plural(report->entries_uploaded), run->destination.label);
    if (report->entries_waiting)
        rp_cli_say(
            "%" PRIu64
            " profile%s not uploaded, and kept in %s for the next run or `rumprof service` %s",
            report->entries_waiting, plural(report->entries_waiting), spool,
            run->destination.configured ? "on that spool" : "with an --endpoint");
    if (report->entries_refused)
        rp_cli_say("%" PRIu64 " profile%s refused by %s, and kept aside in %s",
                   report->entries_refused, plural(report->entries_refused), run->destination.label,
                   spool);
    if (report->windows_failed)
        rp_cli_say("%" PRIu64 " window%s could not be exported%s%s", report->windows_failed,
                   plural(report->windows_failed), run->scratch[0] ? "" : "; see ",
                   run->scratch[0] ? "" : spool);
    /* A stalled observer keeps the windows of ended processes open too. */
    uint64_t left = report->windows_unfinished + run->at_stop.process_count;
    if (left && run->command && !run->lost_observer)
        rp_cli_say("the command left %" PRIu64 " process%s running; the profile ends here", left,
                   left == 1 ? "" : "es");
    if (run->at_stop.sdk_count && !run->command)
        rp_cli_say("%" PRIu32 " child process%s left out, since an SDK of its own profiles each",
                   run->at_stop.sdk_count, run->at_stop.sdk_count == 1 ? "" : "es");
    if (report->last_error.message[0])
        rp_log(&run->logger, RP_LOG_ERROR, "%s", report->last_error.message);
}

static void say_next_step(const struct rp_run *run)
{
    const struct rp_flag_decision *cpu_time = &run->settings.flags[RP_FLAG_CPU_TIME];
    const struct rp_flag_decision *rollout = &run->settings.flags[RP_FLAG_CPU_TIME_ROLLOUT];
    bool has_cpu_time = rp_sample_type_index(&run->collector.profile, RP_SAMPLE_CPU) >= 0;
    if (!has_cpu_time && cpu_time->value == 0 && !cpu_time->killed)
        rp_cli_say("this is wall time only; add --cpu-time to see where it computes");
    else if (!has_cpu_time && cpu_time->value != 0 && rollout->value < 100)
        rp_cli_say("this is wall time only: %s is %g, which leaves this session or install out",
                   rp_flag_table[RP_FLAG_CPU_TIME_ROLLOUT].key, rollout->value);
    if (run->saved)
        rp_cli_say("wrote %s", run->output.name);
    if (run->output.kind == RP_OUTPUT_NONE)
        rp_cli_say("next: add -o FILE to keep a copy for `rumprof top FILE`");
    if (!run->saved || run->output.kind == RP_OUTPUT_STREAM)
        return;
    struct rp_buffer line = {0};
    append_quoted(&line, program_invocation_name);
    rp_buffer_printf(&line, " top %s", run->output.name[0] == '-' ? "./" : "");
    append_quoted(&line, run->output.name);
    if (!line.failed)
        rp_cli_say("next: %s", line.data);
    rp_buffer_free(&line);
}

/* Without its threads, a long run's idle time could not be told from the rest. */
static int print_explanation(const struct rp_collector *collector)
{
    if (collector->lacks_labels || collector->profile.samples.count == 0)
        return 0;
    struct rp_why why = {0};
    rp_why_add(&why, &collector->profile, NULL, 0);
    int result = rp_why_finish(&why);
    fputc('\n', stderr);
    if (result == 0)
        result = rp_why_print(stderr, &why, (struct rp_why_selection){0});
    rp_why_free(&why);
    return result;
}

void rp_run_summarize(const struct rp_run *run)
{
    fputc('\n', stderr);
    int result = rp_report_summary(stderr, &run->collector.profile);
    print_cost(run);
    if (result != 0 || print_explanation(&run->collector) != 0)
        rp_cli_say("no memory for the summary");
    fputc('\n', stderr);
    say_limits(run);
    say_losses(run);
    say_delivery(run);
    say_next_step(run);
}

void rp_run_explain_no_profile(const struct rp_run *run)
{
    if (run->is_inside && run->program.obstacle != RP_OBSTACLE_NONE)
        rp_program_say_obstacle(&run->program, "no profile: ", "");
    else if (run->lost_observer)
        rp_cli_say("no profile: the observer died or stalled before its first checkpoint");
    else if (run->settings.flags[RP_FLAG_ENABLED].killed)
        rp_cli_say("no profile: profiling stayed switched off");
    else if (run->settings.flags[RP_FLAG_CONTINUOUS_RATE].value < 100)
        rp_cli_say("no profile: %s is %g, which may not have picked this session or install",
                   rp_flag_table[RP_FLAG_CONTINUOUS_RATE].key,
                   run->settings.flags[RP_FLAG_CONTINUOUS_RATE].value);
    else if (!run->is_inside)
        rp_cli_say(
            "no profile: %s left no samples. Either its own SDK profiles it, or the observer "
            "could not write to %s",
            run->command ? run->command[0] : run->program.path, run->settings.spool);
    else
        rp_cli_say("no profile: %s left no samples. Either it %s within its first 250 ms, or it "
                   "could not write to %s",
                   run->command[0],
                   WIFSIGNALED(run->job.wait_status) ? "was killed" : "ended abruptly",
                   run->settings.spool);
    say_delivery(run);
}
