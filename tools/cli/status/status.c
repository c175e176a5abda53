/* `rumprof status`: gathers one JSON document for each spool, and shows it in the form asked for.
 */
#include <errno.h>
#include <string.h>

#include "base/seconds.h"
#include "sdk/settings/settings.h"
#include "tools/cli/commands.h"
#include "tools/cli/status/check.h"
#include "tools/cli/status/document.h"
#include "tools/cli/status/metrics.h"
#include "tools/report/cells.h"

/* Raised only when a member goes or changes its meaning. */
#define FORMAT 1

enum { CHECK, INTERVAL, PROMETHEUS };
static const struct rp_option_info own_options[] = {
    [CHECK] = {.name = "check",
               .help = "print what needs a person, and exit with 1 if anything does"},
    [INTERVAL] = {.name = "interval",
                  .argument = "TIME",
                  .help = "how long a loss fails the check, such as 1h (default 15m)"},
    [PROMETHEUS] = {.name = "prometheus", .help = "print metrics in Prometheus's text format"},
    {0},
};

static int find_spool(char spool[PATH_MAX], const struct rp_options *options)
{
    struct rp_settings settings;
    struct rp_error error;
    int status = RP_EXIT_OK, result;
    /* What is wrong is said later, with the settings; only an error is said here. */
    if (rp_settings_resolve(&settings, options, "", true, NULL) != 0) {
        rp_settings_free(&settings);
        rp_settings_resolve(&settings, options, "", true, &rp_cli_logger);
        status = RP_EXIT_USAGE;
    } else if (settings.spool[0]) {
        memcpy(spool, settings.spool, PATH_MAX);
    } else if ((result = rp_default_spool_look_up(spool, settings.service, settings.application_id,
                                                  &error)) == -EEXIST) {
        status = rp_cli_fail(RP_EXIT_USAGE, "%s", error.message);
    } else if (result != 0) {
        status = rp_cli_fail(RP_EXIT_FAILED,
                             "found no spool of '%s'; give its path with --spool, or list those "
                             "that this user can reach with `rumprof status`",
                             settings.service);
    }
    rp_settings_free(&settings);
    return status;
}

static int show(const rp_names *spools, bool is_named, const struct rp_invocation *invocation)
{
    struct rp_error error = {"out of memory"};
    json_t *status =
        is_named ? rp_status_gather(spools->items[0], &invocation->options, RP_STATUS_FULL, &error)
                 : rp_status_create();
    if (!status)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    if (!is_named) {
        json_t *list = json_array();
        for (size_t i = 0; i < spools->count; i++)
            json_array_append_new(list,
                                  json_pack("{s:o}", "path", rp_cli_json_text(spools->items[i])));
        json_object_set_new(status, "spools", list);
    }
    json_object_set_new(status, "machine", rp_status_probe_machine());
    if (invocation->as_json)
        return rp_cli_print_json(FORMAT, status);
    rp_status_print(stdout, status);
    json_decref(status);
    return RP_EXIT_OK;
}

struct printer {
    const char *spool; /* to name before each line, or NULL */
    size_t count;
};

static void print_finding(void *context, enum rp_check check, const char *message)
{
    struct printer *printer = context;
    rp_print_line(stdout, "%s%s%s: %s", printer->spool ? printer->spool : "",
                  printer->spool ? ": " : "", rp_check_name(check), message);
    printer->count++;
}

static int check_spools(const rp_names *spools, bool is_named, const struct rp_options *options,
                        int64_t interval_ns)
{
    struct printer printer = {0};
    for (size_t i = 0; i < spools->count; i++) {
        struct rp_error error;
        json_t *status = rp_status_gather(spools->items[i], options, RP_STATUS_BRIEF, &error);
        printer.spool = is_named ? NULL : spools->items[i];
        if (status)
            rp_status_check(status, interval_ns, print_finding, &printer);
        else
            print_finding(&printer, RP_CHECK_SPOOL, error.message);
        json_decref(status);
    }
    return printer.count ? RP_EXIT_FAILED : RP_EXIT_OK;
}

static int print_metrics(const rp_names *spools, const struct rp_options *options,
                         int64_t interval_ns)
{
    struct rp_buffer text = {0};
    struct rp_error error;
    int result = rp_metrics_write(&text, (const char *const *)spools->items, spools->count, options,
                                  interval_ns, &error);
    if (text.size > 0 && !text.failed)
        fputs(text.data, stdout);
    rp_buffer_free(&text);
    return result == 0 ? RP_EXIT_OK : rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
}

static int list_spools(rp_names *spools, bool is_named, const struct rp_options *options)
{
    if (!is_named) {
        rp_path_list_spools(NULL, spools);
        return RP_EXIT_OK;
    }
    char spool[PATH_MAX];
    int result = find_spool(spool, options);
    if (result == RP_EXIT_OK && !rp_names_add(spools, spool))
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    return result;
}

static int run_status(const struct rp_invocation *invocation)
{
    const struct rp_options *options = &invocation->options;
    bool checks = rp_own_value(invocation, &own_options[CHECK]);
    bool has_metrics = rp_own_value(invocation, &own_options[PROMETHEUS]);
    /* RUMPROF_JSON may have been set for other commands. */
    bool typed_json = invocation->as_json && !options->variables[RP_OPTION_JSON];
    if (checks + has_metrics + typed_json > 1)
        return rp_cli_fail(RP_EXIT_USAGE, "give only one of --check, --prometheus and --json");
    const char *interval = rp_own_value(invocation, &own_options[INTERVAL]);
    int64_t interval_ns = RP_CHECK_INTERVAL_NS;
    if (interval && !checks && !has_metrics)
        return rp_cli_fail(RP_EXIT_USAGE, "--interval goes with --check or --prometheus");
    if (interval && !rp_age_parse(interval, &interval_ns))
        return rp_cli_fail(RP_EXIT_USAGE,
                           "--interval: '%.60s' is not a time with its unit (s, m, h, d or w)",
                           interval);

    bool is_named = options->values[RP_OPTION_SPOOL] || options->values[RP_OPTION_SERVICE];
    rp_names spools = {0};
    int result = list_spools(&spools, is_named, options);
    if (result == RP_EXIT_OK && !checks && !has_metrics)
        result = show(&spools, is_named, invocation);
    else if (result == RP_EXIT_OK && spools.count == 0)
        result = rp_cli_fail(RP_EXIT_FAILED,
                             "found no spool that this user can reach; give its path with --spool");
    else if (result == RP_EXIT_OK)
        result = checks ? check_spools(&spools, is_named, options, interval_ns)
                        : print_metrics(&spools, options, interval_ns);
    rp_names_free(&spools);
    return result;
}

const struct rp_command rp_status_command = {
    .name = "status",
    .usage = "[--service NAME | --spool DIR] [--json | --check | --prometheus]",
    .summary = "show a spool's backlog, errors and losses, and what this machine supports",
    .description =
        "Shows what waits in a spool, how its uploads and remote flags are going, what was\n"
        "lost and why, the settings in effect, and what this machine supports. It changes "
        "nothing.\n"
        "With neither a name nor a path, it lists the spools that it finds; --check and\n"
        "--prometheus then cover them all.\n",
    .options = RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(APPLICATION_ID) | RP_OPTION_BIT(SPOOL) |
               RP_OPTION_BIT(DEFAULTS) | RP_OPTION_BIT(ENV) | RP_OPTION_BIT(APP_VERSION) |
               RP_OPTION_BIT(JSON),
    .own_options = own_options,
    .run = run_status,
};
