#include "tools/cli/run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "exporter/comments.h"
#include "sdk/service/in_app.h"
#include "sdk/service/remote_options.h"
#include "service/remote/held_uploads.h"
#include "spool/format/ledger.h"
#include "spool/spool.h"
#include "tools/cli/commands.h"
#include "tools/cli/local_files.h"

/* How long an intake may delay our exit. The rest of the promised 3 s is for the summary. */
#define UPLOAD_TIMEOUT_NS (2500 * RP_MS)
/* How long a server of flags may delay the command, when the spool holds none yet. */
#define FLAGS_TIMEOUT_NS RP_SECOND
#define INTERRUPTION_CHECK_NS (20 * RP_MS)

/* Inside another run, the spool in the environment is that run's, and may die with it. */
static void forget_outer_run(struct rp_options *options)
{
    if (rp_environment_get(RP_RUN_ID_VARIABLE) && options->variables[RP_OPTION_SPOOL])
        options->values[RP_OPTION_SPOOL] = NULL;
}

/* Their variables are let through: a unit may share its environment with the service's. */
static int refuse_beside_exec(const struct rp_options *options, struct rp_error *error)
{
    uint64_t unused = RP_DESTINATION_OPTIONS | RP_REMOTE_OPTIONS | RP_OPTION_BIT(OUTPUT) |
                      RP_OPTION_BIT(DEBUGINFOD) | RP_OPTION_BIT(QUOTA_URL);
    for (enum rp_option option = 0; option < RP_OPTION_COUNT; option++)
        if (unused >> option & 1 && options->values[option] && !options->variables[option])
            return rp_fail(error, -EINVAL,
                           "%s cannot go with --exec, which only writes windows to the spool; "
                           "`rumprof service` uploads them, and fetches flags",
                           rp_option_source(options, option));
    return 0;
}

/* With -o, the DD_* variables that other tools need must not turn a local run into an upload. */
static bool stays_local(const struct rp_options *options)
{
    const char *const *values = options->values;
    return values[RP_OPTION_OUTPUT] && !rp_trim(values[RP_OPTION_ENDPOINT]).length &&
           !values[RP_OPTION_API_KEY_FILE] && !values[RP_OPTION_CLIENT_TOKEN_FILE] &&
           (!values[RP_OPTION_PROTOCOL] || options->variables[RP_OPTION_PROTOCOL]);
}

static int read_settings(struct rp_run *run)
{
    forget_outer_run(&run->options);
    int result =
        rp_settings_resolve(&run->settings, &run->options, run->command[0], true, &run->logger);
    struct rp_error error;
    struct rp_destination_options wanted = rp_service_destination_options(&run->options);
    if (stays_local(&run->options)) {
        wanted.skips_datadog = true;
        wanted.protocol = NULL;
    }
    if (rp_settings_read_switch(&run->options, RP_OPTION_EXEC, &run->execs, &error) != 0 ||
        (run->execs ? refuse_beside_exec(&run->options, &error)
                    : rp_destination_resolve(&wanted, &run->destination, &error)) != 0 ||
        (!run->execs && rp_remote_source_resolve(&run->options, &run->remote, &error) != 0) ||
        rp_settings_read_switch(&run->options, RP_OPTION_DEBUGINFOD, &run->debuginfod, &error) != 0)
        return rp_cli_fail(-EINVAL, "%s", error.message);
    return result;
}

static void say_kill_switch(const struct rp_run *run, enum rp_flag flag, const char *effect)
{
    const struct rp_settings *settings = &run->settings;
    bool is_remote = settings->flags[flag].layer == RP_LAYER_REMOTE;
    bool is_unknown = settings->layers[settings->flags[flag].layer].is_unknown[flag];
    rp_cli_say("%s: %s is %s in %s%s, the %s layer, and that kill switch beats every option",
               effect, rp_flag_table[flag].key, is_unknown ? "unreadable" : "false",
               is_remote ? settings->spool : settings->defaults,
               is_remote ? "/" RP_REMOTE_PLIST : "", rp_layer_name(settings->flags[flag].layer));
}

/* The command is preloaded all the same, so that it can be switched on while it runs. */
static void say_kill_switches(struct rp_run *run)
{
    rp_settings_read_files(&run->settings, &run->logger);
    if (run->settings.flags[RP_FLAG_ENABLED].killed)
        say_kill_switch(run, RP_FLAG_ENABLED, "nothing is sampled for now");
    else if (run->settings.flags[RP_FLAG_CPU_TIME].killed)
        say_kill_switch(run, RP_FLAG_CPU_TIME, "no CPU time for now");
}

