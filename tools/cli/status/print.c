/* Prints the status document for people, and shows nothing that the JSON does not hold. */
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/encoding/rfc3339.h"
#include "flags/flags.h"
#include "spool/counters.h"
#include "spool/spool.h"
#include "tools/cli/status/document.h"
#include "tools/report/cells.h"

#define LABEL_WIDTH 32

struct words {
    char text[80];
};

static json_t *member(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(member(object, key));
    return text ? text : "";
}

static long long number_of(const json_t *object, const char *key)
{
    return json_integer_value(member(object, key));
}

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

static struct words size_in_words(long long bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < RP_COUNT(units); unit++)
        size /= 1024;
    struct words words;
    snprintf(words.text, sizeof words.text, "%.4g %s", size, units[unit]);
    return words;
}

static struct words span_in_words(long long seconds)
{
    struct words words;
    if (seconds < 120)
        snprintf(words.text, sizeof words.text, "%lld s", seconds);
    else if (seconds < 7200)
        snprintf(words.text, sizeof words.text, "%lld min", seconds / 60);
    else if (seconds < 172800)
        snprintf(words.text, sizeof words.text, "%.3g h", (double)seconds / 3600);
    else
        snprintf(words.text, sizeof words.text, "%lld days", seconds / 86400);
    return words;
}

static struct words time_in_words(const json_t *object, const char *key)
{
    const char *text = text_of(object, key);
    struct words words = {"never"};
    int64_t epoch_ns;
    if (!rp_rfc3339_parse(text, &epoch_ns))
        return words;
    long long ago = time(NULL) - epoch_ns / RP_SECOND;
    snprintf(words.text, sizeof words.text, "%.24s (%s%.32s%s)", text, ago < 0 ? "in " : "",
             span_in_words(ago < 0 ? -ago : ago).text, ago < 0 ? "" : " ago");
    return words;
}

static void print_group(FILE *stream, const char *label, const json_t *group)
{
    if (number_of(group, "count") == 0)
        row(stream, label, "none");
    else
        row(stream, label, "%lld in %s, the oldest %s old", number_of(group, "count"),
            size_in_words(number_of(group, "bytes")).text,
            span_in_words(number_of(group, "oldest_age_seconds")).text);
}

static void print_spool(FILE *stream, const json_t *spool, const json_t *contents)
{
    fprintf(stream, "Spool\n");
    row(stream, "path", "%s", text_of(spool, "path"));
    row(stream, "service", "%s",
        json_is_true(member(spool, "service_running"))
            ? "running"
            : "not running: nothing is uploaded until `rumprof service` starts");
    row(stream, "size", "%s of %s, kept for up to %s",
        size_in_words(number_of(spool, "bytes")).text,
        size_in_words(number_of(spool, "max_bytes")).text,
        span_in_words(number_of(spool, "max_age_seconds")).text);
    print_group(stream, "open windows", member(contents, "open_windows"));
    if (number_of(member(contents, "pending_windows"), "count") > 0)
        print_group(stream, "windows awaiting consent", member(contents, "pending_windows"));
    print_group(stream, "windows to export", member(contents, "sealed_windows"));
    print_group(stream, "profiles to upload", member(contents, "outbox"));
    print_group(stream, "files set aside", member(contents, "aside"));
}

static void print_hosts(FILE *stream, const json_t *hosts)
{
    if (number_of(hosts, "count") == 0)
        return;
    const json_t *sources = member(hosts, "sources");
    fprintf(stream, "\nRunning hosts\n");
    row(stream, "processes", "%lld", number_of(hosts, "count"));
    row(stream, "with stacks from the timer", "%lld", number_of(sources, "timer"));
    row(stream, "with stacks from perf", "%lld", number_of(sources, "perf"));
}

static void print_attempts(FILE *stream, const json_t *section)
{
    row(stream, "last success", "%s", time_in_words(section, "last_success").text);
    const json_t *error = member(section, "last_error");
    row(stream, "last error", "%s", time_in_words(error, "time").text);
    if (*text_of(error, "message"))
        row(stream, "", "%s", text_of(error, "message"));
    if (*text_of(error, "fix"))
        row(stream, "fix", "%s", text_of(error, "fix"));
    if (number_of(section, "failures_in_a_row") > 0)
        row(stream, "failures in a row", "%lld", number_of(section, "failures_in_a_row"));
}

static void print_uploads(FILE *stream, const json_t *uploads, const json_t *app, bool is_served)
{
    fprintf(stream, "\nUploads\n");
    if (*text_of(app, "blocks_uploads"))
        row(stream, "blocked", "%s", text_of(app, "blocks_uploads"));
    else if (*text_of(app, "consent"))
        row(stream, "the app's consent", "%s", text_of(app, "consent"));
    if (*text_of(uploads, "destination"))
        row(stream, "destination", "%s (%s)", text_of(uploads, "destination"),
            text_of(uploads, "protocol"));
    row(stream, "uploaded", "%lld", number_of(uploads, "uploaded"));
    print_attempts(stream, uploads);
    if (*text_of(uploads, "next_attempt"))
        row(stream, "next attempt", "%s%s", time_in_words(uploads, "next_attempt").text,
            is_served ? "" : ", if a service runs");
}

static void print_fault(FILE *stream, const char *state, const char *fix)
{
    if (*fix)
        row(stream, strcmp(state, "unknown") == 0 ? "unknown" : "last good values", "%s", fix);
}

