/*
 * A small event-loop app, wired to rumprof as a RUM SDK would wire it. docs/reference/sdk.md
 * explains it.
 *
 *     cc -O2 -g shop.c $(pkg-config --cflags --libs rumprof rumprof-service) -o shop
 *     ./shop http://127.0.0.1:8127/api/v2/profile [--cpu-time]
 *
 * Run it twice: each run opts the next one in to launch profiling.
 */
#include <poll.h>
#include <rumprof.h>
#include <rumprof_service.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APPLICATION_ID "6f1c2a9e-3b7d-4c55-9a10-5e8d2f4b7c31"
#define MS INT64_C(1000000)
#define LONG_TASK_NS (100 * MS)
#define HANG_NS (250 * MS)
#define UPLOAD_TIMEOUT_MS 10000

/* The part that a RUM SDK would hold. */

struct uuid {
    char text[37];
};

static struct rumprof_options options = {
    .size = sizeof options,
    .service = "shop",
    .app_version = "1.0.0",
    /* Each defaults to 5 in a RUM app. */
    .continuous_sample_rate = 100,
    .app_launch_sample_rate = 100,
    .operation_sample_rate = 100,
};

/* Called before main, so that the launch profile finds the same spool as rumprof_enable. */
const struct rumprof_options *rumprof_launch_options(void)
{
    return &options;
}

static struct uuid new_uuid(void)
{
    struct uuid uuid = {""};
    FILE *source = fopen("/proc/sys/kernel/random/uuid", "r");
    if (!source || !fgets(uuid.text, sizeof uuid.text, source))
        perror("shop: cannot make an id");
    if (source)
        fclose(source);
    return uuid;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* An app goes on when its profiler cannot. */
static void check(const char *what, int result)
{
    if (result != 0)
        fprintf(stderr, "shop: %s: %s\n", what, rumprof_strerror(result));
}

static void print_log(void *context, enum rumprof_log_level level, const char *message)
{
    if (level <= RUMPROF_LOG_WARNING)
        fprintf(context, "shop: %s\n", message);
}

static struct rumprof_service *start_monitoring(const char *endpoint, bool records_cpu_time)
{
    options.record_cpu_time = records_cpu_time ? RUMPROF_SWITCH_ON : RUMPROF_SWITCH_DEFAULT;
    options.log = print_log;
    options.log_context = stderr;
    check("enable", rumprof_enable(RUMPROF_CONSENT_GRANTED, &options));

    struct uuid session = new_uuid();
    check("session", rumprof_set_session(APPLICATION_ID, session.text, 100));
    printf("session %s\n", session.text);

    struct rumprof_service_options uploads = {
        .size = sizeof uploads,
        .service = options.service,
        .endpoint = endpoint,
        .client_token = "your-client-token",
        .log = print_log,
        .log_context = stderr,
    };
    struct rumprof_service *service = NULL;
    check("service", rumprof_service_start(&uploads, &service));
    return service;
}

/* Optional: without it, exit seals the window and the next launch uploads it. */
static void stop_monitoring(struct rumprof_service *service)
{
    check("disable", rumprof_disable());
    if (service)
        check("upload", rumprof_service_stop(service, UPLOAD_TIMEOUT_MS));
}

static void show_view(const char *name)
{
    check("view", rumprof_set_view(new_uuid().text, name));
}

/* Runs one handler of the event loop, and reports it if it held the loop up. */
static void dispatch(const char *event, void (*handler)(void))
{
    int64_t start_epoch_ns = read_clock(CLOCK_REALTIME), start_ns = read_clock(CLOCK_MONOTONIC);
    rumprof_set_label("event", event);
    handler();
    rumprof_set_label("event", NULL);
    int64_t duration_ns = read_clock(CLOCK_MONOTONIC) - start_ns;
    if (duration_ns >= HANG_NS)
        check("hang", rumprof_report_hang(new_uuid().text, start_epoch_ns, duration_ns));
    else if (duration_ns >= LONG_TASK_NS)
        check("long task", rumprof_report_long_task(new_uuid().text, start_epoch_ns, duration_ns));
}

/* The app. */

static struct uuid checkout;

static void compute(int64_t duration_ns)
{
    int64_t end_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) + duration_ns;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

__attribute__((constructor)) static void load_catalog(void)
{
    compute(150 * MS);
    puts("catalog loaded");
}

static void draw_home(void)
{
    compute(40 * MS);
    check("launch", rumprof_launch_finished(new_uuid().text));
}

static void search_catalog(void)
{
    compute(150 * MS);
    puts("found 3 items");
}

static void begin_checkout(void)
{
    checkout = new_uuid();
    check("operation", rumprof_operation_begin(checkout.text, "checkout"));
}

/* The app's bug: it waits for the bank on the event loop. */
static void charge_card(void)
{
    poll(NULL, 0, 300);
    check("operation", rumprof_operation_end(checkout.text));
}

int main(int argc, char **argv)
{
    static const struct {
        int delay_ms; /* stands in for the wait for input */
        const char *name;
        const char *view; /* that it leads to, or NULL */
        void (*handler)(void);
    } events[] = {
        {0, "draw", "Home", draw_home},
        {100, "type", "Search", search_catalog},
        {50, "tap", "Cart", begin_checkout},
        {50, "tap", NULL, charge_card},
    };
    bool records_cpu_time = argc == 3 && strcmp(argv[2], "--cpu-time") == 0;
    if (argc != 2 && !records_cpu_time) {
        fputs("usage: shop ENDPOINT [--cpu-time]\n", stderr);
        return 2;
    }
    struct rumprof_service *service = start_monitoring(argv[1], records_cpu_time);
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        poll(NULL, 0, events[i].delay_ms);
        if (events[i].view)
            show_view(events[i].view);
        dispatch(events[i].name, events[i].handler);
    }
    stop_monitoring(service);
    return 0;
}
