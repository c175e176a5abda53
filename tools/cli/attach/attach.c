#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/seconds.h"
#include "sampler/linux/remote/perf_source.h"
#include "tools/cli/attach/process.h"
#include "tools/cli/run/recording.h"

#define ASK_INTERVAL_NS (250 * RP_MS)

struct attachment {
    struct rp_run run;
    RP_ARRAY(pid_t) pids;
    int64_t duration_ns;    /* 0 when none was given */
    char command[PATH_MAX]; /* the first target's */
    int progress_width;     /* of what the terminal shows now */
};

static int add_pid(struct attachment *attachment, const char *word)
{
    char *end;
    long pid = strtol(word, &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX)
        return rp_cli_fail(RP_EXIT_USAGE,
                           "'%s' is not a process's id: find one with `pgrep NAME`, or start a "
                           "program with `rumprof run`",
                           word);
    for (size_t i = 0; i < attachment->pids.count; i++)
        if (attachment->pids.items[i] == pid)
            return 0;
    return rp_array_push(&attachment->pids, (pid_t)pid)
               ? 0
               : rp_cli_fail(RP_EXIT_FAILED, "out of memory");
}

static int read_arguments(struct attachment *attachment, char **operands)
{
    struct rp_options *options = &attachment->run.options;
    const char *duration = options->values[RP_OPTION_DURATION];
    if (duration && (!rp_seconds_parse(duration, strlen(duration), &attachment->duration_ns) ||
                     attachment->duration_ns <= 0))
        return rp_cli_fail(RP_EXIT_USAGE, "%s takes a number of seconds above 0, not '%.60s'",
                           rp_option_source(options, RP_OPTION_DURATION), duration);
    /* The variable is meant for `run`. */
    if (options->variables[RP_OPTION_OBSERVER])
        options->values[RP_OPTION_OBSERVER] = NULL;
    const char *observer = options->values[RP_OPTION_OBSERVER];
    if (observer && strcmp(observer, "inside") == 0)
        return rp_cli_fail(RP_EXIT_USAGE, "attach puts nothing inside a process: for --observer "
                                          "inside, start the program with `rumprof run`");
    int status = 0;
    for (; *operands && status == 0; operands++)
        status = add_pid(attachment, *operands);
    return status;
}

/* Says what is wrong with each of them, and not only with the first. */
static int inspect_targets(struct attachment *attachment)
{
    struct rp_program *program = &attachment->run.program;
    int status = 0;
    for (size_t i = 0; i < attachment->pids.count; i++) {
        struct rp_process process;
        struct rp_error error;
        if (rp_process_inspect(&process, attachment->pids.items[i], &error) != 0) {
            status = rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
            continue;
        }
        if (process.is_under_run)
            rp_cli_say("process %d was started by `rumprof run`; attaching as well does no harm",
                       attachment->pids.items[i]);
        if (i == 0) {
            memcpy(attachment->command, process.command, PATH_MAX);
            memcpy(program->path, process.executable, PATH_MAX);
            memcpy(program->executable, process.executable, PATH_MAX);
        }
    }
    return status;
}

static void say_missing_source(const struct rp_run *run)
{
    const char *refusal = run->sampler == RP_SAMPLER_TIMER
                              ? "The timer needs `rumprof run`, so choose --sampler auto."
                              : rp_perf_refusal();
    if (refusal)
        rp_cli_say("without perf, there will be blocked stacks and totals only. %s", refusal);
}

/* The cursor goes back to the margin, so that a warning overwrites the line. */
static void show_line(struct attachment *attachment, const char *line)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (!isatty(STDERR_FILENO) || (foreground > 0 && foreground != getpgrp()))
        return;
    fprintf(stderr, "%-*s\r", attachment->progress_width, line);
    attachment->progress_width = (int)strlen(line);
}

