#include "tools/cli/status/check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flags/source.h"
#include "service/remote/remote_state.h"
#include "spool/counters.h"
#include "spool/format/layout.h"
#include "spool/format/window_records.h"
#include "tools/cli/status/members.h"

/* Ages count from a window's start, and the longest window takes ten minutes. */
#define BACKLOG_AGE_S 900
#define LASTING_FETCH_FAILURES 3

struct checker {
    const json_t *status;
    rp_finding_function *found;
    void *context;
};

const char *rp_check_name(enum rp_check check)
{
    static const char *const names[RP_CHECK_COUNT] = {
        [RP_CHECK_SERVICE] = "service", [RP_CHECK_UPLOADS] = "uploads",
        [RP_CHECK_BACKLOG] = "backlog", [RP_CHECK_LOSSES] = "losses",
        [RP_CHECK_FLAGS] = "flags",     [RP_CHECK_SPOOL] = "spool",
    };
    return names[check];
}

static RP_PRINTF(3, 4) void report(const struct checker *checker, enum rp_check check,
                                   const char *format, ...)
{
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    checker->found(checker->context, check, message);
}

static const json_t *section(const struct checker *checker, const char *key)
{
    return json_object_get(checker->status, key);
}

static bool holds(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static long long contents_of(const struct checker *checker, const char *group, const char *key)
{
    return rp_number_of(json_object_get(section(checker, "contents"), group), key);
}

static long long count_waiting(const struct checker *checker)
{
    return contents_of(checker, "sealed_windows", "count") +
           contents_of(checker, "outbox", "count");
}

/* Then data waits, and flags are not fetched, because the app wants it so. */
static bool is_blocked(const struct checker *checker)
{
    return *rp_text_of(section(checker, "app"), "blocks_uploads");
}

static void check_service(const struct checker *checker)
{
    const json_t *spool = section(checker, "spool");
    bool has_work = !is_blocked(checker) &&
                    count_waiting(checker) + contents_of(checker, "open_windows", "count") > 0;
    if (!holds(spool, "service_running") && (has_work || holds(spool, "service_expected")))
        report(checker, RP_CHECK_SERVICE,
               "none is at work, so nothing is uploaded; start `rumprof service`");
}

static void check_uploads(const struct checker *checker)
{
    const json_t *uploads = section(checker, "uploads");
    const json_t *error = json_object_get(uploads, "last_error");
    const char *fix = rp_text_of(error, "fix");
    /* The state stays as it was when something else empties the outbox. */
    if (holds(uploads, "failing") && contents_of(checker, "outbox", "count") > 0)
        report(checker, RP_CHECK_UPLOADS, "%s%s%s (%lld in a row)", rp_text_of(error, "message"),
               *fix ? "; " : "", fix, rp_number_of(uploads, "failures_in_a_row"));
}

static void check_backlog(const struct checker *checker)
{
    const json_t *spool = section(checker, "spool");
    long long age_s = RP_MAX(contents_of(checker, "sealed_windows", "oldest_age_seconds"),
                             contents_of(checker, "outbox", "oldest_age_seconds"));
    if (age_s > BACKLOG_AGE_S)
        report(checker, RP_CHECK_BACKLOG,
               "%lld waiting, the oldest %s old; the spool holds %s of %s", count_waiting(checker),
               rp_span_in_words(age_s).text, rp_size_in_words(rp_number_of(spool, "bytes")).text,
               rp_size_in_words(rp_number_of(spool, "max_bytes")).text);
}

static void check_loss(const struct checker *checker, const char *group, const char *name,
                       int64_t interval_ns)
{
    const json_t *losses = section(checker, "losses");
    const json_t *times = json_object_get(losses, "last_counted");
    int64_t counted_s = rp_epoch_s_of(times, name);
    /* Either way, so that a clock which was set back does not fail the check for years. */
    if (counted_s > 0 &&
        llabs(rp_epoch_s_of(checker->status, "time") - counted_s) <= interval_ns / RP_SECOND)
        report(checker, RP_CHECK_LOSSES, "%s rose to %lld at %s", name,
               rp_number_of(json_object_get(losses, group), name),
               rp_time_in_words(times, name).text);
}

static void check_losses(const struct checker *checker, int64_t interval_ns)
{
    /* The flags and Datadog's quota service drop profiles by design. */
    for (enum rp_counter counter = 0; counter < RP_COUNTER_COUNT; counter++)
        if (counter != RP_COUNTER_BY_FLAGS && counter != RP_COUNTER_SESSION_QUOTA)
            check_loss(checker, "spool", rp_counter_table[counter].name, interval_ns);
    /* The hosts' other counters leave every total right, and rise in any healthy program. */
    static const enum rp_loss missing[] = {RP_LOSS_THREAD_LIMIT, RP_LOSS_WINDOW_UNWRITTEN,
                                           RP_LOSS_RUM_EVENT};
    for (size_t i = 0; i < RP_COUNT(missing); i++)
        check_loss(checker, "hosts", rp_loss_name(missing[i]), interval_ns);
}

static void check_fetches(const struct checker *checker)
{
    const json_t *remote = section(checker, "remote_flags");
    const json_t *error = json_object_get(remote, "last_error");
    /* With no document and no service that wants one, the rest is about a former URL. */
    if (strcmp(rp_text_of(remote, "state"), rp_source_state_name(RP_SOURCE_ABSENT)) == 0)
        return;
    bool may_pass = strcmp(rp_text_of(error, "reason"), "unreachable") == 0;
    long long failures = rp_number_of(remote, "failures_in_a_row");
    if (holds(remote, "overdue"))
        report(checker, RP_CHECK_FLAGS,
               "stale, since no service fetches them; run one with --flags-url, or "
               "delete " RP_REMOTE_PLIST " and " RP_REMOTE_STATE_FILE);
    else if (failures >= (may_pass ? LASTING_FETCH_FAILURES : 1))
        report(checker, RP_CHECK_FLAGS, "%s (%lld in a row); the last good fetch was %s",
               rp_text_of(error, "message"), failures,
               rp_time_in_words(remote, "last_success").text);
}

static void check_flag_files(const struct checker *checker)
{
    const json_t *remote = section(checker, "remote_flags"),
                 *settings = section(checker, "settings");
    /* A new spool has no document yet, and check_fetches says when that has lasted too long. */
    bool awaits_first = rp_number_of(remote, "version") == 0 && *rp_text_of(remote, "url") &&
                        !*rp_text_of(remote, "last_success");
    if (*rp_text_of(remote, "fix") && !awaits_first)
        report(checker, RP_CHECK_FLAGS, "%s", rp_text_of(remote, "fix"));
    if (*rp_text_of(settings, "defaults_fix"))
        report(checker, RP_CHECK_FLAGS, "%s is faulty: %s", rp_text_of(settings, "defaults_file"),
               rp_text_of(settings, "defaults_fix"));
}

static void check_spool(const struct checker *checker)
{
    if (holds(section(checker, "spool"), "disk_full"))
        report(checker, RP_CHECK_SPOOL, "its disk is full, so no process begins a window");
    const json_t *problems = section(checker, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++)
        report(checker, RP_CHECK_SPOOL, "%s", json_string_value(json_array_get(problems, i)));
}

void rp_status_check(const json_t *status, int64_t interval_ns, rp_finding_function *found,
                     void *context)
{
    const struct checker checker = {status, found, context};
    check_service(&checker);
    if (!is_blocked(&checker)) {
        check_uploads(&checker);
        check_backlog(&checker);
        check_fetches(&checker);
    }
    check_flag_files(&checker);
    check_losses(&checker, interval_ns);
    check_spool(&checker);
}