/* With nothing to collect, the command takes our place. */
static int run_unprofiled(const struct rp_run *run)
{
    execvp(run->command[0], run->command);
    return rp_program_explain_failure(&run->program, run->command[0], errno);
}

static int become_command(struct rp_run *run)
{
    struct rp_error error;
    /* With no run's id, any service takes its windows. */
    if (rp_settings_prepare_spool(&run->settings, &run->logger, &error) != 0 ||
        rp_run_environment_build(&run->environment, &run->options, &run->settings, "", &error) != 0)
        return rp_cli_fail(RP_EXIT_REFUSED, "%s", error.message);
    say_kill_switches(run);
    rp_program_say_obstacle(&run->program, "", ", so only programs that it starts are sampled");
    execvpe(run->command[0], run->command, run->environment.items);
    return rp_program_explain_failure(&run->program, run->command[0], errno);
}

static int open_output(struct rp_run *run, struct rp_error *error)
{
    const char *name = run->options.values[RP_OPTION_OUTPUT];
    if (name && rp_cli_is_same_file(name, run->program.path))
        return rp_fail(error, -EINVAL, "the profile would replace the command, %s", name);
    if (name)
        return rp_output_open(&run->output, name, NULL, error);
    if (run->destination.configured)
        return 0;
    return rp_output_open_new(&run->output, NULL, run->settings.service, error);
}

/* A run with nowhere to upload leaves nothing that a later one could upload. */
static int prepare_spool(struct rp_run *run, struct rp_error *error)
{
    if (!run->settings.spool[0] && !run->destination.configured) {
        int result = rp_cli_make_scratch(run->scratch, run->collector.run_id, error);
        if (result != 0)
            return result;
        memcpy(run->settings.spool, run->scratch, PATH_MAX);
    }
    return rp_settings_prepare_spool(&run->settings, &run->logger, error);
}

