/* Linked into a host, this makes it an app that enables the SDK as it starts. */
#include <rumprof.h>
#include <stdlib.h>

__attribute__((constructor)) static void enable(void)
{
    struct rumprof_options options = {.size = sizeof options,
                                      .continuous_sample_rate = 100,
                                      .record_cpu_time = RUMPROF_SWITCH_ON};
    if (rumprof_enable(RUMPROF_CONSENT_GRANTED, &options) != 0)
        abort();
}
