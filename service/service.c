#include "service/service.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/folder_watch.h"
#include "base/worker.h"
#include "service/adoption.h"
#include "service/remote/held_uploads.h"
#include "service/remote/poller.h"
#include "service/scanner.h"
#include "spool/run_lock.h"
#include "spool/service_lock.h"
#include "transport/homes.h"

/* Events gather for this long, so that a busy build costs ten scans a second and no more. */
#define GATHER_NS (100 * RP_MS)
/* A lock may outlast its event, so scans go on after one, ever further apart, up to these. */
#define WATCHED_INTERVAL_NS (10 * RP_SECOND)
#define UNWATCHED_INTERVAL_NS (2 * RP_SECOND)
/* Nothing announces the end of a pause. */
#define BLOCKED_INTERVAL_NS RP_SECOND

struct rp_service {
    struct rp_service_options options;
    char spool[PATH_MAX], run_id[RP_RUN_ID_SIZE];
    int run_lock, service_lock;
    struct rp_folder_watch watch;
    struct rp_scanner scanner;
    struct rp_adoption adoption;
    struct rp_poller *poller; /* NULL without remote flags */
    struct rp_held_uploads held;
    struct rp_worker worker;
    enum rp_upload_permission permission; /* as the service's thread last saw it */

    /* Under the worker's lock. */
    bool finishing;
    uint64_t flushes_asked, flushes_done;
    size_t flush_failures;
};

static struct rp_error explain_permission(const struct rp_service *service,
                                          enum rp_upload_permission permission)
{
    struct rp_error why;
    rp_error_set(&why, "nothing is sent from %s: %s", service->spool,
                 rp_upload_permission_explain(permission));
    return why;
}

/* Before each scan. A purge would take a run's open windows from its -o, so it comes at the end. */
static void follow_permission(struct rp_service *service, bool is_last)
{
    struct rp_uploader *uploader = service->scanner.publisher.uploader;
    if (rp_adoption_run(&service->adoption, &service->options, &service->scanner.deadline_ns) &&
        uploader)
        rp_uploader_notify(uploader);
    enum rp_upload_permission permission = rp_upload_permission_check(service->spool);
    if (permission == RP_UPLOAD_ALLOWED)
        rp_poller_resume(service->poller);
    if (service->options.temporary)
        return;
    if (permission != service->permission && !service->options.run_id)
        rp_log(&service->options.logger, RP_LOG_INFO, "%s",
               permission == RP_UPLOAD_ALLOWED ? "the app allows uploads again"
                                               : explain_permission(service, permission).message);
    service->permission = permission;
    if (is_last || !service->options.run_id)
        rp_upload_permission_tidy(service->spool, permission);
    if (permission == RP_UPLOAD_ALLOWED && uploader &&
        !rp_held_uploads_await_document(&service->held))
        rp_uploader_resume(uploader);
}

static void wake(void *service)
{
    rp_folder_watch_wake(&((struct rp_service *)service)->watch);
}

/* Serves the flushes that wait. False when it is time to finish. */
static bool serve_requests(struct rp_service *service)
{
    struct rp_worker *worker = &service->worker;
    pthread_mutex_lock(&worker->lock);
    while (service->flushes_done < service->flushes_asked && !service->finishing) {
        uint64_t asked = service->flushes_asked;
        pthread_mutex_unlock(&worker->lock);
        follow_permission(service, false);
        size_t failures = rp_scanner_flush(&service->scanner);
        pthread_mutex_lock(&worker->lock);
        service->flushes_done = asked;
        service->flush_failures = failures;
        pthread_cond_broadcast(&worker->changed);
    }
    bool finishing = service->finishing;
    pthread_mutex_unlock(&worker->lock);
    return !finishing;
}

