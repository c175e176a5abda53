#include "tools/cli/run/recording.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "exporter/comments.h"
#include "sampler/linux/remote/perf_source.h"
#include "sdk/service/in_app.h"
#include "service/remote/held_uploads.h"
#include "spool/format/ledger.h"
#include "spool/spool.h"
#include "tools/cli/local_files.h"
#include "tools/cli/run/environment.h"
#include "tools/cli/service_options.h"

/* How long an intake may delay our exit. The rest of the promised 3 s is for the summary. */
#define UPLOAD_TIMEOUT_NS (2500 * RP_MS)
/* How long a server of flags may delay the command, when the spool holds none yet. */
#define FLAGS_TIMEOUT_NS RP_SECOND
#define INTERRUPTION_CHECK_NS (20 * RP_MS)

void rp_recording_init(struct rp_run *run, const struct rp_options *options)
{
    run->options = *options;
    run->observer = (struct rp_outside){.control = -1};
    rp_collector_init(&run->collector);
    run->logger = rp_collector_logger(&run->collector);
}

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
                      RP_OPTION_BIT(DEBUGINFOD) | RP_OPTION_BIT(DEBUG_DIR) |
                      RP_OPTION_BIT(QUOTA_URL);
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

/* Returns the value's place in the option's "a|b|c", 0 when it is not given, or -EINVAL. */
static int read_choice(const struct rp_options *options, enum rp_option option,
                       struct rp_error *error)
{
    const char *value = options->values[option], *choices = rp_option_table[option].argument;
    if (!value)
        return 0;
    const char *choice = choices;
    for (int place = 0; *choice; place++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(value) && memcmp(choice, value, length) == 0)
            return place;
        choice += length + (choice[length] == '|');
    }
    return rp_fail(error, -EINVAL, "%s takes %s, not '%.60s'", rp_option_source(options, option),
                   choices, value);
}

static int read_observer(struct rp_run *run, struct rp_error *error)
{
    static const enum rp_sampler_choice samplers[] = {RP_SAMPLER_AUTO, RP_SAMPLER_PERF,
                                                      RP_SAMPLER_TIMER};
    int place = read_choice(&run->options, RP_OPTION_OBSERVER, error);
    int sampler = read_choice(&run->options, RP_OPTION_SAMPLER, error);
    if (place < 0 || sampler < 0)
        return -EINVAL;
    run->is_inside = place == 1;
    assert((size_t)sampler < RP_COUNT(samplers));
    run->sampler = samplers[sampler];
    if (run->is_inside && run->sampler != RP_SAMPLER_AUTO)
        return rp_fail(error, -EINVAL, "%s %s cannot go with %s inside, which chooses for itself",
                       rp_option_source(&run->options, RP_OPTION_SAMPLER),
                       run->sampler == RP_SAMPLER_PERF ? "perf" : "timer",
                       rp_option_source(&run->options, RP_OPTION_OBSERVER));
    return 0;
}

