#include "service/spool_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "exporter/accounting.h"
#include "flags/rollout.h"
#include "flags/source.h"
#include "service/remote/remote_state.h"
#include "spool/counters.h"
#include "spool/files.h"
#include "transport/upload_state.h"

#define RETRY_NS (10 * RP_SECOND)
/* Between two turns at the ledger, so that others get theirs. */
#define YIELD_US 1000
#define LOCK_ATTEMPTS 50

/* A folder of such a name could never be replaced, and a pipe would block its reader. */
static void set_aside_irregular_files(const struct rp_service_options *options)
{
    static const char *const names[] = {RP_LEDGER_FILE,  RP_NOTES_FILE,  RP_UPLOAD_STATE_FILE,
                                        RP_REMOTE_PLIST, RP_REMOTE_COPY, RP_REMOTE_STATE_FILE};
    for (size_t i = 0; i < RP_COUNT(names); i++) {
        char path[PATH_MAX];
        struct rp_error error;
        rp_spool_join(path, options->spool, names[i]);
        if (rp_spool_check_regular(path, &error) == -EBADMSG)
            rp_spool_set_aside(options->spool, path, error.message, &options->logger, NULL);
    }
}

void rp_spool_stats_open(struct rp_spool_stats *stats, const struct rp_service_options *options)
{
    stats->options = options;
    stats->quota.size_limit = options->spool_size;
    stats->quota.age_limit_ns = options->spool_age_ns;
    stats->quota.starts_over = true;
    set_aside_irregular_files(options);
    rp_notes_read(&stats->notes, options->spool);
}

static void warn_once(struct rp_spool_stats *stats, const struct rp_error *error)
{
    if (strcmp(stats->last_warning.message, error->message) != 0)
        rp_log(&stats->options->logger, RP_LOG_WARNING, "%s", error->message);
    stats->last_warning = *error;
}

static void store_counts(struct rp_spool_stats *stats)
{
    struct rp_error error;
    if (!stats->has_counts)
        return;
    stats->has_counts = rp_counters_add_with_costs(stats->options->spool, &stats->counts,
                                                   stats->costs, &error) != 0;
    stats->counts_due_ns = stats->has_counts ? rp_monotonic_ns() + RETRY_NS : 0;
    if (stats->has_counts)
        warn_once(stats, &error);
}

static enum rp_cohort cohort_of(const struct rp_window *window)
{
    for (size_t i = 0; i < window->tags.count; i++)
        if (strcmp(window->tags.items[i], "profiling_cohort:control") == 0)
            return RP_COHORT_CONTROL;
    return window->begin.records_cpu_time ? RP_COHORT_CPU : RP_COHORT_WALL;
}

void rp_spool_stats_record(struct rp_spool_stats *stats, const struct rp_window *windows,
                           size_t count, const struct rp_export *export)
{
    struct rp_counts *counts = &stats->counts;
    counts->spool[RP_COUNTER_EXPORTED] += count;
    counts->spool[RP_COUNTER_UNOPENED] += export->unopened_modules > 0;
    for (size_t i = 0; i < count; i++) {
        counts->spool[RP_COUNTER_RECOVERED] += windows[i].seal == RP_SEAL_NONE;
        for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
            counts->hosts[loss] += windows[i].losses[loss];
        struct rp_cost *cost = &stats->costs[cohort_of(&windows[i])];
        cost->profiled_ns += (uint64_t)windows[i].duration_ns;
        cost->profiler_cpu_ns += (uint64_t)rp_profiler_cpu_ns(&windows[i]);
        cost->observer_cpu_ns += (uint64_t)windows[i].observer_cpu_ns;
    }
    stats->has_counts = true;
    if (rp_monotonic_ns() >= stats->counts_due_ns)
        store_counts(stats);

    const struct rp_window *last = &windows[count - 1];
    int64_t end_epoch_ns = (int64_t)last->begin.start_epoch_ns + last->duration_ns;
    for (size_t i = 0; i < last->tags.count; i++)
        stats->has_notes |= rp_notes_take_tag(&stats->notes, last->tags.items[i]);
    size_t cursor = 0;
    for (const char *note; (note = rp_export_next_note(&export->profile, &cursor));)
        stats->has_notes |= rp_notes_add(&stats->notes, note, end_epoch_ns);
}

static void log_drops(struct rp_spool_stats *stats, uint64_t *count, const char *cause)
{
    if (*count > 0)
        rp_log(&stats->options->logger, RP_LOG_WARNING,
               "dropped the oldest %" PRIu64 " of the windows and profiles in %s: %s", *count,
               stats->options->spool, cause);
    *count = 0;
}

static int enforce_quota(struct rp_spool_stats *stats, const _Atomic int64_t *deadline_ns)
{
    int spool = open(stats->options->spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool < 0)
        return -errno;
    int result;
    for (int refusals = 0;; usleep(YIELD_US)) {
        result = rp_quota_enforce(&stats->quota, spool, RP_QUOTA_MANY_STEPS);
        refusals = result < 0 ? refusals + 1 : 0;
        bool may_pass = result > 0 || result == -EWOULDBLOCK;
        if (!may_pass || refusals >= LOCK_ATTEMPTS || rp_monotonic_ns() >= *deadline_ns)
            break;
    }
    close(spool);
    return result;
}

void rp_spool_stats_flush(struct rp_spool_stats *stats, const _Atomic int64_t *deadline_ns)
{
    struct rp_error error;
    if (stats->options->temporary)
        return;
    if (stats->quota.added_bytes > 0 || rp_monotonic_ns() >= stats->quota_due_ns) {
        int result = enforce_quota(stats, deadline_ns);
        stats->quota_due_ns =
            rp_monotonic_ns() + (result == 0 ? RP_QUOTA_SWEEP_INTERVAL_NS : RETRY_NS);
        if (result < 0 && result != -EWOULDBLOCK) {
            rp_counters_explain(stats->options->spool, result, &error);
            warn_once(stats, &error);
        }
        log_drops(stats, &stats->quota.dropped_over_size, "it is full; see --spool-size");
        log_drops(stats, &stats->quota.dropped_over_age, "they waited too long; see --spool-age");
    }
    if (rp_monotonic_ns() >= stats->counts_due_ns || *deadline_ns != INT64_MAX)
        store_counts(stats);
    if (stats->has_notes)
        stats->has_notes = rp_notes_store(&stats->notes, stats->options->spool, NULL) != 0;
}
