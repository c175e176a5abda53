/* Starts the profiler in a program that knows nothing of it. */
#include <errno.h>

#include "sdk/preload/wrappers.h"

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    rp_wrappers_prepare();
    rp_wrappers_start(rumprof_preload_interface());
    errno = saved_errno;
}

/* The sampler's thread finds these out by itself. */
void rp_before_new_thread(void)
{
}

void rp_after_mask_change(void)
{
}

void rp_after_action_change(int signal)
{
    (void)signal;
}
