/* What a spool's files say: backlog, uploads, remote flags, losses and notes. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding/rfc3339.h"
#include "flags/rollout.h"
#include "service/remote/held_uploads.h"
#include "service/remote/remote_state.h"
#include "spool/consent.h"
#include "spool/contents.h"
#include "spool/counters.h"
#include "spool/files.h"
#include "spool/format/window.h"
#include "spool/quota.h"
#include "spool/service_lock.h"
#include "spool/upload_permission.h"
#include "tools/cli/status/document.h"
#include "transport/upload_state.h"

/* Of the windows that wait, the newest are read for their losses and notes. */
#define MAX_BYTES_READ (32 * RP_MIB)
/* Beyond the interval, for a fetch of flags that takes its whole time limit. */
#define GRACE_NS (30 * RP_SECOND)

/* RFC 3339, and null for never. */
static json_t *instant(int64_t epoch_ns)
{
    if (epoch_ns <= 0)
        return json_null();
    char text[RP_RFC3339_SIZE];
    rp_rfc3339_format(text, epoch_ns, 0);
    return json_string(text);
}

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)RP_MIN(value, INT64_MAX));
}

static json_t *describe_group(const struct rp_contents_group *group)
{
    int64_t age_s = RP_MAX(rp_epoch_ns() - group->oldest_epoch_ns, 0) / RP_SECOND;
    return json_pack("{s:o, s:o, s:o, s:o}", "count", number(group->count), "bytes",
                     number(group->bytes), "oldest", instant(group->oldest_epoch_ns),
                     "oldest_age_seconds", group->count ? json_integer(age_s) : json_null());
}

static void add_contents(json_t *status, const char *spool, const struct rp_contents *contents,
                         const struct rp_ledger_page *ledger)
{
    uint64_t bytes = rp_contents_bytes(contents);
    int folder = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_disk_short = rp_quota_is_disk_short(folder);
    if (folder >= 0)
        close(folder);
    json_object_set_new(status, "time", instant(rp_epoch_ns()));
    json_object_set_new(status, "spool",
                        json_pack("{s:o, s:b, s:b, s:b, s:o, s:o, s:o}", "path",
                                  rp_cli_json_text(spool), "service_running",
                                  rp_service_lock_is_held(spool), "service_expected",
                                  rp_spool_has(spool, RP_SERVED_FILE), "disk_full", is_disk_short,
                                  "bytes", number(bytes), "max_bytes",
                                  number(rp_quota_size_limit(ledger)), "max_age_seconds",
                                  number((uint64_t)(rp_quota_age_limit_ns(ledger) / RP_SECOND))));
    json_object_set_new(status, "contents",
                        json_pack("{s:o, s:o, s:o, s:o, s:o}", "open_windows",
                                  describe_group(&contents->open_windows), "sealed_windows",
                                  describe_group(&contents->windows), "outbox",
                                  describe_group(&contents->entries), "aside",
                                  describe_group(&contents->aside), "pending_windows",
                                  describe_group(&contents->pending)));
}

static void add_uploads(json_t *status, const char *spool)
{
    char path[PATH_MAX];
    struct rp_upload_state state = {0};
    struct rp_error error;
    rp_spool_join(path, spool, RP_UPLOAD_STATE_FILE);
    if (rp_spool_check_regular(path, &error) == -EBADMSG ||
        rp_upload_state_read(spool, &state, &error) != 0)
        rp_status_add_problem(status, error.message);
    json_t *last_error =
        state.last_error_epoch_ns == 0
            ? json_null()
            : json_pack("{s:o, s:o, s:o}", "time", instant(state.last_error_epoch_ns), "message",
                        rp_cli_json_text(state.last_error), "fix", rp_cli_json_text(state.fix));
    bool is_failing = state.failures >= (state.needs_fix ? 1 : RP_LASTING_FAILURES);
    json_object_set_new(
        status, "uploads",
        json_pack("{s:o, s:o, s:I, s:o, s:o, s:I, s:b, s:o}", "destination",
                  rp_cli_json_text(state.destination), "protocol", rp_cli_json_text(state.protocol),
                  "uploaded", (json_int_t)state.counts.uploaded, "last_success",
                  instant(state.last_success_epoch_ns), "last_error", last_error,
                  "failures_in_a_row", (json_int_t)state.failures, "failing", is_failing,
                  "next_attempt", instant(state.next_attempt_epoch_ns)));
}

static json_t *describe_fetch_failure(const struct rp_remote_state *state)
{
    if (state->last_error_epoch_ns == 0)
        return json_null();
    return json_pack("{s:o, s:o, s:o}", "time", instant(state->last_error_epoch_ns), "reason",
                     rp_cli_json_text(state->last_failure.reason), "message",
                     rp_cli_json_text(state->last_failure.error.message));
}

