/*
 * An app written against this release, in the common subset of C and C++. It calls every function
 * and sets every field. Once released, it is never edited.
 *
 *   client [ENDPOINT FLAGS_URL CA_FILE]    without them, it saves its latest profile in this folder
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rumprof.h"
#include "rumprof_service.h"

#define APPLICATION "abcdef01-0000-4000-8000-00000000aaaa"
#define SESSION "abcdef02-0000-4000-8000-000000000001"
#define PATIENCE_MS 30000
#define CHECK(condition) check(condition, #condition)

static void check(int holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", condition);
    exit(1);
}

/* A zeroed struct before a page that faults, so a library that reaches past its size crashes. */
static void *allocate_sized(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages =
        (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memcpy(pages + page - size, &size, sizeof size);
}
#define NEW(type) ((struct type *)allocate_sized(sizeof(struct type)))

static void count_error(void *context, enum rumprof_log_level level, const char *message)
{
    if (level == RUMPROF_LOG_ERROR && message[0])
        ++*(int *)context;
}

static void save(const char *name, const void *bytes, size_t size)
{
    FILE *file = fopen(name, "w");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static enum rumprof_upload_result take(void *context, const struct rumprof_upload *upload)
{
    CHECK(strcmp((const char *)context, "context") == 0 && upload->size >= sizeof *upload);
    CHECK(strlen(upload->idempotency_key) == 64 && upload->start_epoch_ns < upload->end_epoch_ns);
    static int64_t latest_ns;
    if (upload->start_epoch_ns < latest_ns)
        return RUMPROF_UPLOAD_TAKEN;
    latest_ns = upload->start_epoch_ns;
    save("event.json", upload->event, strlen(upload->event));
    save("rum-mobile-events.json", upload->rum_events, strlen(upload->rum_events));
    save(upload->pprof_name, upload->pprof, upload->pprof_size);
    return RUMPROF_UPLOAD_TAKEN;
}

const struct rumprof_options *rumprof_launch_options(void)
{
    struct rumprof_options *options = NEW(rumprof_options);
    options->service = "shop";
    options->spool = "spool";
    return options;
}

static struct rumprof_status *read_status(void)
{
    struct rumprof_status *status = NEW(rumprof_status);
    CHECK(rumprof_get_status(status) == 0 && status->size == sizeof *status);
    return status;
}

static void enable(void)
{
    static const char *const tags[] = {"team:cart", NULL};
    static int errors;
    struct rumprof_options *options = NEW(rumprof_options);
    options->service = "shop";
    options->env = "prod";
    options->app_version = "2.4.0";
    options->tags = tags;
    options->application_id = APPLICATION;
    options->install_id = "install";
    options->spool = "spool";
    options->defaults = "defaults.plist";
    options->spool_size = 64 << 20;
    options->window_seconds = 500;
    options->continuous_sample_rate = 100;
    options->app_launch_sample_rate = 100;
    options->operation_sample_rate = RUMPROF_RATE_NEVER;
    options->sampling_hz = -1;
    options->record_cpu_time = RUMPROF_SWITCH_ON;
    options->cpu_time_rollout = 100;
    options->log = count_error;
    options->log_context = &errors;
    CHECK(rumprof_enable(RUMPROF_CONSENT_PENDING, options) == -EINVAL && errors == 1);
    options->sampling_hz = 0;
    CHECK(rumprof_set_option("sampling_hz", "200") == 0);
    CHECK(rumprof_set_option("no_such_option", "1") == -ENOENT);
    CHECK(rumprof_enable(RUMPROF_CONSENT_PENDING, options) == 0);
    CHECK(rumprof_enable(RUMPROF_CONSENT_PENDING, options) == -EALREADY);
}

static void use(void)
{
    CHECK(rumprof_set_consent(RUMPROF_CONSENT_GRANTED) == 0);
    CHECK(rumprof_set_session(APPLICATION, SESSION, 100) == 0);
    CHECK(rumprof_launch_finished("first-frame") == 0);
    CHECK(rumprof_set_conditions(RUMPROF_BLOCKER_BACKGROUND | RUMPROF_BLOCKER_LOW_POWER |
                                 RUMPROF_BLOCKER_LOW_BATTERY) == 0);
    CHECK(read_status()->state == RUMPROF_STATE_IDLE && read_status()->reason[0]);
    CHECK(rumprof_set_conditions(0) == 0);
    CHECK(rumprof_set_flag("profiling_record_cpu_time", "true") == 0);
    CHECK(rumprof_set_server_time_offset(1000) == 0);
    CHECK(rumprof_set_view("home", "Home") == 0);
    CHECK(rumprof_set_label("job", "checkout") == 0);
    CHECK(rumprof_flush(PATIENCE_MS) == 0);
    CHECK(rumprof_operation_begin("pay", "Pay") == 0);
    usleep(50000);
    CHECK(rumprof_operation_end("pay") == 0);
    CHECK(rumprof_operation_end("pay") == -ENOENT);
    CHECK(rumprof_report_hang("frozen", 5000, 10) == 0);
    CHECK(rumprof_report_long_task("slow", 6000, 20) == 0);
    CHECK(rumprof_hang_begin("stuck") == 0 && rumprof_hang_end("stuck") == 0);
    CHECK(rumprof_thread_busy() == -ENOENT);
    CHECK(rumprof_watch_thread(RUMPROF_MIN_HANG_MS - 1) == -EINVAL);
    CHECK(rumprof_watch_thread(PATIENCE_MS) == 0);
    CHECK(rumprof_thread_busy() == 0 && rumprof_thread_idle() == 0);
    CHECK(rumprof_watch_thread(0) == 0);

    const struct rumprof_status *status = read_status();
    CHECK(status->state == RUMPROF_STATE_CONTINUOUS && status->consent == RUMPROF_CONSENT_GRANTED);
    CHECK(status->records_cpu_time && status->sampling_hz == 200 && !status->launch_spool_differs);
    CHECK(status->windows_sealed > 0 && status->windows_lost + status->events_lost == 0);
    CHECK(!status->reason[0] && status->note && strcmp(status->cohort, "cpu") == 0);
    CHECK(!status->profiling_killed_by[0] && !status->cpu_time_killed_by[0]);
    CHECK(status->flags_version == 0 && !status->flags_problem[0]);
    CHECK(rumprof_disable() == 0);
    CHECK(rumprof_disable() == -ESRCH && rumprof_strerror(-ESRCH)[0]);
}

static void upload(char **arguments)
{
    static char context[] = "context";
    static int errors;
    struct rumprof_service_options *options = NEW(rumprof_service_options);
    options->spool = "spool";
    options->service = "shop";
    options->protocol = "rum";
    options->spool_size = 64 << 20;
    options->spool_age_seconds = 86400;
    options->application_id = APPLICATION;
    options->debuginfod = RUMPROF_SWITCH_OFF;
    options->log = count_error;
    options->log_context = &errors;
    if (arguments[0]) {
        options->endpoint = arguments[0];
        options->client_token = "token";
        options->api_key = options->api_key_file = options->client_token_file = options->site = "";
        options->basic_auth = options->quota_url = "";
        options->headers = "X-Team=cart";
        options->upload_timeout_seconds = 60;
        options->retry_delay_seconds = 0.01;
        options->allow_unencrypted_secrets = RUMPROF_SWITCH_DEFAULT;
        options->flags_url = arguments[1];
        options->flags_key_file = "flags.pub";
        options->flags_interval_seconds = 60;
        options->ca_file = arguments[2];
    } else {
        options->upload = take;
        options->upload_context = context;
    }
    struct rumprof_service *service;
    CHECK(rumprof_service_start(options, &service) == 0);
    CHECK(rumprof_service_flush(service, PATIENCE_MS) == 0);
    while (arguments[0] && access("spool/remote.plist", F_OK) != 0)
        usleep(10000);
    CHECK(rumprof_service_stop(service, PATIENCE_MS) == 0 && errors == 0);
}

int main(int count, char **arguments)
{
    CHECK(count == 1 || count == 4);
    puts(read_status()->state == RUMPROF_STATE_LAUNCH ? "launch" : "no launch");
    enable();
    use();
    upload(arguments + 1);
    return 0;
}
