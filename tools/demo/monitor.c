#include "tools/demo/monitor.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/uuid.h"
#include "rumprof.h"
#include "rumprof_service.h"

#define HANG_MS 250
#define UPLOAD_TIMEOUT_MS 20000

static struct rumprof_service *service;
static char operation_id[RP_UUID_SIZE];

static void require(const char *what, int result)
{
    if (result == 0)
        return;
    fprintf(stderr, "demo app: cannot %s: %s\n", what, rumprof_strerror(result));
    exit(1);
}

void monitor_start(const char *endpoint, const char *application_id, const char *session_id)
{
    struct rumprof_options options = {
        .size = sizeof options,
        .window_seconds = 1,
        .continuous_sample_rate = 100,
        .operation_sample_rate = 100,
        .record_cpu_time = RUMPROF_SWITCH_ON,
    };
    struct rumprof_service_options uploads = {
        .size = sizeof uploads, .endpoint = endpoint, .client_token = "demo"};
    require("start a session", rumprof_set_session(application_id, session_id, 100));
    require("enable the profiler", rumprof_enable(RUMPROF_CONSENT_GRANTED, &options));
    require("watch the thread", rumprof_watch_thread(HANG_MS));
    require("start the service", rumprof_service_start(&uploads, &service));
}

void monitor_show_view(const char *name)
{
    char id[RP_UUID_SIZE];
    rp_uuid_generate(id);
    require("set the view", rumprof_set_view(id, name));
}

void monitor_begin_operation(const char *name)
{
    rp_uuid_generate(operation_id);
    require("begin an operation", rumprof_operation_begin(operation_id, name));
}

void monitor_end_operation(void)
{
    require("end an operation", rumprof_operation_end(operation_id));
}

void monitor_run(void (*step)(void))
{
    require("take up work", rumprof_thread_busy());
    step();
    require("finish the work", rumprof_thread_idle());
}

void monitor_stop(void)
{
    require("disable the profiler", rumprof_disable());
    require("upload", rumprof_service_stop(service, UPLOAD_TIMEOUT_MS));
}
