#include "service/spool_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "service/remote/state.h"
#include "spool/counters.h"
#include "spool/files.h"
#include "transport/upload_state.h"

#define RETRY_NS (10 * RP_SECOND)
/* Between two turns at the ledger, so that others get theirs. */
#define YIELD_US 1000
#define LOCK_ATTEMPTS 50

/* A folder of such a name could never be replaced, and a pipe would block its reader. */
static void clear_places(const struct rp_service_options *options)
{
    static const char *const names[] = {RP_LEDGER_FILE, RP_NOTES_FILE, RP_UPLOAD_STATE_FILE,
                                        RP_REMOTE_PLIST, RP_REMOTE_STATE_FILE};
    for (size_t i = 0; i < RP_COUNT(names); i++) {
        char path[PATH_MAX];
        struct rp_error error;
        rp_spool_join(path, options->spool, names[i]);
        if (rp_spool_check_regular(path, &error) == -EBADMSG)
            rp_spool_set_aside(options->spool, path, error.message, &options->logger, NULL);
    }
}

void rp_spool_stats_open(struct rp_spool_stats *books, const struct rp_service_options *options)
{
    books->options = options;
    books->quota.size_limit = options->spool_size;
    books->quota.starts_over = true;
    clear_places(options);
    rp_notes_read(&books->notes, options->spool);
}

static void warn_once(struct rp_spool_stats *books, const struct rp_error *error)
{
    if (strcmp(books->trouble.message, error->message) != 0)
        rp_log(&books->options->logger, RP_LOG_WARNING, "%s", error->message);
    books->trouble = *error;
}

static void store_counts(struct rp_spool_stats *books)
{
    struct rp_error error;
    if (!books->has_counts)
        return;
    books->has_counts = rp_counters_add(books->options->spool, &books->counts, &error) != 0;
    books->counts_due_ns = books->has_counts ? rp_monotonic_ns() + RETRY_NS : 0;
    if (books->has_counts)
        warn_once(books, &error);
}

void rp_spool_stats_record(struct rp_spool_stats *books, const struct rp_window *windows,
                           size_t count, const struct rp_export *export)
{
    struct rp_counts *counts = &books->counts;
    counts->spool[RP_COUNTER_EXPORTED] += count;
    counts->spool[RP_COUNTER_UNOPENED] += export->unopened_modules > 0;
    for (size_t i = 0; i < count; i++) {
        counts->spool[RP_COUNTER_RECOVERED] += windows[i].seal == RP_SEAL_NONE;
        for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
            counts->hosts[loss] += windows[i].losses[loss];
    }
    books->has_counts = true;
    if (rp_monotonic_ns() >= books->counts_due_ns)
        store_counts(books);

    const struct rp_window *last = &windows[count - 1];
    int64_t end_epoch_ns = (int64_t)last->begin.start_epoch_ns + last->duration_ns;
    for (size_t i = 0; i < last->tags.count; i++)
        books->has_notes |= rp_notes_take_tag(&books->notes, last->tags.items[i]);
    size_t cursor = 0;
    for (const char *note; (note = rp_export_next_note(&export->profile, &cursor));)
        books->has_notes |= rp_notes_add(&books->notes, note, end_epoch_ns);
}

static void tell_drops(struct rp_spool_stats *books, uint64_t *count, const char *cause)
{
    if (*count > 0)
        rp_log(&books->options->logger, RP_LOG_WARNING,
               "dropped the oldest %" PRIu64 " of the windows and profiles in %s: %s", *count,
               books->options->spool, cause);
    *count = 0;
}

static int enforce_quota(struct rp_spool_stats *books, const _Atomic int64_t *deadline_ns)
{
    int spool = open(books->options->spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool < 0)
        return -errno;
    int result;
    for (int refusals = 0;; usleep(YIELD_US)) {
        result = rp_quota_enforce(&books->quota, spool, RP_QUOTA_MANY_STEPS);
        refusals = result < 0 ? refusals + 1 : 0;
        bool may_pass = result > 0 || result == -EWOULDBLOCK;
        if (!may_pass || refusals >= LOCK_ATTEMPTS || rp_monotonic_ns() >= *deadline_ns)
            break;
    }
    close(spool);
    return result;
}

void rp_spool_stats_settle(struct rp_spool_stats *books, const _Atomic int64_t *deadline_ns)
{
    struct rp_error error;
    if (books->options->temporary)
        return;
    if (books->quota.added_bytes > 0 || rp_monotonic_ns() >= books->quota_due_ns) {
        int result = enforce_quota(books, deadline_ns);
        books->quota_due_ns =
            rp_monotonic_ns() + (result == 0 ? RP_QUOTA_SWEEP_INTERVAL_NS : RETRY_NS);
        if (result < 0 && result != -EWOULDBLOCK) {
            rp_counters_explain(books->options->spool, result, &error);
            warn_once(books, &error);
        }
        tell_drops(books, &books->quota.dropped_over_size, "it is full; see --spool-size");
        tell_drops(books, &books->quota.dropped_over_age, "they waited for more than 18 hours");
    }
    if (rp_monotonic_ns() >= books->counts_due_ns || *deadline_ns != INT64_MAX)
        store_counts(books);
    if (books->has_notes)
        books->has_notes = rp_notes_store(&books->notes, books->options->spool, NULL) != 0;
}
