/* The functions that librumprof-service exports. */
#include "rumprof_service.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "sdk/service/in_app.h"

#define FLUSH_PAUSE_NS (100 * RP_MS)

struct rumprof_service {
    struct rp_service *service;
    struct rumprof_service_options callbacks; /* its strings do not stay valid */
    bool uploads;
    pid_t process_id;
    struct rumprof_service *next;
};

static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rumprof_service *running;
static _Atomic pid_t running_process_id;

/* TLS libraries free their state at exit, which would crash an upload in progress. */
static void halt_uploads_at_exit(void)
{
    if (atomic_load(&running_process_id) != getpid())
        return;
    pthread_mutex_lock(&running_lock);
    for (const struct rumprof_service *each = running; each; each = each->next)
        if (each->process_id == getpid())
            rp_service_halt_uploads(each->service);
    pthread_mutex_unlock(&running_lock);
}

static void add_running(struct rumprof_service *service)
{
    /* Each time: any service may be the first to start libcurl, whose handlers must run later. */
    atexit(halt_uploads_at_exit);
    pthread_mutex_lock(&running_lock);
    atomic_store(&running_process_id, service->process_id);
    service->next = running;
    running = service;
    pthread_mutex_unlock(&running_lock);
}

static void remove_running(const struct rumprof_service *service)
{
    pthread_mutex_lock(&running_lock);
    struct rumprof_service **link = &running;
    while (*link != service)
        link = &(*link)->next;
    *link = service->next;
    pthread_mutex_unlock(&running_lock);
}

RP_EXPORT int rumprof_service_start(const struct rumprof_service_options *options,
                                    struct rumprof_service **service)
{
    if (!service)
        return -EINVAL;
    *service = NULL;
    struct rumprof_service *made = calloc(1, sizeof *made);
    if (!made)
        return -ENOMEM;
    made->process_id = getpid();
    int result = rp_service_start_in_app(options, &made->callbacks, &made->service, &made->uploads);
    if (result != 0) {
        free(made);
        return result;
    }
    add_running(made);
    *service = made;
    return 0;
}

static int check_handle(const struct rumprof_service *service)
{
    if (!service)
        return -EINVAL;
    return service->process_id == getpid() ? 0 : -ECHILD;
}

static int64_t deadline_after(int timeout_ms)
{
    return rp_monotonic_ns() + RP_MAX(timeout_ms, 0) * RP_MS;
}

RP_EXPORT int rumprof_service_flush(struct rumprof_service *service, int timeout_ms)
{
    int result = check_handle(service);
    int64_t deadline_ns = deadline_after(timeout_ms);
    while (result == 0 && (result = rp_service_flush(service->service, deadline_ns)) == -EAGAIN) {
        int64_t left_ns = deadline_ns - rp_monotonic_ns();
        if (left_ns > 0)
            usleep((useconds_t)(RP_MIN(left_ns, FLUSH_PAUSE_NS) / RP_US));
        result = left_ns <= FLUSH_PAUSE_NS ? -ETIMEDOUT : 0;
    }
    return result;
}

RP_EXPORT int rumprof_service_stop(struct rumprof_service *service, int timeout_ms)
{
    int result = check_handle(service);
    if (result != 0)
        return result;
    remove_running(service);
    struct rp_service_report report;
    rp_service_finish(service->service, deadline_after(timeout_ms), &report);
    bool unfinished = report.windows_failed > 0 || report.windows_put_off > 0 ||
                      (service->uploads && report.entries_waiting > 0);
    free(service);
    if (!unfinished)
        return 0;
    return report.permission == RP_UPLOAD_ALLOWED ? -ETIMEDOUT : -ECANCELED;
}
