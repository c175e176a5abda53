/* sdk_corners CASE: rare orders of the SDK's calls. Text that must never be stored says SECRET. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "rumprof.h"

#define APPLICATION "11111111-1111-4111-8111-111111111111"
#define PATIENCE_MS 20000

static struct rumprof_options options = {sizeof options, .continuous_sample_rate = 100,
                                         .app_launch_sample_rate = 100};
static pthread_mutex_t hosts_lock = PTHREAD_MUTEX_INITIALIZER;

static struct rumprof_status status(void)
{
    struct rumprof_status now = {.size = sizeof now};
    rumprof_get_status(&now);
    return now;
}

static void report_hang(const char *id)
{
    rumprof_report_hang(id, (time(NULL) - 3600) * 1000000000LL, 5);
}

static void grant_and_flush(void)
{
    rumprof_set_consent(RUMPROF_CONSENT_GRANTED);
    report_hang("KEPT");
    rumprof_flush(PATIENCE_MS);
}

static void events_under_denial(void)
{
    rumprof_enable(RUMPROF_CONSENT_DENIED, &options);
    report_hang("SECRET");
    rumprof_operation_begin("SECRET", "SECRET");
    grant_and_flush();
    rumprof_operation_end("SECRET");
}

static void child_of_a_denial(void)
{
    int ends[2];
    char byte = 0;
    rumprof_enable(RUMPROF_CONSENT_DENIED, &options);
    if (pipe(ends) != 0 || fork() == 0)
        exit(read(ends[0], &byte, 1) != 1);
    grant_and_flush();
    if (write(ends[1], &byte, 1) == 1)
        wait(NULL);
}

static void denial_reaches_a_child(void)
{
    rumprof_enable(RUMPROF_CONSENT_GRANTED, &options);
    if (fork() == 0) {
        rumprof_set_view("SECRET", NULL);
        while (status().consent != RUMPROF_CONSENT_DENIED)
            if (usleep(100000) == 0)
                rumprof_flush(PATIENCE_MS);
        exit(0);
    }
    rumprof_set_consent(RUMPROF_CONSENT_DENIED);
    wait(NULL);
    grant_and_flush();
}

static void view_of_an_ended_session(void)
{
    rumprof_set_session(APPLICATION, "aaaaaaaa-1111-4111-8111-111111111111", 0);
    rumprof_enable(RUMPROF_CONSENT_GRANTED, &options);
    rumprof_set_view("SECRET", NULL);
    rumprof_set_session(APPLICATION, "bbbbbbbb-1111-4111-8111-111111111111", 100);
    grant_and_flush();
}

static void too_many_events(void)
{
    rumprof_enable(RUMPROF_CONSENT_GRANTED, &options);
    rumprof_set_conditions(RUMPROF_BLOCKER_BACKGROUND);
    for (int i = 0; i < 1500; i++) {
        char id[16];
        snprintf(id, sizeof id, "KEPT-%d", i);
        report_hang(id);
        if (i % 500 == 0)
            rumprof_flush(PATIENCE_MS);
    }
    rumprof_set_conditions(0);
    rumprof_flush(PATIENCE_MS);
    printf("%d\n", (int)status().events_lost);
}

static void take_hosts_lock(void)
{
    pthread_mutex_lock(&hosts_lock);
}

static void release_hosts_lock(void)
{
    pthread_mutex_unlock(&hosts_lock);
}

/* Ahead of the library's constructor, so that the host's handler runs last before a fork. */
static void register_early(void)
{
    pthread_atfork(take_hosts_lock, release_hosts_lock, release_hosts_lock);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void *call_under_hosts_lock(void *unused)
{
    take_hosts_lock();
    usleep(300000);
    rumprof_set_view("view", NULL);
    release_hosts_lock();
    return unused;
}

static void fork_beside_a_call(void)
{
    pthread_t thread;
    rumprof_enable(RUMPROF_CONSENT_GRANTED, &options);
    pthread_create(&thread, NULL, call_under_hosts_lock, NULL);
    usleep(100000);
    if (fork() == 0)
        _exit(0);
    pthread_join(thread, NULL);
    grant_and_flush();
}

static void opt_in(void)
{
    rumprof_enable(RUMPROF_CONSENT_GRANTED, &options);
}

static void refusal_with_a_bad_option(void)
{
    enum rumprof_state before = status().state;
    options.sampling_hz = -1;
    int result = rumprof_enable(RUMPROF_CONSENT_DENIED, &options);
    printf("%d %d %d\n", before == RUMPROF_STATE_LAUNCH, result < 0,
           status().consent == RUMPROF_CONSENT_DENIED);
}

static void spool_spelt_otherwise(void)
{
    char spool[4096];
    snprintf(spool, sizeof spool, "%s/./", getenv("RUMPROF_SPOOL"));
    options.spool = spool;
    rumprof_set_view("KEPT", NULL);
    rumprof_set_view(NULL, NULL);
    rumprof_enable(RUMPROF_CONSENT_PENDING, &options);
    rumprof_set_consent(RUMPROF_CONSENT_GRANTED);
    printf("%d\n", status().state == RUMPROF_STATE_LAUNCH);
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                 \
    if (argc == 2 && strcmp(argv[1], #name) == 0)                                                  \
    return name(), 0
    CASE(events_under_denial);
    CASE(child_of_a_denial);
    CASE(denial_reaches_a_child);
    CASE(view_of_an_ended_session);
    CASE(too_many_events);
    CASE(fork_beside_a_call);
    CASE(opt_in);
    CASE(refusal_with_a_bad_option);
    CASE(spool_spelt_otherwise);
    return 2;
}
