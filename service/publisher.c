#include "service/publisher.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "spool/files.h"
#include "transport/outgoing.h"
#include "transport/sha256.h"

struct rp_window_id rp_window_id_of(const struct rp_window *window)
{
    const struct rp_begin_record *begin = &window->begin;
    return (struct rp_window_id){begin->runtime_id, begin->sequence, begin->start_epoch_ns};
}

/*
 * The key comes from which windows these are, and not from the bytes that they export to: those
 * change when a binary is replaced or rumprof is upgraded between two exports.
 */
static int derive_key(const struct rp_origin *origin, size_t part, uint8_t key[RP_DIGEST_SIZE],
                      struct rp_error *error)
{
    struct rp_buffer identity = {0};
    for (const struct rp_window_id *id = origin->ids; id < origin->ids + origin->count; id++)
        rp_buffer_printf(&identity, "%s %" PRIu64 " %" PRIu64 "\n", id->runtime_id, id->sequence,
                         id->start_epoch_ns);
    rp_buffer_printf(&identity, "part %zu\n", part);
    int result = identity.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
    if (result == 0)
        rp_sha256(identity.data, identity.size, key);
    rp_buffer_free(&identity);
    return result;
}

/* A denial deletes the origin, which still shows once consent has come back. */
static bool is_revoked(const struct rp_publisher *publisher, const struct rp_origin *origin)
{
    return rp_upload_permission_check(publisher->options->spool) == RP_UPLOAD_DENIED ||
           (access(origin->path, F_OK) != 0 && errno == ENOENT);
}

static void withdraw_entries(const char *outbox, const struct rp_origin *origin, size_t parts)
{
    struct rp_entry entry;
    for (size_t i = 0; i < parts && derive_key(origin, i, entry.key, NULL) == 0; i++)
        rp_entry_remove(outbox, (int64_t)origin->ids[0].start_epoch_ns, &entry);
}

static int store_entries(struct rp_publisher *publisher, const struct rp_origin *origin,
                         const struct rp_export *export, struct rp_error *error)
{
    char outbox[PATH_MAX];
    rp_spool_join(outbox, publisher->options->spool, RP_OUTBOX_FOLDER);
    rp_buffers parts = {0};
    int result = rp_export_encode(&export->profile, RP_EXPORT_MAX_PART_SIZE, &parts, error);
    for (size_t i = 0; result == 0 && i < parts.count && !is_revoked(publisher, origin); i++) {
        struct rp_entry entry = {
            .event = {export->event.data, export->event.size},
            .pprof = {parts.items[i].data, parts.items[i].size},
        };
        uint8_t homes_digest[RP_DIGEST_SIZE];
        result = derive_key(origin, i, entry.key, error);
        if (result == 0)
            result = rp_outgoing_check(&entry, &publisher->homes, homes_digest, error);
        if (result == 0)
            result = rp_entry_store(outbox, (int64_t)origin->ids[0].start_epoch_ns, &entry,
                                    rp_sha256, error);
        publisher->report.entries_written += result == 0;
        if (result == 0)
            publisher->stats.quota.added_bytes +=
                rp_quota_charge(entry.event.size + entry.pprof.size);
    }
    if (is_revoked(publisher, origin)) {
        withdraw_entries(outbox, origin, parts.count);
        result = 0;
    }
    rp_buffers_free(&parts);
    if (result == 0 && publisher->uploader)
        rp_uploader_notify(publisher->uploader);
    return result;
}

int rp_publish(struct rp_publisher *publisher, const struct rp_window *windows, size_t count,
               const struct rp_origin *origin, bool *shown, struct rp_error *error)
{
    bool store = origin != NULL;
    const struct rp_service_options *options = publisher->options;
    struct rp_export export = {0};
    /* A run exports without consent too, and even a request for a debug file reveals the device. */
    if (options->debuginfod)
        rp_exporter_set_debuginfod(publisher->exporter,
                                   rp_upload_permission_check(options->spool) == RP_UPLOAD_ALLOWED);
    int result = rp_export_windows(publisher->exporter, windows, count, &export, error);
    if (result == 0) {
        if (store && !options->temporary)
            result = store_entries(publisher, origin, &export, error);
        struct rp_service_profile profile = {windows[0].begin.run_id, &export.profile, count};
        if (!*shown && options->on_profile)
            options->on_profile(options->context, &profile);
        *shown = true;
    }
    if (result == 0 && store && !options->temporary)
        rp_spool_stats_record(&publisher->stats, windows, count, &export);
    rp_export_free(&export);
    if (result == 0 && store)
        publisher->report.windows_exported += count;
    return result;
}

void rp_publisher_note_error(struct rp_publisher *publisher, const struct rp_error *error)
{
    if (strcmp(publisher->report.last_error.message, error->message) != 0)
        rp_log(&publisher->options->logger, RP_LOG_WARNING, "%s", error->message);
    publisher->report.last_error = *error;
}

int rp_publisher_set_aside(struct rp_publisher *publisher, const char *path,
                           const struct rp_error *reason, struct rp_error *error)
{
    const struct rp_service_options *options = publisher->options;
    struct rp_error copy = *reason;
    int result = rp_spool_set_aside(options->spool, path, copy.message, &options->logger, error);
    publisher->report.files_set_aside += result == 0;
    return result;
}