static void show_progress(struct attachment *attachment, int64_t elapsed_ns,
                          const struct rp_outside_report *report)
{
    char total[32] = "", line[128];
    if (attachment->duration_ns)
        snprintf(total, sizeof total, " of %g", (double)attachment->duration_ns / RP_SECOND);
    snprintf(line, sizeof line, "%" PRId64 "%s s, %" PRIu32 " thread%s in %" PRIu32 " process%s",
             elapsed_ns / RP_SECOND, total, report->thread_count,
             report->thread_count == 1 ? "" : "s", report->process_count,
             report->process_count == 1 ? "" : "es");
    show_line(attachment, line);
}

static void watch(struct attachment *attachment)
{
    struct rp_run *run = &attachment->run;
    struct rp_outside_report report;
    /* Once it has answered a flush, it samples all that it has been given. */
    bool answers = rp_outside_flush(&run->observer) && rp_outside_ask(&run->observer, &report);
    int64_t start_ns = rp_monotonic_ns();
    rp_cli_say("attached to %s; Ctrl-C ends the profile", rp_path_base_name(attachment->command));
    while (answers && report.process_count > 0) {
        int64_t elapsed_ns = rp_monotonic_ns() - start_ns;
        int64_t left_ns =
            attachment->duration_ns ? attachment->duration_ns - elapsed_ns : INT64_MAX;
        show_progress(attachment, elapsed_ns, &report);
        if (left_ns <= 0 || rp_job_take_interruption(&run->job, RP_MIN(left_ns, ASK_INTERVAL_NS)))
            break;
        answers = rp_outside_ask(&run->observer, &report);
    }
    show_line(attachment, "");
    run->lost_observer = !answers;
    if (answers && report.process_count == 0)
        rp_cli_say("every process has ended");
}

/* No command stands behind us to be stopped, and a script's `&` leaves SIGINT ignored. */
static void take_own_signals(struct rp_job *job)
{
    sigdelset(&job->inherited_ignored, SIGINT);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
}

static int profile_targets(struct attachment *attachment, char **operands)
{
    struct rp_run *run = &attachment->run;
    int status = read_arguments(attachment, operands);
    if (status == 0)
        status = inspect_targets(attachment);
    if (status != 0)
        return status;
    if (rp_recording_read_settings(run, attachment->command) != 0)
        return RP_EXIT_USAGE;
    if (!rp_settings_ask_for_profiling(&run->settings))
        return rp_cli_fail(RP_EXIT_FAILED, "no profile: " RP_ENABLED_VARIABLE " is false");
    if (rp_recording_start(run) != 0)
        return RP_EXIT_FAILED;
    take_own_signals(&run->job);
    say_missing_source(run);
    for (size_t i = 0; i < attachment->pids.count; i++)
        rp_outside_follow(&run->observer, attachment->pids.items[i]);
    watch(attachment);
    rp_recording_finish(run);
    bool is_kept =
        run->output.kind == RP_OUTPUT_NONE ? run->collector.profile.samples.count > 0 : run->saved;
    return is_kept && !run->lost_observer ? RP_EXIT_OK : RP_EXIT_FAILED;
}

static int attach(const struct rp_invocation *invocation)
{
    struct attachment attachment = {0};
    rp_recording_init(&attachment.run, &invocation->options);
    int status = profile_targets(&attachment, invocation->operands);
    rp_recording_free(&attachment.run);
    free(attachment.pids.items);
    return status;
}

const struct rp_command rp_attach_command = {
    .name = "attach",
    .usage = "PID... [--duration SECONDS] [-o FILE] [OPTIONS]",
    .summary = "profile processes that are already running",
    .description =
        "Profiles running processes, with all their threads and children, and changes nothing\n"
        "in them. It ends after --duration, at Ctrl-C, or when they have all ended. The profile\n"
        "goes where that of `rumprof run` would. The stacks of running threads need perf.\n"
        "\n"
        "  rumprof attach 1234 --duration 30 --cpu-time -o app.pprof\n",
    .options = RP_RECORDING_OPTIONS | RP_OPTION_BIT(DURATION),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = attach,
};
