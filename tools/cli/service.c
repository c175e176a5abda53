/* rumprof service */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "sdk/service/in_app.h"
#include "sdk/service/remote_options.h"
#include "sdk/settings/settings.h"
#include "service/service.h"
#include "spool/contents.h"
#include "spool/owner.h"
#include "tools/cli/commands.h"
#include "tools/cli/service_options.h"
#include "tools/cli/status/metrics.h"

/* For the windows that hosts sealed as the machine began to shut down. */
#define STOP_PATIENCE_NS (2 * RP_SECOND)
/* --once ends after a round of this length that got nowhere. */
#define ROUND_NS (30 * RP_SECOND)
#define METRICS_INTERVAL_S 15

struct daemon {
    const struct rp_options *options;
    struct rp_settings settings;
    struct rp_destination destination;
    struct rp_remote_source remote;
    bool once, debuginfod;
    sigset_t requests;
    struct rp_service *service;
    _Atomic bool is_interrupted;
    struct rp_error metrics_error; /* of the last attempt to write them, or empty */
};

#define say(level, ...) rp_log(&rp_cli_daemon_logger, RP_LOG_##level, __VA_ARGS__)

static int ask_for_a_spool(void)
{
    rp_names spools = {0};
    rp_path_list_spools(NULL, &spools);
    say(ERROR, "name a spool, with --service NAME or --spool DIR; %s",
        spools.count ? "these were found:" : "none was found in the usual places");
    for (size_t i = 0; i < spools.count; i++)
        say(ERROR, "  --spool %s", spools.items[i]);
    rp_names_free(&spools);
    return RP_EXIT_USAGE;
}

static int start(struct daemon *daemon)
{
    struct rp_service_options options =
        rp_cli_service_options(&daemon->settings, &daemon->destination, &daemon->remote,
                               daemon->debuginfod, rp_cli_daemon_logger);
    options.debug_folders = daemon->options->values[RP_OPTION_DEBUG_DIR];
    struct rp_error error;
    int result = rp_service_start(&options, &daemon->service, &error);
    if (result != 0)
        say(ERROR, "%s", error.message);
    else if (daemon->destination.configured)
        say(INFO, "serving %s, and uploading to %s", options.spool, daemon->destination.label);
    else if (daemon->remote.server.configured)
        say(INFO, "serving %s with no destination, so no profile is sent", options.spool);
    else
        say(WARNING, "serving %s with no destination, so nothing is sent; give an --endpoint",
            options.spool);
    if (result == 0 && daemon->remote.server.configured)
        say(INFO, "fetching flags from %s", daemon->remote.server.label);
    return result;
}

/* Uploads matter more than their metrics, so a failure ends nothing. */
static void store_metrics(struct daemon *daemon)
{
    const char *path = daemon->options->values[RP_OPTION_METRICS_FILE];
    struct rp_error error = {""};
    if (path && rp_metrics_store(path, daemon->settings.spool, daemon->options, &error) != 0 &&
        !daemon->metrics_error.message[0])
        say(WARNING, "%s: %s", rp_option_source(daemon->options, RP_OPTION_METRICS_FILE),
            error.message);
    daemon->metrics_error = error;
}

static struct rp_service_report stop(struct daemon *daemon, int64_t patience_ns)
{
    struct rp_service_report report;
    rp_service_finish(daemon->service, rp_monotonic_ns() + patience_ns, &report);
    say(INFO,
        "windows exported: %" PRIu64 "; profiles uploaded: %" PRIu64 ", waiting: %" PRIu64
        "; files set aside: %" PRIu64,
        report.windows_exported, report.entries_uploaded, report.entries_waiting,
        report.entries_refused + report.files_set_aside);
    store_metrics(daemon);
    return report;
}

static int serve(struct daemon *daemon)
{
    rp_spool_mark(daemon->settings.spool, RP_SERVED_FILE, NULL);
    const struct timespec interval = {.tv_sec = METRICS_INTERVAL_S};
    bool has_metrics = daemon->options->values[RP_OPTION_METRICS_FILE];
    for (int received = 0; received != SIGTERM && received != SIGINT;) {
        store_metrics(daemon);
        received = sigtimedwait(&daemon->requests, NULL, has_metrics ? &interval : NULL);
        if (received == SIGHUP) {
            rp_service_hurry_flags(daemon->service);
            rp_service_flush(daemon->service, rp_monotonic_ns() + STOP_PATIENCE_NS);
        }
    }
    stop(daemon, STOP_PATIENCE_NS);
    return RP_EXIT_OK;
}

static void *await_interruption(void *argument)
{
    struct daemon *daemon = argument;
    int received;
    sigwait(&daemon->requests, &received);
    if (!atomic_exchange(&daemon->is_interrupted, true))
        rp_service_interrupt(daemon->service);
    return NULL;
}

/* A window weighs more, so that exporting it is progress too. */
static uint64_t weigh_backlog(const char *spool)
{
    struct rp_contents contents;
    rp_contents_measure(spool, &contents, NULL);
    return 2 * contents.windows.count + contents.entries.count;
}

