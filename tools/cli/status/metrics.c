#include "tools/cli/status/metrics.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "spool/files.h"
#include "tools/cli/status/check.h"
#include "tools/cli/status/document.h"
#include "tools/cli/status/members.h"

#define MAX_DEPTH 3
#define EACH "*"

/* A name that ends in _total is a counter's. */
static const struct metric {
    const char *name, *help;
    /* Through the document. EACH stands for every member, whose key becomes the label's value. */
    const char *path[MAX_DEPTH];
    const char *label;
    bool is_in_ns;
} metrics[] = {
    /* clang-format off */
    {"rumprof_check_failing", "Whether this part of the check needs a person.",
     .path = {"checks", EACH}, .label = "check"},
    {"rumprof_status_timestamp_seconds", "When these metrics were read.",
     .path = {"time"}},
    {"rumprof_service_running", "Whether a service is at work on the spool.",
     .path = {"spool", "service_running"}},
    {"rumprof_spool_limit_bytes", "The size beyond which the spool drops its oldest files.",
     .path = {"spool", "max_bytes"}},
    {"rumprof_spool_used_bytes", "The size of all that counts against that limit.",
     .path = {"spool", "bytes"}},
    {"rumprof_spool_files", "Windows and profiles in the spool.",
     .path = {"contents", EACH, "count"}, .label = "stage"},
    {"rumprof_spool_oldest_age_seconds", "The age of the oldest of them, or 0.",
     .path = {"contents", EACH, "oldest_age_seconds"}, .label = "stage"},
    {"rumprof_uploads_total", "Profiles that an intake has accepted.",
     .path = {"uploads", "uploaded"}},
    {"rumprof_upload_failures_in_a_row", "Failed attempts since the last success.",
     .path = {"uploads", "failures_in_a_row"}},
    {"rumprof_upload_last_success_timestamp_seconds", "The last accepted upload, or 0.",
     .path = {"uploads", "last_success"}},
    {"rumprof_flags_version", "The version of the remote flags in force, or 0.",
     .path = {"remote_flags", "version"}},
    {"rumprof_flags_failures_in_a_row", "Failed fetches since the last success.",
     .path = {"remote_flags", "failures_in_a_row"}},
    {"rumprof_flags_last_success_timestamp_seconds", "The last good fetch of the flags, or 0.",
     .path = {"remote_flags", "last_success"}},
    {"rumprof_spool_losses_total", "Windows and profiles that were dropped or set aside.",
     .path = {"losses", "spool", EACH}, .label = "reason"},
    {"rumprof_host_losses_total", "The loss counters of the exported windows.",
     .path = {"losses", "hosts", EACH}, .label = "reason"},
    {"rumprof_spool_events_total", "The other counters of the spool.",
     .path = {"counters", EACH}, .label = "event"},
    {"rumprof_profiled_seconds_total", "The length of the exported windows of all processes.",
     .path = {"cost", EACH, "profiled_ns"}, .label = "cohort", .is_in_ns = true},
    {"rumprof_profiler_cpu_seconds_total", "CPU time of rumprof's threads in those processes.",
     .path = {"cost", EACH, "profiler_cpu_ns"}, .label = "cohort", .is_in_ns = true},
    {"rumprof_observer_cpu_seconds_total", "CPU time of the observer outside those processes.",
     .path = {"cost", EACH, "observer_cpu_ns"}, .label = "cohort", .is_in_ns = true},
    /* clang-format on */
};

static void append_escaped(struct rp_buffer *text, const char *value)
{
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            rp_buffer_append(text, "\\", 1);
        rp_buffer_append(text, *value == '\n' ? "n" : value, 1);
    }
}

/* `each` is the key that EACH stands for, or NULL. */
static void append_sample(struct rp_buffer *text, const struct metric *metric, const json_t *status,
                          const char *each)
{
    const json_t *parent = NULL, *member = status;
    const char *key = NULL;
    for (size_t i = 0; i < MAX_DEPTH && metric->path[i]; i++) {
        parent = member;
        key = strcmp(metric->path[i], EACH) == 0 ? each : metric->path[i];
        member = json_object_get(parent, key);
    }
    long long value = json_is_string(member)    ? rp_epoch_s_of(parent, key)
                      : json_is_boolean(member) ? json_is_true(member)
                                                : json_integer_value(member);
    rp_buffer_printf(text, "%s{spool=\"", metric->name);
    append_escaped(text, rp_text_of(json_object_get(status, "spool"), "path"));
    if (each)
        rp_buffer_printf(text, "\",%s=\"%s", metric->label, each);
    if (metric->is_in_ns)
        rp_buffer_printf(text, "\"} %lld.%09lld\n", value / RP_SECOND, value % RP_SECOND);
    else
        rp_buffer_printf(text, "\"} %lld\n", value);
}

static void append_samples(struct rp_buffer *text, const struct metric *metric, json_t *status)
{
    if (!metric->label) {
        append_sample(text, metric, status, NULL);
        return;
    }
    json_t *group = status;
    for (const char *const *key = metric->path; strcmp(*key, EACH) != 0; key++)
        group = json_object_get(group, *key);
    for (void *at = json_object_iter(group); at; at = json_object_iter_next(group, at))
        append_sample(text, metric, status, json_object_iter_key(at));
}

static void mark_failing(void *checks, enum rp_check check, const char *message)
{
    (void)message;
    json_object_set_new(checks, rp_check_name(check), json_true());
}

static void add_checks(json_t *status, int64_t interval_ns)
{
    json_t *checks = json_object();
    for (enum rp_check check = 0; check < RP_CHECK_COUNT; check++)
        json_object_set_new(checks, rp_check_name(check), json_false());
    rp_status_check(status, interval_ns, mark_failing, checks);
    json_object_set_new(status, "checks", checks);
}

int rp_metrics_write(struct rp_buffer *text, const char *const *spools, size_t count,
                     const struct rp_options *options, int64_t interval_ns, struct rp_error *error)
{
    json_t *all = json_array();
    int result = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *status = rp_status_gather(spools[i], options, RP_STATUS_BRIEF, error);
        if (!status) {
            result = -EIO;
            continue;
        }
        add_checks(status, interval_ns);
        text->failed |= json_array_append_new(all, status) != 0;
    }
    /* The format wants all of a metric's samples together. */
    for (size_t i = 0; i < RP_COUNT(metrics) && json_array_size(all) > 0; i++) {
        const struct metric *metric = &metrics[i];
        rp_buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                         metric->name,
                         rp_name_ends_with(metric->name, "_total") ? "counter" : "gauge");
        for (size_t k = 0; k < json_array_size(all); k++) {
            json_t *status = json_array_get(all, k);
            /* A file that could not be read gives zeros, which would pass for counters' resets. */
            bool is_sure = json_array_size(json_object_get(status, "problems")) == 0;
            if (is_sure || !rp_name_ends_with(metric->name, "_total"))
                append_samples(text, metric, status);
        }
    }
    json_decref(all);
    return text->failed ? rp_fail(error, -ENOMEM, "out of memory") : result;
}

int rp_metrics_store(const char *path, const char *spool, const struct rp_options *options,
                     struct rp_error *error)
{
    /* The rename would destroy a device or a link. */
    if (rp_spool_check_regular(path, NULL) == -EBADMSG)
        return rp_fail(error, -EINVAL, "%s is not a regular file", path);
    struct rp_buffer text = {0};
    int result = rp_metrics_write(&text, &spool, 1, options, RP_CHECK_INTERVAL_NS, error);
    if (result == 0)
        result = rp_file_replace(path, text.data, text.size, 0644, error);
    rp_buffer_free(&text);
    return result;
}