static const char *advise_on_remote(const struct rp_source_reading *flags)
{
    if (flags->state == RP_SOURCE_LAST_GOOD)
        return RP_REMOTE_PLIST
            " is damaged, so its last good copy applies; the next fetch repairs it";
    if (flags->state != RP_SOURCE_UNKNOWN)
        return NULL;
    if (flags->layer.version != 0)
        return "a wrong value is taken as off: publish a corrected document";
    if (flags->layer.is_unknown[RP_FLAG_ENABLED])
        return RP_REMOTE_PLIST " is damaged and has no good copy, so profiling stays off: let a "
                               "service with --flags-url fetch it again, or delete it";
    return "no document has been verified yet, and " RP_HELD_UPLOADS_MESSAGE
           ": make the source serve one, "
           "or run the service without --flags-url";
}

static void add_remote(json_t *status, const char *spool)
{
    struct rp_remote_state state;
    struct rp_error error;
    if (rp_remote_state_read(spool, &state, &error) != 0)
        rp_status_add_problem(status, error.message);
    /* What is wrong with the document is said with the settings. */
    char path[PATH_MAX];
    /* A service that is running shows by itself whether it has a URL. */
    struct rp_source_reading flags =
        rp_held_uploads_read_flags(spool, state.url[0] && !rp_service_lock_is_held(spool));
    struct stat file = {0};
    rp_spool_join(path, spool, RP_REMOTE_PLIST);
    if (flags.state == RP_SOURCE_LAST_GOOD)
        rp_spool_join(path, spool, RP_REMOTE_COPY);
    if (flags.layer.version != 0)
        stat(path, &file);
    int64_t tried_ns = RP_MAX(state.last_success_epoch_ns, state.last_error_epoch_ns);
    bool is_overdue = tried_ns > 0 && rp_epoch_ns() - tried_ns - GRACE_NS > state.interval_ns;
    json_object_set_new(
        status, "remote_flags",
        json_pack("{s:s, s:s?, s:o, s:o, s:o, s:o, s:o, s:o, s:I, s:b}", "state",
                  rp_source_state_name(flags.state), "fix", advise_on_remote(&flags), "version",
                  flags.layer.version ? number(flags.layer.version) : json_null(), "stored",
                  instant(file.st_mtime * RP_SECOND), "url", rp_cli_json_text(state.url),
                  "interval_seconds",
                  state.interval_ns ? json_real((double)state.interval_ns / RP_SECOND)
                                    : json_null(),
                  "last_success", instant(state.last_success_epoch_ns), "last_error",
                  describe_fetch_failure(&state), "failures_in_a_row", (json_int_t)state.failures,
                  "overdue", is_overdue));
}

static void add_app(json_t *status, const char *spool)
{
    static const char *const words[] = {"pending", "granted", "denied", NULL};
    enum rp_upload_permission permission = rp_upload_permission_check(spool);
    json_object_set_new(status, "app",
                        json_pack("{s:s?, s:b, s:s?}", "consent", words[rp_consent_load(spool)],
                                  "paused", rp_pause_is_held(spool), "blocks_uploads",
                                  permission == RP_UPLOAD_ALLOWED
                                      ? NULL
                                      : rp_upload_permission_explain(permission)));
}

static bool has_writer(const char *path)
{
    int fd = rp_name_ends_with(path, RP_WINDOW_OPEN_SUFFIX)
                 ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return false;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_locked;
}

static void count_one(json_t *object, const char *key)
{
    json_t *count = json_object_get(object, key);
    json_integer_set(count, json_integer_value(count) + 1);
}

static void count_host(json_t *hosts, const struct rp_window *window)
{
    count_one(hosts, "count");
    for (size_t i = 0; i < window->sources.count; i++)
        count_one(json_object_get(hosts, "sources"), window->sources.items[i]);
}

/* Returns how much it counts against the limit on reading. */
static uint64_t read_window(const char *path, struct rp_counts *counts, struct rp_notes *notes,
                            json_t *hosts)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    bool names_service = !notes->service[0];
    struct rp_window window;
    if (rp_window_read(path, &window, NULL) == 0) {
        for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
            counts->hosts[loss] += window.losses[loss];
        for (size_t i = 0; i < window.notes.count; i++)
            rp_notes_add(notes, window.notes.items[i],
                         (int64_t)window.begin.start_epoch_ns + window.duration_ns);
        for (size_t i = 0; names_service && i < window.tags.count; i++)
            rp_notes_take_tag(notes, window.tags.items[i]);
        if (has_writer(path))
            count_host(hosts, &window);
    }
    rp_window_free(&window);
    return rp_quota_charge((uint64_t)status.st_size);
}

