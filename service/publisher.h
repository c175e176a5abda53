/*
 * Exports windows that are in memory as one profile, stores that in the outbox, and passes it to
 * the on_profile callback. The scanner calls it on the service's thread.
 */
#ifndef RP_SERVICE_PUBLISHER_H
#define RP_SERVICE_PUBLISHER_H

#include "exporter/exporter.h"
#include "service/service_types.h"
#include "service/spool_stats.h"
#include "transport/uploader.h"

/* Belongs to the service's thread. */
struct rp_publisher {
    const struct rp_service_options *options;
    struct rp_exporter *exporter;
    struct rp_uploader *uploader; /* NULL without a destination */
    struct rp_buffer homes;
    struct rp_service_report report;
    struct rp_spool_stats stats;
};

/* A window's identity, which both its first record and its file's name hold. */
struct rp_window_id {
    const char *runtime_id;
    uint64_t sequence, start_epoch_ns;
};

/* It points into the window. */
struct rp_window_id rp_window_id_of(const struct rp_window *window);

/* The claimed file or batch that windows came from. */
struct rp_origin {
    const char *path;
    /* Which windows it holds, in order of name, with any that can no longer be read. */
    const struct rp_window_id *ids;
    size_t count;
};

/*
 * Exports the windows as one profile, and shows it to the callback unless *shown says that this was
 * done before. Given their origin, it stores the profile, unless consent has been denied meanwhile;
 * success then means that the origin may be deleted.
 */
int rp_publish(struct rp_publisher *publisher, const struct rp_window *windows, size_t count,
               const struct rp_origin *origin, bool *shown, struct rp_error *error);

/* Logs it, unless it repeats the last one, and keeps it for the report. */
void rp_publisher_note_error(struct rp_publisher *publisher, const struct rp_error *error);

/* Returns 0 once the file is out of the way. */
int rp_publisher_set_aside(struct rp_publisher *publisher, const char *path,
                           const struct rp_error *reason, struct rp_error *error);

#endif
