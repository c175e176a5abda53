/*
 * What a caller passes to the service, and what it gets back. Callers include service.h. These
 * types stand apart so that the service's own parts can use them on its thread without including
 * that header.
 */
#ifndef RP_SERVICE_SERVICE_TYPES_H
#define RP_SERVICE_SERVICE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/log.h"
#include "base/uuid.h"
#include "proto/profile.h"
#include "service/remote/update.h"
#include "spool/upload_permission.h"
#include "transport/outbox.h"

/* What one window, or the merged windows of short-lived processes, exported to. */
struct rp_service_profile {
    const char *run_id; /* empty outside `rumprof run`; an earlier run's windows come by too */
    const struct rp_profile *profile; /* ready for rp_export_merge */
    size_t window_count;
};

struct rp_service_options {
    const char *spool;
    uint64_t spool_size;                       /* in bytes; 0 for the spool's own limit */
    int64_t spool_age_ns;                      /* 0 for the spool's own limit */
    const struct rp_destination *destination;  /* NULL or not configured: nothing is sent */
    struct rp_upload_callback upload_callback; /* when set, it gets what the destination would */
    const struct rp_remote_source *remote;     /* NULL or not configured: no flags are fetched */
    bool hurries_backlog; /* what it finds at its start waits for no later window */
    /* The spool dies with this process: windows go to on_profile alone, and nothing is synced. */
    bool temporary;
    /* Of the app's session, by which an app with no id in its options tells its unsorted data. */
    char application_id[RP_UUID_SIZE];
    bool debuginfod; /* as for the exporter, and so is the next */
    const char *debug_folders;
    /* While this service lives, others on the spool leave this run's windows to it. May be NULL. */
    const char *run_id;
    /* Called on the service's thread, one call at a time. The profile is lent. May be NULL. */
    void (*on_profile)(void *context, const struct rp_service_profile *profile);
    void *context;
    struct rp_logger logger; /* called on the service's threads */
};

/* Counts since the service started, but for entries_waiting. */
struct rp_service_report {
    uint64_t windows_exported;
    uint64_t windows_unfinished;     /* still open at the finish, and only shown to on_profile */
    uint64_t windows_failed;         /* could not be exported or stored; they stay in the spool */
    uint64_t windows_put_off;        /* not reached before the deadline; they stay too */
    uint64_t windows_left_to_others; /* finished, but another service or run has them */
    uint64_t entries_written;
    uint64_t entries_uploaded;
    uint64_t entries_refused;             /* the intake will never take them; they are kept aside */
    uint64_t entries_waiting;             /* in the outbox now */
    uint64_t files_set_aside;             /* damaged or foreign */
    enum rp_upload_permission permission; /* at the end; last_error explains a refusal */
    struct rp_error last_error;           /* an empty message when nothing is wrong any more */
};

#endif
