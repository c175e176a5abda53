#include <errno.h>
#include <unistd.h>

#include "tools/cli/run/recording.h"

/* With nothing to collect, the command takes our place. */
static int run_unprofiled(const struct rp_run *run)
{
    execvp(run->command[0], run->command);
    return rp_program_explain_failure(&run->program, run->command[0], errno);
}

static int become_command(struct rp_run *run)
{
    rp_program_say_obstacle(&run->program, "", rp_run_obstacle_effect(run));
    rp_outside_follow_exec(&run->observer);
    rp_outside_admit(&run->observer);
    execvpe(run->command[0], run->command, run->environment.items);
    return rp_program_explain_failure(&run->program, run->command[0], errno);
}

/* Returns 0 when the command ran, else our own exit status. */
static int profile_command(struct rp_run *run)
{
    rp_program_inspect(&run->program, run->command[0]);
    if (rp_recording_read_settings(run, run->command[0]) != 0)
        return RP_EXIT_REFUSED;
    if (!rp_settings_ask_for_profiling(&run->settings)) {
        rp_cli_say("no profile: " RP_ENABLED_VARIABLE " is false");
        return run_unprofiled(run);
    }
    if (rp_recording_start(run) != 0)
        return RP_EXIT_REFUSED;
    if (run->execs)
        return become_command(run);

    int result = rp_job_start(&run->job, run->command, run->environment.items, &run->observer);
    if (result != 0)
        return rp_program_explain_failure(&run->program, run->command[0], -result);
    rp_job_wait(&run->job);
    run->lost_observer = !run->is_inside && !rp_outside_flush(&run->observer);
    rp_job_reap(&run->job);
    rp_recording_finish(run);
    return 0;
}

static int run_command(const struct rp_invocation *invocation)
{
    struct rp_run run = {.command = invocation->operands};
    rp_recording_init(&run, &invocation->options);
    int status = profile_command(&run);
    rp_recording_free(&run);
    return status != 0 ? status : rp_job_mirror_status(run.job.wait_status);
}

const struct rp_command rp_run_command = {
    .name = "run",
    .usage = "[OPTIONS] -- COMMAND...",
    .summary = "profile a program and its children",
    .description =
        "Profiles a program and its children. Its input, output, signals and exit status stay\n"
        "its own. With neither -o nor a destination, the profile goes to a new file in the\n"
        "current folder, and nothing is sent anywhere. With -o, only an option or a RUMPROF_\n"
        "variable can name a destination.\n"
        "\n"
        "  rumprof run --cpu-time -o app.pprof -- ./app --its-option\n",
    .options = RP_RECORDING_OPTIONS | RP_OPTION_BIT(EXEC),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .runs_program = true,
    .run = run_command,
};
