#include "tools/cli/run/collector.h"

#include <inttypes.h>
#include <string.h>

#include "exporter/comments.h"
#include "exporter/exporter.h"
#include "proto/sample_types.h"
#include "tools/cli/commands.h"

/* A run may last for weeks. Past these, the profile grows only with the stacks that are new. */
#define MAX_TIMED_SAMPLES 1000000
#define MAX_LABELLED_SAMPLES 2000000
/* Without a file, only the summary's explanation needs either, so the limits are lower. */
#define SUMMARY_DIVISOR 10
#define MAX_MESSAGES 50

void rp_collector_init(struct rp_collector *collector)
{
    *collector = (struct rp_collector){.lock = PTHREAD_MUTEX_INITIALIZER};
    rp_uuid_generate(collector->run_id);
}

void rp_collector_free(struct rp_collector *collector)
{
    rp_profile_free(&collector->profile);
    rp_intern_table_free(&collector->said);
}

static void say_once(void *context, enum rp_log_level level, const char *message)
{
    struct rp_collector *collector = context;
    if (level > RP_LOG_WARNING)
        return;
    pthread_mutex_lock(&collector->lock);
    uint32_t count = rp_intern_table_count(&collector->said);
    if (count <= MAX_MESSAGES &&
        rp_intern_table_add(&collector->said, message, strlen(message)) > count)
        rp_cli_say("%s", count < MAX_MESSAGES ? message : "further warnings are not shown");
    pthread_mutex_unlock(&collector->lock);
}

struct rp_logger rp_collector_logger(struct rp_collector *collector)
{
    return (struct rp_logger){say_once, collector};
}

static int merge(struct rp_collector *collector, const struct rp_profile *part,
                 struct rp_error *error)
{
    size_t count = collector->profile.samples.count * (collector->has_file ? 1 : SUMMARY_DIVISOR);
    struct rp_merge_options options = {
        .drop_timestamps = count > MAX_TIMED_SAMPLES,
        .drop_labels = count > MAX_LABELLED_SAMPLES,
    };
    collector->lacks_labels |= options.drop_labels;
    if (collector->has_file && options.drop_timestamps)
        rp_profile_add_comment(&collector->profile,
                               RP_COMMENT_NOTE "The run was long, so its later samples have no %s.",
                               options.drop_labels ? "labels" : "timestamps");
    return rp_export_merge(&collector->profile, part, &options, error);
}

static void note_gaps(struct rp_collector *collector, const struct rp_profile *part)
{
    int64_t windows = rp_export_totals(part).windows;
    if (rp_sample_type_index(part, RP_SAMPLE_CPU) < 0)
        collector->windows_without_cpu_time += windows;
    collector->was_stopped |=
        rp_next_comment(part, RP_COMMENT_STOP, &(size_t){0}) ||
        (collector->may_start_idle && rp_next_comment(part, RP_COMMENT_GAP, &(size_t){0}));
}

void rp_collector_conclude(struct rp_collector *collector, int64_t job_cpu_ns)
{
    struct rp_profile *profile = &collector->profile;
    struct rp_export_totals totals = rp_export_totals(profile);
    int64_t cpu_windows = totals.windows - collector->windows_without_cpu_time;
    if (collector->was_stopped)
        rp_profile_add_comment(profile, RP_COMMENT_NOTE "Sampling was off for a part of the run, "
                                                        "and that part's time is left out.");
    if (cpu_windows > 0 && cpu_windows < totals.windows)
        rp_profile_add_comment(profile,
                               RP_COMMENT_NOTE "CPU time was on in only %" PRId64 " of %" PRId64
                                               " windows, so it covers less of the run than wall "
                                               "time does.",
                               cpu_windows, totals.windows);
    /* Time that the flags left out on purpose cannot be told from time that was missed. */
    if (!collector->was_stopped && cpu_windows == totals.windows)
        rp_export_add_unobserved(profile, job_cpu_ns - totals.process_cpu_ns);
}

void rp_collector_add(void *context, const struct rp_service_profile *profile)
{
    struct rp_collector *collector = context;
    if (strcmp(profile->run_id, collector->run_id) != 0)
        return;
    struct rp_error error;
    struct rp_logger logger = rp_collector_logger(collector);
    note_gaps(collector, profile->profile);
    if (merge(collector, profile->profile, &error) != 0)
        rp_log(&logger, RP_LOG_ERROR, "a window is missing from the profile: %s", error.message);
}
