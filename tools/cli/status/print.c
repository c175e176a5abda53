/* Prints the status document for people, and shows nothing that the JSON does not hold. */
#include <stdarg.h>
#include <string.h>

#include "flags/flags.h"
#include "proto/profile.h"
#include "proto/sample_types.h"
#include "spool/counters.h"
#include "spool/spool.h"
#include "tools/cli/status/document.h"
#include "tools/cli/status/members.h"
#include "tools/report/cells.h"

#define LABEL_WIDTH 32

/* Without a label, the line is a sentence of its own. */
static RP_PRINTF(3, 4) void row(FILE *stream, const char *label, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rp_print_line(stream, "  %-*s%s%s", label ? LABEL_WIDTH : 0, label ? label : "",
                  label ? " " : "", text);
}

static void print_group(FILE *stream, const char *label, const json_t *group)
{
    if (rp_number_of(group, "count") == 0)
        row(stream, label, "none");
    else
        row(stream, label, "%lld in %s, the oldest %s old", rp_number_of(group, "count"),
            rp_size_in_words(rp_number_of(group, "bytes")).text,
            rp_span_in_words(rp_number_of(group, "oldest_age_seconds")).text);
}

static void print_spool(FILE *stream, const json_t *spool, const json_t *contents)
{
    fprintf(stream, "Spool\n");
    row(stream, "path", "%s", rp_text_of(spool, "path"));
    row(stream, "service", "%s",
        json_is_true(json_object_get(spool, "service_running"))
            ? "running"
            : "not running: nothing is uploaded until `rumprof service` starts");
    row(stream, "size", "%s of %s, kept for up to %s",
        rp_size_in_words(rp_number_of(spool, "bytes")).text,
        rp_size_in_words(rp_number_of(spool, "max_bytes")).text,
        rp_span_in_words(rp_number_of(spool, "max_age_seconds")).text);
    if (json_is_true(json_object_get(spool, "disk_full")))
        row(stream, "disk", "full: no process begins a window");
    print_group(stream, "open windows", json_object_get(contents, "open_windows"));
    if (rp_number_of(json_object_get(contents, "pending_windows"), "count") > 0)
        print_group(stream, "windows awaiting consent",
                    json_object_get(contents, "pending_windows"));
    print_group(stream, "windows to export", json_object_get(contents, "sealed_windows"));
    print_group(stream, "profiles to upload", json_object_get(contents, "outbox"));
    print_group(stream, "files set aside", json_object_get(contents, "aside"));
}

static void print_hosts(FILE *stream, const json_t *hosts)
{
    if (rp_number_of(hosts, "count") == 0)
        return;
    const json_t *sources = json_object_get(hosts, "sources");
    fprintf(stream, "\nRunning hosts\n");
    row(stream, "processes", "%lld", rp_number_of(hosts, "count"));
    row(stream, "with stacks from the timer", "%lld", rp_number_of(sources, "timer"));
    row(stream, "with stacks from perf", "%lld", rp_number_of(sources, "perf"));
}

static void print_attempts(FILE *stream, const json_t *section)
{
    row(stream, "last success", "%s", rp_time_in_words(section, "last_success").text);
    const json_t *error = json_object_get(section, "last_error");
    row(stream, "last error", "%s", rp_time_in_words(error, "time").text);
    if (*rp_text_of(error, "message"))
        row(stream, "", "%s", rp_text_of(error, "message"));
    if (*rp_text_of(error, "fix"))
        row(stream, "fix", "%s", rp_text_of(error, "fix"));
    if (rp_number_of(section, "failures_in_a_row") > 0)
        row(stream, "failures in a row", "%lld", rp_number_of(section, "failures_in_a_row"));
}