int rp_recording_read_settings(struct rp_run *run, const char *name)
{
    forget_outer_run(&run->options);
    int result = rp_settings_resolve(&run->settings, &run->options, name, true, &run->logger);
    struct rp_error error;
    struct rp_destination_options wanted = rp_service_destination_options(&run->options);
    if (stays_local(&run->options)) {
        wanted.skips_datadog = true;
        wanted.protocol = NULL;
    }
    if (read_observer(run, &error) != 0 ||
        rp_settings_read_switch(&run->options, RP_OPTION_EXEC, &run->execs, &error) != 0 ||
        (run->execs ? refuse_beside_exec(&run->options, &error)
                    : rp_destination_resolve(&wanted, &run->destination, &error)) != 0 ||
        (!run->execs && rp_remote_source_resolve(&run->options, &run->remote, &error) != 0) ||
        rp_settings_read_switch(&run->options, RP_OPTION_DEBUGINFOD, &run->debuginfod, &error) != 0)
        return rp_cli_fail(-EINVAL, "%s", error.message);
    rp_claim_set_program(&run->settings.claim, run->program.path);
    /* Two commands with one name may have two destinations. With --exec, the service has the one.
     */
    run->settings.claim.owner.is_shared &= run->execs || run->options.values[RP_OPTION_SERVICE];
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

/* The command is observed all the same, so that it can be switched on while it runs. */
static void say_kill_switches(struct rp_run *run)
{
    rp_settings_read_files(&run->settings, &run->logger);
    if (run->settings.flags[RP_FLAG_ENABLED].killed)
        say_kill_switch(run, RP_FLAG_ENABLED, "nothing is sampled for now");
    else if (run->settings.flags[RP_FLAG_CPU_TIME].killed)
        say_kill_switch(run, RP_FLAG_CPU_TIME, "no CPU time for now");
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
    if (!run->settings.spool[0] && !run->destination.configured && !run->execs) {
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
    run->collector.has_file = run->output.kind != RP_OUTPUT_NONE;
    struct rp_service_options options = rp_cli_service_options(
        &run->settings, &run->destination, &run->remote, run->debuginfod, run->logger);
    options.debug_folders = run->options.values[RP_OPTION_DEBUG_DIR];
    options.temporary = run->scratch[0];
    options.run_id = run->collector.run_id;
    options.on_profile = rp_collector_add;
    options.context = &run->collector;
    int result = rp_service_start(&options, &run->service, error);
    if (result == 0 && rp_held_uploads_read_flags(options.spool, true).state != RP_SOURCE_READ)
        rp_service_await_flags(run->service, rp_monotonic_ns() + FLAGS_TIMEOUT_NS);
    return result;
}

static int build_environment(struct rp_run *run, const char *library, struct rp_error *error)
{
    /* With no run's id, any service takes its windows. */
    struct rp_run_variables variables = {library, run->is_inside ? NULL : run->observer.variable,
                                         run->execs ? "" : run->collector.run_id};
    rp_names_free(&run->environment);
    return rp_run_environment_build(&run->environment, &run->options, &run->settings, &variables,
                                    error);
}

static int start_outside(struct rp_run *run, struct rp_error *error)
{
    const char *obstacle = rp_outside_obstacle();
    if (obstacle)
        return rp_fail(error, -ENOTSUP, "%s", obstacle);
    rp_settings_read_files(&run->settings, NULL);
    rp_outside_init(&run->observer,
                    RP_SECOND / (int64_t)run->settings.flags[RP_FLAG_SAMPLING_HZ].value);
    bool loads_stub = run->command && run->sampler != RP_SAMPLER_PERF &&
                      run->program.obstacle != RP_OBSTACLE_FOREIGN;
    bool has_timer = loads_stub && run->program.obstacle != RP_OBSTACLE_STATIC;
    if (run->command && run->sampler != RP_SAMPLER_TIMER && !has_timer)
        rp_perf_warm_up();
    int result = build_environment(run, loads_stub ? RP_STUB_LIBRARY : NULL, error);
    struct rp_outside_options options = {
        .environment = run->environment.items,
        .choice = run->sampler,
        .attaches = !run->command,
        .outlives_caller = run->command && !run->scratch[0],
    };
    return result != 0 ? result : rp_outside_start(&run->observer, &options, error);
}

static int start_observer(struct rp_run *run, struct rp_error *error)
{
    const char *refusal = run->sampler == RP_SAMPLER_PERF ? rp_perf_refusal() : NULL;
    if (refusal)
        return rp_fail(error, -EPERM, "%s perf is not allowed here. %s",
                       rp_option_source(&run->options, RP_OPTION_SAMPLER), refusal);
    struct rp_error cause;
    if (!run->is_inside && start_outside(run, &cause) != 0) {
        if (!run->command || run->sampler == RP_SAMPLER_PERF ||
            run->options.values[RP_OPTION_OBSERVER])
            return rp_fail(error, -ENOTSUP, "cannot observe from outside: %s", cause.message);
        rp_cli_say("the observer runs inside each process, since it cannot run outside: %s",
                   cause.message);
        rp_outside_release(&run->observer);
        run->is_inside = true;
    }
    if (run->is_inside)
        return build_environment(
            run, rp_program_takes_preload(&run->program) ? RP_PRELOAD_LIBRARY : NULL, error);
    if (run->program.obstacle != RP_OBSTACLE_FOREIGN)
        run->program.obstacle = RP_OBSTACLE_NONE;
    return 0;
}

int rp_recording_start(struct rp_run *run)
{
    struct rp_error error;
    int result = run->execs ? 0 : open_output(run, &error);
    if (result == 0 && !run->execs)
        rp_job_prepare(&run->job);
    if (result != 0 || prepare_spool(run, &error) != 0 || start_observer(run, &error) != 0 ||
        (!run->execs && start_service(run, &error) != 0) ||
        (!run->is_inside && rp_outside_prepare(&run->observer, &error) != 0))
        return rp_cli_fail(-EIO, "%s", error.message);
    say_kill_switches(run);
    run->collector.may_start_idle = run->settings.flags[RP_FLAG_ENABLED].killed ||
                                    run->settings.flags[RP_FLAG_CONTINUOUS_RATE].value < 100;
    return 0;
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
        if (rp_job_take_interruption(&run->job, 0)) {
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
    /* Observed inside, a Go program leaves a window that only says why it is empty. */
    if (totals.windows <= (run->program.obstacle == RP_OBSTACLE_GO)) {
        rp_run_explain_no_profile(run);
        return;
    }
    if (run->lost_observer)
        rp_profile_add_comment(&run->collector.profile, RP_COMMENT_NOTE
                               "The observer died or stalled, so the profile ends at its last "
                               "checkpoint.");
    if (!run->command)
        rp_profile_add_comment(&run->collector.profile, RP_COMMENT_PARTIAL "attach");
    rp_collector_conclude(&run->collector, run->job.cpu_ns);
    if (run->output.kind != RP_OUTPUT_NONE)
        save_profile(run);
    rp_job_allow_interruption(&run->job);
    rp_run_summarize(run);
}

/* Unless it is to go on with the command's daemons. */
static void stop_observer(struct rp_run *run)
{
    if (run->is_inside || run->lost_observer || (run->command && !run->scratch[0]))
        return;
    run->lost_observer =
        !rp_outside_ask(&run->observer, &run->at_stop) || !rp_outside_stop(&run->observer);
}

void rp_recording_finish(struct rp_run *run)
{
    stop_observer(run);
    finish_service(run);
    rp_outside_release(&run->observer);
    note_drops(run);
    rp_cli_remove_scratch(run->scratch);
    conclude(run);
}

void rp_recording_free(struct rp_run *run)
{
    if (run->service)
        rp_service_finish(run->service, rp_monotonic_ns(), NULL);
    rp_outside_release(&run->observer);
    rp_cli_remove_scratch(run->scratch);
    rp_job_free(&run->job);
    rp_names_free(&run->environment);
    rp_output_close(&run->output);
    rp_collector_free(&run->collector);
    rp_settings_free(&run->settings);
}