static int drain(struct daemon *daemon)
{
    pthread_t listener;
    bool is_listening = pthread_create(&listener, NULL, await_interruption, daemon) == 0;
    if (!is_listening)
        sigprocmask(SIG_UNBLOCK, &daemon->requests, NULL);
    uint64_t before = UINT64_MAX, left = weigh_backlog(daemon->settings.spool);
    while (left < before && !daemon->is_interrupted &&
           rp_service_flush(daemon->service, rp_monotonic_ns() + ROUND_NS) != 0) {
        before = left;
        left = weigh_backlog(daemon->settings.spool);
    }
    bool has_flags = rp_service_await_flags(daemon->service, rp_monotonic_ns() + ROUND_NS);
    bool was_interrupted = atomic_exchange(&daemon->is_interrupted, true);
    if (is_listening) {
        pthread_kill(listener, SIGHUP);
        pthread_join(listener, NULL);
    }
    /* A host may have sealed another window meanwhile. */
    struct rp_service_report report =
        stop(daemon, was_interrupted || left >= before ? 0 : STOP_PATIENCE_NS);
    uint64_t windows =
        report.windows_failed + report.windows_put_off + report.windows_left_to_others;
    struct rp_contents contents;
    /* A folder that cannot be listed looks empty. */
    if (rp_contents_measure(daemon->settings.spool, &contents, &report.last_error) != 0) {
        say(ERROR, "%s", report.last_error.message);
        return RP_EXIT_FAILED;
    }
    if (windows == 0 && report.entries_waiting == 0)
        return has_flags && !daemon->metrics_error.message[0] ? RP_EXIT_OK : RP_EXIT_FAILED;
    say(ERROR,
        "not all was delivered: %s still holds %" PRIu64 " profile%s and %" PRIu64 " window%s%s%s",
        daemon->settings.spool, report.entries_waiting, report.entries_waiting == 1 ? "" : "s",
        windows, windows == 1 ? "" : "s", report.last_error.message[0] ? "; " : "",
        report.last_error.message);
    return RP_EXIT_FAILED;
}

static int carry_out(struct daemon *daemon)
{
    const struct rp_options *options = daemon->options;
    struct rp_error error;
    if (rp_settings_resolve(&daemon->settings, options, "", true, &rp_cli_daemon_logger) != 0)
        return RP_EXIT_USAGE;
    struct rp_destination_options wanted = rp_service_destination_options(options);
    if (rp_settings_read_switch(options, RP_OPTION_ONCE, &daemon->once, &error) != 0 ||
        rp_settings_read_switch(options, RP_OPTION_DEBUGINFOD, &daemon->debuginfod, &error) != 0 ||
        rp_destination_resolve(&wanted, &daemon->destination, &error) != 0 ||
        rp_remote_source_resolve(options, &daemon->remote, &error) != 0) {
        say(ERROR, "%s", error.message);
        return RP_EXIT_USAGE;
    }
    struct rp_settings *settings = &daemon->settings;
    if ((!settings->spool[0] &&
         rp_default_spool_serve(settings->spool, settings->service, &settings->claim,
                                &rp_cli_daemon_logger, &error) != 0) ||
        rp_settings_prepare_spool(settings, &rp_cli_daemon_logger, &error) != 0) {
        say(ERROR, "%s", error.message);
        return RP_EXIT_FAILED;
    }
    sigemptyset(&daemon->requests);
    sigaddset(&daemon->requests, SIGTERM);
    sigaddset(&daemon->requests, SIGINT);
    sigaddset(&daemon->requests, SIGHUP);
    sigprocmask(SIG_BLOCK, &daemon->requests, NULL);
    /* Its log may be a closed pipe or a full file. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (start(daemon) != 0)
        return RP_EXIT_FAILED;
    return daemon->once ? drain(daemon) : serve(daemon);
}

static int run_service(const struct rp_invocation *invocation)
{
    struct daemon daemon = {.options = &invocation->options};
    if (!daemon.options->values[RP_OPTION_SPOOL] && !daemon.options->values[RP_OPTION_SERVICE])
        return ask_for_a_spool();
    int status = carry_out(&daemon);
    rp_settings_free(&daemon.settings);
    return status;
}

const struct rp_command rp_service_command = {
    .name = "service",
    .usage = "(--service NAME | --spool DIR) [--once] [OPTIONS]",
    .summary = "export and upload what is in a spool",
    .description =
        "Exports the windows that profiled programs leave in a spool, and uploads them, until it\n"
        "gets SIGTERM or SIGINT. SIGHUP makes it try now. Run it as the spool's owner. The key is\n"
        "in DD_API_KEY or DD_CLIENT_TOKEN, or in a file. With --flags-url it also keeps the\n"
        "spool's remote flags current.\n"
        "\n"
        "  rumprof service --service shop --endpoint http://127.0.0.1:8127/api/v2/profile\n",
    .options = RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(APPLICATION_ID) | RP_OPTION_BIT(SPOOL) |
               RP_OPTION_BIT(SPOOL_SIZE) | RP_OPTION_BIT(ONCE) | RP_OPTION_BIT(DEBUGINFOD) |
               RP_OPTION_BIT(DEBUG_DIR) | RP_OPTION_BIT(SPOOL_AGE) | RP_DESTINATION_OPTIONS |
               RP_OPTION_BIT(QUOTA_URL) | RP_OPTION_BIT(METRICS_FILE) | RP_REMOTE_OPTIONS,
    .run = run_service,
};