static void print_uploads(FILE *stream, const json_t *uploads, const json_t *app, bool is_served)
{
    fprintf(stream, "\nUploads\n");
    if (*rp_text_of(app, "blocks_uploads"))
        row(stream, "blocked", "%s", rp_text_of(app, "blocks_uploads"));
    else if (*rp_text_of(app, "consent"))
        row(stream, "the app's consent", "%s", rp_text_of(app, "consent"));
    if (*rp_text_of(uploads, "destination"))
        row(stream, "destination", "%s (%s)", rp_text_of(uploads, "destination"),
            rp_text_of(uploads, "protocol"));
    row(stream, "uploaded", "%lld", rp_number_of(uploads, "uploaded"));
    print_attempts(stream, uploads);
    if (*rp_text_of(uploads, "next_attempt"))
        row(stream, "next attempt", "%s%s", rp_time_in_words(uploads, "next_attempt").text,
            is_served ? "" : ", if a service runs");
}

static void print_fault(FILE *stream, const char *state, const char *fix)
{
    if (*fix)
        row(stream, strcmp(state, "unknown") == 0 ? "unknown" : "last good values", "%s", fix);
}

static void print_remote(FILE *stream, const json_t *remote, const json_t *app)
{
    if (!*rp_text_of(remote, "url") && rp_number_of(remote, "version") == 0 &&
        !*rp_text_of(remote, "fix"))
        return;
    fprintf(stream, "\nRemote flags\n");
    if (rp_number_of(remote, "version") > 0)
        row(stream, "in force", "version %lld, since %s", rp_number_of(remote, "version"),
            rp_time_in_words(remote, "stored").text);
    else
        row(stream, "in force", "none");
    print_fault(stream, rp_text_of(remote, "state"), rp_text_of(remote, "fix"));
    if (*rp_text_of(remote, "url"))
        row(stream, "source", "%s, every %g s", rp_text_of(remote, "url"),
            json_number_value(json_object_get(remote, "interval_seconds")));
    if (*rp_text_of(app, "blocks_uploads"))
        row(stream, "blocked", "nothing is fetched while uploads are blocked");
    else if (json_is_true(json_object_get(remote, "overdue")))
        row(stream, "overdue", "no service with --flags-url has fetched them lately");
    print_attempts(stream, remote);
}

/* Returns how many rows it printed. */
static int print_counters(FILE *stream, const json_t *counters)
{
    int rows = 0;
    for (enum rp_counter counter = 0; counter < RP_COUNTER_COUNT; counter++) {
        long long count = rp_number_of(counters, rp_counter_table[counter].name);
        if (count > 0)
            rows += fprintf(stream, "  %9lld  %s\n", count, rp_counter_table[counter].meaning) > 0;
    }
    return rows;
}

static void print_losses(FILE *stream, const json_t *status)
{
    const json_t *losses = json_object_get(status, "losses");
    const char *since = rp_text_of(status, "counted_since"), *name;
    fprintf(stream, "\nLosses%s%s\n", *since ? " since " : "", since);
    int rows = print_counters(stream, json_object_get(losses, "spool"));
    json_t *count;
    json_object_foreach(json_object_get(losses, "hosts"), name, count)
    {
        if (json_integer_value(count) > 0)
            rows += fprintf(stream, "  %9lld  in hosts: %s\n", json_integer_value(count), name) > 0;
    }
    if (rows == 0)
        row(stream, NULL, "none");
    if (rp_number_of(losses, "windows_not_read") > 0)
        row(stream, NULL,
            "%lld waiting windows were not read; their losses count once they are exported",
            rp_number_of(losses, "windows_not_read"));
    fprintf(stream, "\nOther counts\n");
    if (print_counters(stream, json_object_get(status, "counters")) == 0)
        row(stream, NULL, "none");
}

static void print_costs(FILE *stream, json_t *cohorts)
{
    const char *cohort, *heading = "\nCPU time of the profiler, in the exported windows\n";
    json_t *cost;
    json_object_foreach(cohorts, cohort, cost)
    {
        long long profiled_ns = rp_number_of(cost, "profiled_ns");
        int64_t cpu_ns = rp_value_add(rp_number_of(cost, "profiler_cpu_ns"),
                                      rp_number_of(cost, "observer_cpu_ns"));
        if (profiled_ns == 0)
            continue;
        fputs(heading, stream);
        heading = "";
        row(stream, cohort, "%s in %s, or %.2f%% of a core for each process",
            rp_format_amount(cpu_ns, RP_UNIT_NANOSECONDS).text,
            rp_format_amount(profiled_ns, RP_UNIT_NANOSECONDS).text,
            100 * (double)cpu_ns / (double)profiled_ns);
    }
}

