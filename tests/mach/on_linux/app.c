/* Launches, and prints each upload's event. Its libraries have Darwin's loader and service parts.
 */
#include <rumprof.h>
#include <rumprof_service.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APPLICATION_ID "11111111-1111-4111-8111-111111111111"

static enum rumprof_upload_result print_event(void *unused, const struct rumprof_upload *upload)
{
    (void)unused;
    puts(upload->event);
    return RUMPROF_UPLOAD_TAKEN;
}

int main(int count, char **arguments)
{
    (void)arguments;
    /* As when the system ends a prewarmed app that nobody has opened. */
    if (count > 1)
        return 0;
    unsetenv("ActivePrewarm");
    struct rumprof_options options = {.size = sizeof options,
                                      .application_id = APPLICATION_ID,
                                      .continuous_sample_rate = 100,
                                      .app_launch_sample_rate = 100};
    struct rumprof_service_options uploads = {.size = sizeof uploads, .upload = print_event};
    struct rumprof_service *service;
    return rumprof_enable(RUMPROF_CONSENT_GRANTED, &options) ||
           rumprof_set_session(APPLICATION_ID, "22222222-2222-4222-8222-222222222222", 100) ||
           rumprof_service_start(&uploads, &service) || usleep(50000) ||
           rumprof_launch_finished("first-frame") || rumprof_disable() ||
           rumprof_service_stop(service, 30000);
}
