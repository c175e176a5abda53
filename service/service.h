/*
 * The service: exports a spool's windows to its outbox, uploads the outbox, and fetches the remote
 * flags. It works on threads of its own, which block every signal. Its descriptors close on exec.
 */
#ifndef RP_SERVICE_SERVICE_H
#define RP_SERVICE_SERVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/log.h"
#include "proto/profile.h"
#include "service/remote/source.h"
#include "spool/upload_permission.h"
#include "transport/upload_callback.h"

/* What one window, or the merged windows of short-lived processes, exported to. */
struct rp_service_profile {
    const char *run_id; /* empty outside `rumprof run`; an earlier run's windows come by too */
    const struct rp_profile *profile; /* ready for rp_export_merge */
    size_t window_count;
};

struct rp_service_options {
    const char *spool;
    uint64_t spool_size;                       /* in bytes; 0 for the spool's own limit */
    const struct rp_destination *destination;  /* NULL or not configured: nothing is sent */
    struct rp_upload_callback upload_callback; /* when set, it gets what the destination would */
    const struct rp_remote_source *remote;     /* NULL or not configured: no flags are fetched */
    bool hurries_backlog; /* what it finds at its start waits for no later window */
    /* The spool dies with this process: windows go to on_profile alone, and nothing is synced. */
    bool temporary;
    bool debuginfod; /* as for the exporter */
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
    uint64_t entries_refused;       /* the intake will never take them; they are kept aside */
    uint64_t entries_waiting;       /* in the outbox now */
    uint64_t files_set_aside;       /* damaged or foreign */
    enum rp_upload_permission gate; /* at the end; last_error explains a closed one */
    struct rp_error last_error;     /* an empty message when nothing is wrong any more */
};

struct rp_service;

/* Prepares the spool and starts work. Everything in the options is copied. */
int rp_service_start(const struct rp_service_options *options, struct rp_service **service,
                     struct rp_error *error);

/*
 * Exports every finished window and tries the outbox at once. The deadline is on rp_monotonic_ns.
 * Returns 0 when nothing is left to do, else -EAGAIN: at the deadline, after a few failed attempts,
 * or once uploads are halted. -ECANCELED, without waiting, while consent or conditions forbid them.
 */
int rp_service_flush(struct rp_service *service, int64_t deadline_ns);

/* Fetches the remote flags now, and does not wait for them. */
void rp_service_hurry_flags(struct rp_service *service);

/*
 * Waits for the first fetch of the remote flags. False if it failed, which was logged, or has not
 * ended. True when there is nothing to fetch, or consent or conditions forbid it.
 */
bool rp_service_await_flags(struct rp_service *service, int64_t deadline_ns);

/* From any thread: abandons the requests in progress, and nothing more is uploaded or fetched. */
void rp_service_halt_uploads(struct rp_service *service);

/* From any thread: the same, and exports stop too, so that a flush returns soon. */
void rp_service_interrupt(struct rp_service *service);

/*
 * Ends the service and frees it. With a run_id, all of that run's windows reach on_profile however
 * long that takes, those that are still being written too. Everything else, uploads above all, is
 * abandoned at the deadline, or after a few failed attempts, and stays in the spool.
 * `report` may be NULL.
 */
void rp_service_finish(struct rp_service *service, int64_t deadline_ns,
                       struct rp_service_report *report);

#endif