static void print_notes(FILE *stream, const json_t *notes)
{
    if (json_array_size(notes) > 0)
        fprintf(stream, "\nNotes in recent profiles\n");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        row(stream, NULL, "%s", rp_text_of(note, "text"));
        row(stream, NULL, "  last seen %s", rp_time_in_words(note, "last_seen").text);
    }
}

static void print_settings(FILE *stream, const json_t *settings)
{
    const char *defaults = rp_text_of(settings, "defaults_file"), *key;
    fprintf(stream, "\nSettings, for a program started in this environment\n");
    const json_t *tags = json_object_get(settings, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        row(stream, i == 0 ? "tags" : "", "%s", json_string_value(json_array_get(tags, i)));
    row(stream, "defaults plist", "%s", *defaults ? defaults : "none");
    print_fault(stream, rp_text_of(settings, "defaults_state"),
                rp_text_of(settings, "defaults_fix"));
    json_t *flag;
    json_object_foreach(json_object_get(settings, "flags"), key, flag)
    {
        const json_t *value = json_object_get(flag, "value");
        if (json_is_true(json_object_get(flag, "kill_switch")))
            row(stream, key,
                "false, by the kill switch in %s (the %s layer), which beats every option",
                strcmp(rp_text_of(flag, "source"), rp_layer_name(RP_LAYER_REMOTE)) == 0
                    ? RP_REMOTE_PLIST
                    : defaults,
                rp_text_of(flag, "source"));
        else if (json_is_boolean(value))
            row(stream, key, "%s (%s)", json_is_true(value) ? "true" : "false",
                rp_text_of(flag, "source"));
        else
            row(stream, key, "%g (%s)", json_number_value(value), rp_text_of(flag, "source"));
    }
}

static void print_spools(FILE *stream, const json_t *spools)
{
    fprintf(stream, "Spools (`rumprof status --spool DIR` shows one)\n");
    for (size_t i = 0; i < json_array_size(spools); i++)
        row(stream, NULL, "%s", rp_text_of(json_array_get(spools, i), "path"));
    if (json_array_size(spools) == 0)
        row(stream, NULL, "none in the usual places");
}

static void print_machine(FILE *stream, const json_t *machine)
{
    fprintf(stream, "\nThis machine\n");
    row(stream, "kernel", "%s %s on %s, %lld ticks a second", rp_text_of(machine, "system"),
        rp_text_of(machine, "release"), rp_text_of(machine, "architecture"),
        rp_number_of(machine, "tick_hz"));
    const char *name;
    json_t *feature;
    json_object_foreach(json_object_get(machine, "features"), name, feature)
    {
        if (json_is_true(json_object_get(feature, "works")))
            row(stream, name, "yes");
        else
            row(stream, name, "no, so %s (%s)", rp_text_of(feature, "effect"),
                rp_text_of(feature, "cause"));
    }
}

void rp_status_print(FILE *stream, const json_t *status)
{
    const json_t *spool = json_object_get(status, "spool"),
                 *problems = json_object_get(status, "problems");
    if (spool) {
        print_spool(stream, spool, json_object_get(status, "contents"));
        print_hosts(stream, json_object_get(status, "running_hosts"));
        print_uploads(stream, json_object_get(status, "uploads"), json_object_get(status, "app"),
                      json_is_true(json_object_get(spool, "service_running")));
        print_remote(stream, json_object_get(status, "remote_flags"),
                     json_object_get(status, "app"));
        print_losses(stream, status);
        print_costs(stream, json_object_get(status, "cost"));
        print_notes(stream, json_object_get(status, "notes"));
        print_settings(stream, json_object_get(status, "settings"));
    } else {
        print_spools(stream, json_object_get(status, "spools"));
    }
    print_machine(stream, json_object_get(status, "machine"));
    if (json_array_size(problems) > 0)
        fprintf(stream, "\nProblems\n");
    for (size_t i = 0; i < json_array_size(problems); i++)
        row(stream, NULL, "%s", json_string_value(json_array_get(problems, i)));
}