/* Returns how many it looked at. */
static uint64_t read_waiting_windows(json_t *status, const char *spool, struct rp_counts *counts,
                                     struct rp_notes *notes)
{
    char folder[PATH_MAX], path[PATH_MAX];
    rp_names names = {0};
    rp_spool_join(folder, spool, RP_WINDOWS_FOLDER);
    rp_spool_list(folder, &names, NULL);
    json_t *hosts = json_pack("{s:i, s:{s:i, s:i}}", "count", 0, "sources", "timer", 0, "perf", 0);
    uint64_t bytes = 0, count = 0;
    for (size_t i = names.count; i-- > 0 && bytes < MAX_BYTES_READ;) {
        if (rp_spool_join(path, folder, names.items[i]) != 0 ||
            !(rp_name_ends_with(path, RP_WINDOW_SEALED_SUFFIX) ||
              rp_name_ends_with(path, RP_WINDOW_OPEN_SUFFIX)))
            continue;
        bytes += read_window(path, counts, notes, hosts);
        count++;
    }
    json_object_set_new(status, "running_hosts", hosts);
    rp_names_free(&names);
    return count;
}

static json_t *describe_loss_times(const struct rp_count_times *rose_epoch_s)
{
    json_t *times = json_object();
    for (enum rp_counter counter = 0; counter < RP_COUNTER_COUNT; counter++)
        if (rp_counter_table[counter].is_loss)
            json_object_set_new(times, rp_counter_table[counter].name,
                                instant(rose_epoch_s->spool[counter] * RP_SECOND));
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
        json_object_set_new(times, rp_loss_name(loss),
                            instant(rose_epoch_s->hosts[loss] * RP_SECOND));
    return times;
}

static void add_costs(json_t *status, const struct rp_cost *costs)
{
    json_t *cohorts = json_object();
    for (enum rp_cohort cohort = 0; cohort <= RP_COHORT_CPU; cohort++)
        json_object_set_new(cohorts, rp_cohort_name(cohort),
                            json_pack("{s:o, s:o, s:o}", "profiled_ns",
                                      number(costs[cohort].profiled_ns), "profiler_cpu_ns",
                                      number(costs[cohort].profiler_cpu_ns), "observer_cpu_ns",
                                      number(costs[cohort].observer_cpu_ns)));
    json_object_set_new(status, "cost", cohorts);
}

static void add_counters(json_t *status, const struct rp_ledger_page *ledger, uint64_t unread)
{
    json_t *of_spool = json_object(), *of_hosts = json_object(), *others = json_object();
    for (enum rp_counter counter = 0; counter < RP_COUNTER_COUNT; counter++)
        json_object_set_new(rp_counter_table[counter].is_loss ? of_spool : others,
                            rp_counter_table[counter].name, number(ledger->counts.spool[counter]));
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
        json_object_set_new(of_hosts, rp_loss_name(loss), number(ledger->counts.hosts[loss]));
    json_object_set_new(status, "counted_since", instant(ledger->created_epoch_ns));
    json_object_set_new(status, "losses",
                        json_pack("{s:o, s:o, s:o, s:o}", "spool", of_spool, "hosts", of_hosts,
                                  "last_counted", describe_loss_times(&ledger->rose_epoch_s),
                                  "windows_not_read", number(unread)));
    json_object_set_new(status, "counters", others);
}

static void add_notes(json_t *status, const struct rp_notes *notes)
{
    json_t *list = json_array();
    for (size_t i = 0; i < notes->count; i++)
        json_array_append_new(list, json_pack("{s:o, s:o}", "text",
                                              rp_cli_json_text(notes->items[i].text), "last_seen",
                                              instant(notes->items[i].seen_epoch_ns)));
    json_object_set_new(status, "notes", list);
}

static void read_ledger(json_t *status, const char *spool, struct rp_ledger *ledger)
{
    int folder = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = rp_ledger_peek(ledger, folder);
    if (folder >= 0)
        close(folder);
    if (result == 0 || result == -ENOENT || result == -ENODATA)
        return;
    struct rp_error error;
    rp_counters_explain(spool, result, &error);
    rp_status_add_problem(status, error.message);
}

int rp_status_add_spool(json_t *status, const char *spool, bool reads_windows,
                        struct rp_notes *notes, struct rp_error *error)
{
    struct rp_contents contents;
    int result = rp_spool_inspect(spool, error);
    if (result == 0)
        result = rp_contents_measure(spool, &contents, error);
    if (result != 0)
        return result;
    struct rp_ledger ledger;
    read_ledger(status, spool, &ledger);
    add_contents(status, spool, &contents, &ledger.page);
    add_app(status, spool);
    add_uploads(status, spool);
    add_remote(status, spool);
    uint64_t waiting = contents.open_windows.count + contents.windows.count;
    uint64_t looked_at =
        reads_windows ? read_waiting_windows(status, spool, &ledger.page.counts, notes) : 0;
    add_counters(status, &ledger.page, waiting - RP_MIN(looked_at, waiting));
    add_costs(status, ledger.page.costs);
    rp_notes_read(notes, spool);
    add_notes(status, notes);
    return 0;
}
