/*
 * An app with the service in its process. Its arguments are steps, which it takes in order; the
 * steps that call the service print their result.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sdk/include/rumprof_service.h"

static struct rumprof_service_options options = {.size = sizeof options};
static struct rumprof_service *service;

static void print_log(void *context, enum rumprof_log_level level, const char *message)
{
    (void)context;
    fprintf(stderr, "%d %s\n", (int)level, message);
}

/* Takes a profile at its second offer, and saves it. */
static enum rumprof_upload_result take_later(void *context, const struct rumprof_upload *upload)
{
    int *offers = context;
    fprintf(stderr, "offer [\"%s\", %s, %s]\n", upload->idempotency_key, upload->event,
            upload->rum_events ? upload->rum_events : "null");
    FILE *file = ++*offers % 2 == 0 ? fopen(upload->pprof_name, "w") : NULL;
    if (!file)
        return RUMPROF_UPLOAD_LATER;
    fwrite(upload->pprof, 1, upload->pprof_size, file);
    fclose(file);
    return RUMPROF_UPLOAD_TAKEN;
}

static enum rumprof_upload_result never_return(void *context, const struct rumprof_upload *upload)
{
    (void)context;
    puts(upload->pprof_name);
    fflush(stdout);
    pause();
    return RUMPROF_UPLOAD_TAKEN;
}

static void set_option(const char *step)
{
    static int offers;
    options.upload_context = &offers;
    if (strcmp(step, "+take_later") == 0)
        options.upload = take_later;
    else if (strcmp(step, "+never_return") == 0)
        options.upload = never_return;
    else if (strcmp(step, "+endpoint") == 0)
        options.endpoint = getenv("RUMPROF_ENDPOINT");
    else if (strcmp(step, "+pyroscope") == 0)
        options.protocol = "pyroscope";
    else if (strcmp(step, "+negative_timeout") == 0)
        options.upload_timeout_seconds = -1;
    else if (strcmp(step, "+short_timeout") == 0)
        options.upload_timeout_seconds = 0.05;
    else if (strcmp(step, "+tiny_spool") == 0)
        options.spool_size = 1;
    else if (strcmp(step, "+two_hours") == 0)
        options.spool_age_seconds = 7200;
    else if (strcmp(step, "+token_file") == 0)
        options.client_token_file = "token";
    else
        exit(2);
}

static int take_step(const char *step)
{
    if (step[0] == '+')
        set_option(step);
    else if (strcmp(step, "enable") == 0)
        return rumprof_enable(RUMPROF_CONSENT_GRANTED, NULL);
    else if (strcmp(step, "view") == 0)
        return rumprof_set_view("V", "Home") || rumprof_report_hang("H", 5, 6);
    else if (strcmp(step, "live") == 0)
        return usleep(200 * 1000);
    else if (strcmp(step, "wait") == 0)
        getchar();
    else if (strcmp(step, "start") == 0)
        printf("%d\n", rumprof_service_start(&options, &service));
    else if (strcmp(step, "flush") == 0)
        printf("%d\n", rumprof_service_flush(service, 600 * 1000));
    else if (strcmp(step, "stop") == 0)
        printf("%d\n", rumprof_service_stop(service, 600 * 1000));
    else
        return 2;
    return fflush(stdout);
}

int main(int count, char **arguments)
{
    options.log = print_log;
    options.retry_delay_seconds = 0.01;
    for (int i = 1; i < count; i++)
        if (take_step(arguments[i]) != 0)
            return 1;
    return 0;
}