static void print_remote(FILE *stream, const json_t *remote, const json_t *app)
{
    if (!*text_of(remote, "url") && number_of(remote, "version") == 0 && !*text_of(remote, "fix"))
        return;
    fprintf(stream, "\nRemote flags\n");
    if (number_of(remote, "version") > 0)
        row(stream, "in force", "version %lld, since %s", number_of(remote, "version"),
            time_in_words(remote, "stored").text);
    else
        row(stream, "in force", "none");
    print_fault(stream, text_of(remote, "state"), text_of(remote, "fix"));
    if (*text_of(remote, "url"))
        row(stream, "source", "%s, every %g s", text_of(remote, "url"),
            json_number_value(member(remote, "interval_seconds")));
    if (*text_of(app, "blocks_uploads"))
        row(stream, "blocked", "nothing is fetched while uploads are blocked");
    else if (json_is_true(member(remote, "overdue")))
        row(stream, "overdue", "no service with --flags-url has fetched them lately");
    print_attempts(stream, remote);
}

/* Returns how many rows it printed. */
static int print_counters(FILE *stream, const json_t *counters)
{
    int rows = 0;
    for (enum rp_counter counter = 0; counter < RP_COUNTER_COUNT; counter++) {
        long long count = number_of(counters, rp_counter_table[counter].name);
        if (count > 0)
            rows += fprintf(stream, "  %9lld  %s\n", count, rp_counter_table[counter].meaning) > 0;
    }
    return rows;
}

static void print_losses(FILE *stream, const json_t *status)
{
    const json_t *losses = member(status, "losses");
    const char *since = text_of(status, "counted_since"), *name;
    fprintf(stream, "\nLosses%s%s\n", *since ? " since " : "", since);
    int rows = print_counters(stream, member(losses, "spool"));
    json_t *count;
    json_object_foreach(member(losses, "hosts"), name, count)
    {
        if (json_integer_value(count) > 0)
            rows += fprintf(stream, "  %9lld  in hosts: %s\n", json_integer_value(count), name) > 0;
    }
    if (rows == 0)
        row(stream, NULL, "none");
    if (number_of(losses, "windows_not_read") > 0)
        row(stream, NULL,
            "%lld waiting windows were not read; their losses count once they are exported",
            number_of(losses, "windows_not_read"));
    fprintf(stream, "\nOther counts\n");
    if (print_counters(stream, member(status, "counters")) == 0)
        row(stream, NULL, "none");
}

static void print_notes(FILE *stream, const json_t *notes)
{
    if (json_array_size(notes) > 0)
        fprintf(stream, "\nNotes in recent profiles\n");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        row(stream, NULL, "%s", text_of(note, "text"));
        row(stream, NULL, "  last seen %s", time_in_words(note, "last_seen").text);
    }
}

static void print_settings(FILE *stream, const json_t *settings)
{
    const char *defaults = text_of(settings, "defaults_file"), *key;
    fprintf(stream, "\nSettings, for a program started in this environment\n");
    const json_t *tags = member(settings, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        row(stream, i == 0 ? "tags" : "", "%s", json_string_value(json_array_get(tags, i)));
    row(stream, "defaults plist", "%s", *defaults ? defaults : "none");
    print_fault(stream, text_of(settings, "defaults_state"), text_of(settings, "defaults_fix"));
    json_t *flag;
    json_object_foreach(member(settings, "flags"), key, flag)
    {
        const json_t *value = member(flag, "value");
        if (json_is_true(member(flag, "kill_switch")))
            row(stream, key,
                "false, by the kill switch in %s (the %s layer), which beats every option",
                strcmp(text_of(flag, "source"), rp_layer_name(RP_LAYER_REMOTE)) == 0
                    ? RP_REMOTE_PLIST
                    : defaults,
                text_of(flag, "source"));
        else if (json_is_boolean(value))
            row(stream, key, "%s (%s)", json_is_true(value) ? "true" : "false",
                text_of(flag, "source"));
        else
            row(stream, key, "%g (%s)", json_number_value(value), text_of(flag, "source"));
    }
}

static void print_spools(FILE *stream, const json_t *spools)
{
    fprintf(stream, "Spools (`rumprof status --spool DIR` shows one)\n");
    for (size_t i = 0; i < json_array_size(spools); i++)
        row(stream, NULL, "%s", text_of(json_array_get(spools, i), "path"));
    if (json_array_size(spools) == 0)
        row(stream, NULL, "none in the usual places");
}

static void print_machine(FILE *stream, const json_t *machine)
{
    fprintf(stream, "\nThis machine\n");
    row(stream, "kernel", "%s %s on %s, %lld ticks a second", text_of(machine, "system"),
        text_of(machine, "release"), text_of(machine, "architecture"),
        number_of(machine, "tick_hz"));
    const char *name;
    json_t *feature;
    json_object_foreach(member(machine, "features"), name, feature)
    {
        if (json_is_true(member(feature, "works")))
            row(stream, name, "yes");
        else
            row(stream, name, "no, so %s (%s)", text_of(feature, "effect"),
                text_of(feature, "cause"));
    }
}

void rp_status_print(FILE *stream, const json_t *status)
{
    const json_t *spool = member(status, "spool"), *problems = member(status, "problems");
    if (spool) {
        print_spool(stream, spool, member(status, "contents"));
        print_hosts(stream, member(status, "running_hosts"));
        print_uploads(stream, member(status, "uploads"), member(status, "app"),
                      json_is_true(member(spool, "service_running")));
        print_remote(stream, member(status, "remote_flags"), member(status, "app"));
        print_losses(stream, status);
        print_notes(stream, member(status, "notes"));
        print_settings(stream, member(status, "settings"));
    } else {
        print_spools(stream, member(status, "spools"));
    }
    print_machine(stream, member(status, "machine"));
    if (json_array_size(problems) > 0)
        fprintf(stream, "\nProblems\n");
    for (size_t i = 0; i < json_array_size(problems); i++)
        row(stream, NULL, "%s", json_string_value(json_array_get(problems, i)));
}