static uint64_t count_drops(const struct rp_run *run)
{
    struct rp_ledger ledger;
    int spool = open(run->settings.spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (spool < 0)
        return 0;
    rp_ledger_peek(&ledger, spool);
    close(spool);
    return ledger.page.counts.spool[RP_COUNTER_OVER_SIZE];
}

/* A host holds the quota too, and may drop its own window before the service has seen it. */
static void note_drops(struct rp_run *run)
{
    if (count_drops(run) > run->earlier_drops)
        rp_profile_add_comment(&run->collector.profile, RP_COMMENT_NOTE
                               "The spool was full and dropped data during this run, "
                               "so this profile may lack windows. Raise --spool-size.");
}

static int start_service(struct rp_run *run, struct rp_error *error)
{
    run->earlier_drops = count_drops(run);
    run->collector.keeps_labels = run->output.kind != RP_OUTPUT_NONE;
    struct rp_service_options options = {
        .spool = run->settings.spool,
        .spool_size = run->settings.spool_size,
        .spool_age_ns = run->settings.spool_age_ns,
        .destination = &run->destination,
        .remote = &run->remote,
        .temporary = run->scratch[0],
        .debuginfod = run->debuginfod,
        .run_id = run->collector.run_id,
        .on_profile = rp_collector_add,
        .context = &run->collector,
        .logger = run->logger,
    };
    int result = rp_service_start(&options, &run->service, error);
    if (result == 0 && rp_held_uploads_read_flags(options.spool, true).state != RP_SOURCE_READ)
        rp_service_await_flags(run->service, rp_monotonic_ns() + FLAGS_TIMEOUT_NS);
    return result;
}

static void *flush_service(void *service)
{
    rp_service_flush(service, rp_monotonic_ns() + UPLOAD_TIMEOUT_NS);
    return NULL;
}

/* Flushes on another thread, so that this one can hear a request to give up. */
static void upload_the_rest(struct rp_run *run)
{
    pthread_t flusher;
    if (pthread_create(&flusher, NULL, flush_service, run->service) != 0) {
        flush_service(run->service);
        return;
    }
    for (;;) {
        int64_t check_ns = rp_epoch_ns() + INTERRUPTION_CHECK_NS;
        struct timespec check = {check_ns / RP_SECOND, check_ns % RP_SECOND};
        if (pthread_timedjoin_np(flusher, NULL, &check) != ETIMEDOUT)
            return;
        if (rp_job_take_interruption(&run->job)) {
            rp_cli_say("the upload was interrupted");
            rp_service_halt_uploads(run->service);
        }
    }
}

static void finish_service(struct rp_run *run)
{
    int64_t deadline_ns = rp_monotonic_ns() + UPLOAD_TIMEOUT_NS;
    if (run->destination.configured) {
        upload_the_rest(run);
        deadline_ns = rp_monotonic_ns();
    }
    rp_service_finish(run->service, deadline_ns, &run->report);
    run->service = NULL;
}

static void save_profile(struct rp_run *run)
{
    struct rp_buffer pprof = {0};
    struct rp_error error;
    if (rp_profile_write(&run->collector.profile, &pprof, &error) == 0) {
        /* A pipe's reader may never read. */
        if (run->output.kind == RP_OUTPUT_STREAM)
            rp_job_allow_interruption(&run->job);
        run->saved = rp_output_write(&run->output, &pprof, &error) == 0;
    }
    if (!run->saved) {
        rp_cli_say("%s", error.message);
        rp_output_close(&run->output);
        run->saved = !pprof.failed && pprof.size > 0 &&
                     rp_output_open_new(&run->output, rp_path_temporary_folder(),
                                        run->settings.service, NULL) == 0 &&
                     rp_output_write(&run->output, &pprof, NULL) == 0;
    }
    rp_buffer_free(&pprof);
}

static void conclude(struct rp_run *run)
{
    struct rp_export_totals totals = rp_export_totals(&run->collector.profile);
    /* A Go program leaves a window that only says why it is empty. */
    if (totals.windows <= (run->program.obstacle == RP_OBSTACLE_GO)) {
        rp_run_explain_no_profile(run);
        return;
    }
    rp_collector_conclude(&run->collector, run->job.cpu_ns);
    if (run->output.kind != RP_OUTPUT_NONE)
        save_profile(run);
    rp_job_allow_interruption(&run->job);
    rp_run_summarize(run);
}

/* Returns 0 when the command ran, else our own exit status. */
static int profile_command(struct rp_run *run)
{
    if (read_settings(run) != 0)
        return RP_EXIT_REFUSED;
    rp_program_inspect(&run->program, run->command[0]);
    rp_claim_set_program(&run->settings.claim, run->program.path);
    /* Two commands with one name may have two destinations. With --exec, the service has the one.
     */
    run->settings.claim.owner.is_shared &= run->execs || run->options.values[RP_OPTION_SERVICE];
    if (!rp_settings_ask_for_profiling(&run->settings)) {
        rp_cli_say("no profile: " RP_ENABLED_VARIABLE " is false");
        return run_unprofiled(run);
    }
    if (run->program.obstacle == RP_OBSTACLE_FOREIGN) {
        rp_run_explain_no_profile(run);
        return run_unprofiled(run);
    }
    if (run->execs)
        return become_command(run);

    struct rp_error error;
    if (open_output(run, &error) != 0)
        return rp_cli_fail(RP_EXIT_REFUSED, "%s", error.message);
    rp_job_prepare(&run->job);
    if (prepare_spool(run, &error) != 0 ||
        rp_run_environment_build(&run->environment, &run->options, &run->settings,
                                 run->collector.run_id, &error) != 0 ||
        start_service(run, &error) != 0)
        return rp_cli_fail(RP_EXIT_REFUSED, "%s", error.message);
    say_kill_switches(run);
    run->collector.may_start_idle = run->settings.flags[RP_FLAG_ENABLED].killed ||
                                    run->settings.flags[RP_FLAG_CONTINUOUS_RATE].value < 100;
    int result = rp_job_start(&run->job, run->command, run->environment.items);
    if (result != 0)
        return rp_program_explain_failure(&run->program, run->command[0], -result);
    rp_job_wait(&run->job);
    finish_service(run);
    note_drops(run);
    rp_cli_remove_scratch(run->scratch);
    conclude(run);
    return 0;
}

static void release(struct rp_run *run)
{
    if (run->service)
        rp_service_finish(run->service, rp_monotonic_ns(), NULL);
    rp_cli_remove_scratch(run->scratch);
    rp_job_free(&run->job);
    rp_names_free(&run->environment);
    rp_output_close(&run->output);
    rp_collector_free(&run->collector);
    rp_settings_free(&run->settings);
}

static int run_command(const struct rp_invocation *invocation)
{
    struct rp_run run = {.command = invocation->operands, .options = invocation->options};
    rp_collector_init(&run.collector);
    run.logger = rp_collector_logger(&run.collector);
    int status = profile_command(&run);
    release(&run);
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
    .options = RP_SETTINGS_OPTIONS | RP_OPTION_BIT(OUTPUT) | RP_DESTINATION_OPTIONS |
               RP_REMOTE_OPTIONS | RP_OPTION_BIT(EXEC) | RP_OPTION_BIT(DEBUGINFOD) |
               RP_OPTION_BIT(QUOTA_URL),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .runs_program = true,
    .run = run_command,
};