static void *run(void *argument)
{
    struct rp_service *service = argument;
    struct rp_spool_stats *stats = &service->scanner.publisher.stats;
    int64_t interval_ns = RP_SECOND;
    bool hurries = service->options.hurries_backlog;
    rp_spool_stats_flush(stats, &service->scanner.deadline_ns);
    while (serve_requests(service)) {
        bool watched = rp_folder_watch_arm(&service->watch, service->scanner.folder);
        follow_permission(service, false);
        int64_t due_ns = rp_scanner_scan(&service->scanner, hurries);
        rp_spool_stats_flush(stats, &service->scanner.deadline_ns);
        if (service->permission != RP_UPLOAD_ALLOWED || service->scanner.was_blocked) {
            rp_folder_watch_pause(&service->watch, rp_monotonic_ns() + BLOCKED_INTERVAL_NS);
            continue;
        }
        hurries = false;
        interval_ns =
            RP_MIN(2 * interval_ns, watched ? WATCHED_INTERVAL_NS : UNWATCHED_INTERVAL_NS);
        if (rp_folder_watch_wait(&service->watch,
                                 RP_MIN(due_ns, rp_monotonic_ns() + interval_ns))) {
            interval_ns = GATHER_NS;
            rp_folder_watch_pause(&service->watch, rp_monotonic_ns() + GATHER_NS);
        }
    }
    follow_permission(service, false);
    rp_scanner_finish(&service->scanner);
    follow_permission(service, true);
    rp_spool_stats_flush(stats, &service->scanner.deadline_ns);
    return NULL;
}

/* Accepts a half-built service. Its own thread must not be running. */
static void destroy(struct rp_service *service, struct rp_service_report *report)
{
    struct rp_publisher *publisher = &service->scanner.publisher;
    rp_poller_stop(service->poller);
    if (publisher->uploader) {
        struct rp_outbox_counts counts;
        struct rp_error upload_error;
        rp_uploader_stop(publisher->uploader, &counts, &upload_error);
        publisher->report.entries_uploaded = counts.uploaded;
        publisher->report.entries_refused = counts.refused;
        publisher->report.files_set_aside += counts.set_aside;
        if (!publisher->report.last_error.message[0])
            publisher->report.last_error = upload_error;
    }
    if (report) {
        *report = publisher->report;
        report->entries_waiting = rp_outbox_count_waiting(service->spool);
        report->permission = rp_upload_permission_check(service->spool);
        if (report->permission != RP_UPLOAD_ALLOWED)
            report->last_error = explain_permission(service, report->permission);
        else if (publisher->uploader && report->entries_waiting &&
                 rp_held_uploads_await_document(&service->held))
            rp_error_set(&report->last_error,
                         RP_HELD_UPLOADS_MESSAGE "; `rumprof status` says more");
    }
    rp_held_uploads_close(&service->held);
    if (service->run_lock >= 0)
        rp_run_lock_release(service->spool, service->run_id, service->run_lock);
    rp_service_lock_release(service->service_lock);
    rp_exporter_destroy(publisher->exporter);
    rp_buffer_free(&publisher->homes);
    rp_adoption_free(&service->adoption);
    rp_inventory_free(&service->scanner.inventory);
    rp_folder_watch_close(&service->watch);
    free(service);
}

static int open_spool(struct rp_service *service, const struct rp_service_options *options,
                      struct rp_error *error)
{
    int result = rp_spool_prepare(options->spool, error);
    if (result != 0)
        return result;
    /* Absolute, since a host may change its folder. */
    if (!realpath(options->spool, service->spool))
        return rp_fail_errno(error, "cannot use the spool %s", options->spool);
    service->options.spool = service->spool;
    service->service_lock = rp_service_lock_take(service->spool);
    rp_spool_join(service->scanner.folder, service->spool, RP_WINDOWS_FOLDER);
    service->options.run_id = NULL;
    if (!options->run_id || !options->run_id[0])
        return 0;
    snprintf(service->run_id, sizeof service->run_id, "%s", options->run_id);
    service->options.run_id = service->run_id;
    service->run_lock = rp_run_lock_take(service->spool, options->run_id, error);
    return RP_MIN(service->run_lock, 0);
}

