/*
 * embedding label | stamp MS [enabled] | window MS. Built with librumprof, with -DBARE without it,
 * and with -DWITH_SERVICE with either service as well.
 */
#include <unistd.h>

#include "bench/programs/common.h"

#ifdef BARE
#define ENABLE() true
#define SET_LABEL(value) (void)(value)
#define WATCH() true
#define SEAL() true
#define MARK(is_busy) (void)(is_busy)
#else
#include "rumprof.h"
#define ENABLE() (rumprof_enable(RUMPROF_CONSENT_GRANTED, NULL) == 0)
#define SET_LABEL(value) require(rumprof_set_label("route", value) == 0, "cannot set a label")
#define SEAL() (rumprof_flush(PATIENCE_MS) == 0)
#define WATCH() (rumprof_watch_thread(250) == 0)
#define MARK(is_busy)                                                                              \
    require(((is_busy) ? rumprof_thread_busy() : rumprof_thread_idle()) == 0, "not watched")
#endif

#define CALLS 1000000
#define PATIENCE_MS 30000

#ifdef WITH_SERVICE
#include "rumprof_service.h"

static struct rumprof_service *service;
static _Atomic bool has_profile;

static enum rumprof_upload_result take(void *context, const struct rumprof_upload *upload)
{
    (void)context;
    has_profile = upload->pprof_size > 0;
    return RUMPROF_UPLOAD_TAKEN;
}

static const struct rumprof_service_options uploads = {.size = sizeof uploads, .upload = take};
#define START_SERVICE() (rumprof_service_start(&uploads, &service) == 0)
#define DELIVER() (rumprof_service_flush(service, PATIENCE_MS) == 0 && has_profile)
#else
#define START_SERVICE() true
#define DELIVER() true
#endif

/* An app's start, and its first window as far as this build takes it. */
static void window(int64_t duration_ns)
{
    require(ENABLE(), "cannot enable the profiler");
    require(START_SERVICE(), "cannot start the service");
    int64_t ready = now(CLOCK_MONOTONIC);
    while (now(CLOCK_MONOTONIC) < ready + duration_ns)
        continue;
    require(SEAL(), "cannot seal the window");
    require(DELIVER(), "no profile was delivered");
    printf("{\"ready_ns\":%ld,\"resident_bytes\":%ld}\n", ready,
           proc_bytes("/proc/self/smaps_rollup", "Rss:"));
}

static void label(void)
{
    require(ENABLE() && WATCH(), "cannot enable the profiler");
    int64_t first = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++)
        MARK(i % 2 == 0);
    int64_t start = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++)
        SET_LABEL(i % 3 == 2 ? NULL : i % 3 ? "/checkout/payment" : "/cart");
    int64_t middle = now(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++)
        now(CLOCK_MONOTONIC);
    printf("{\"mark_ns\":%ld,\"label_ns\":%ld,\"clock_ns\":%ld,\"calls\":%d}\n", start - first,
           middle - start, now(CLOCK_MONOTONIC) - middle, CALLS);
}

int main(int argc, char **argv)
{
    int64_t start = now(CLOCK_MONOTONIC);
    if (argc == 2 && strcmp(argv[1], "label") == 0) {
        label();
        return 0;
    }
    require(argc >= 3, "usage: embedding label | stamp MS [enabled] | window MS");
    if (strcmp(argv[1], "window") == 0) {
        window(MS * strtol(argv[2], NULL, 10));
        return 0;
    }
    require(argc == 3 || ENABLE(), "cannot enable the profiler");
    usleep((useconds_t)(1000 * strtol(argv[2], NULL, 10)));
    printf("{\"main_ns\":%ld,\"return_ns\":%ld}\n", start, now(CLOCK_MONOTONIC));
    return 0;
}