static int start_work(struct rp_service *service, const struct rp_destination *destination,
                      const struct rp_remote_source *remote, struct rp_error *error)
{
    struct rp_publisher *publisher = &service->scanner.publisher;
    struct rp_logger logger = service->options.logger;
    publisher->options = &service->options;
    rp_spool_stats_open(&publisher->stats, &service->options);
    publisher->exporter = rp_exporter_create(
        &(struct rp_exporter_options){.debuginfod = service->options.debuginfod,
                                      .debug_folders = service->options.debug_folders,
                                      .logger = logger});
    rp_homes_find(&publisher->homes);
    if (!publisher->exporter || publisher->homes.failed)
        return rp_fail(error, -ENOMEM, "out of memory");
    int result = 0;
    bool has_flags_url = remote && remote->server.configured;
    rp_held_uploads_open(&service->held, service->spool, has_flags_url, logger);
    struct rp_uploader_hooks hooks = {
        service->options.upload_callback, wake, service, {rp_held_uploads_admit, &service->held}};
    if (destination && destination->configured && !service->options.temporary)
        result = rp_uploader_start(service->spool, destination, hooks, logger, &publisher->uploader,
                                   error);
    if (result == 0 && has_flags_url)
        result =
            rp_poller_start(service->spool, remote, (struct rp_poller_hooks){logger, wake, service},
                            &service->poller, error);
    if (result != 0)
        return result;
    atomic_store(&service->scanner.deadline_ns, INT64_MAX);
    result = rp_worker_start(&service->worker, RP_EXPORT_THREAD_NAME, run, service);
    if (result != 0)
        rp_error_set(error, "cannot start the service's thread: %s", strerror(-result));
    return result;
}

int rp_service_start(const struct rp_service_options *options, struct rp_service **service,
                     struct rp_error *error)
{
    *service = NULL;
    struct rp_service *made = calloc(1, sizeof *made);
    if (!made)
        return rp_fail(error, -ENOMEM, "out of memory");
    made->options = *options;
    made->options.destination = NULL;
    made->options.remote = NULL;
    made->run_lock = made->service_lock = -1;
    int result = rp_folder_watch_open(&made->watch, error);
    if (result == 0)
        result = open_spool(made, options, error);
    if (result == 0)
        result = start_work(made, options->destination, options->remote, error);
    if (result == 0)
        *service = made;
    else
        destroy(made, NULL);
    return result;
}

/* Fetches first, so that a program that is about to end still gets its profiles out. */
static void drain(struct rp_service *service, int64_t deadline_ns)
{
    struct rp_uploader *uploader = service->scanner.publisher.uploader;
    if (!uploader || rp_upload_permission_check(service->spool) != RP_UPLOAD_ALLOWED)
        return;
    if (rp_held_uploads_await_document(&service->held) &&
        rp_outbox_count_waiting(service->spool) > 0)
        rp_poller_catch_up(service->poller, deadline_ns);
    rp_uploader_drain(uploader, deadline_ns);
    if (atomic_exchange(&service->held.has_deferred, false)) {
        rp_poller_catch_up(service->poller, deadline_ns);
        rp_uploader_drain(uploader, deadline_ns);
    }
}

int rp_service_flush(struct rp_service *service, int64_t deadline_ns)
{
    struct rp_worker *worker = &service->worker;
    pthread_mutex_lock(&worker->lock);
    uint64_t ticket = ++service->flushes_asked;
    rp_folder_watch_wake(&service->watch);
    while (service->flushes_done < ticket && rp_worker_wait(worker, deadline_ns))
        continue;
    bool complete = service->flushes_done >= ticket && service->flush_failures == 0;
    pthread_mutex_unlock(&worker->lock);

    struct rp_uploader *uploader = service->scanner.publisher.uploader;
    drain(service, deadline_ns);
    if (rp_upload_permission_check(service->spool) != RP_UPLOAD_ALLOWED)
        return -ECANCELED;
    complete = complete && (!uploader || rp_outbox_count_waiting(service->spool) == 0);
    return complete ? 0 : -EAGAIN;
}

void rp_service_hurry_flags(struct rp_service *service)
{
    rp_poller_hurry(service->poller);
}

bool rp_service_await_flags(struct rp_service *service, int64_t deadline_ns)
{
    return rp_poller_await(service->poller, deadline_ns);
}

void rp_service_halt_uploads(struct rp_service *service)
{
    rp_poller_halt(service->poller);
    if (service->scanner.publisher.uploader)
        rp_uploader_halt(service->scanner.publisher.uploader);
}

void rp_service_interrupt(struct rp_service *service)
{
    atomic_store(&service->scanner.deadline_ns, 0);
    rp_service_halt_uploads(service);
}

void rp_service_finish(struct rp_service *service, int64_t deadline_ns,
                       struct rp_service_report *report)
{
    atomic_store(&service->scanner.deadline_ns, deadline_ns);
    pthread_mutex_lock(&service->worker.lock);
    service->finishing = true;
    pthread_mutex_unlock(&service->worker.lock);
    rp_folder_watch_wake(&service->watch);
    rp_worker_join(&service->worker);
    drain(service, deadline_ns);
    destroy(service, report);
}
