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

/* Only the stub uses the spare signal. */
void rp_before_blocking(const sigset_t *set)
{
    (void)set;
}

int64_t rp_before_masked_wait(void)
{
    return 0;
}

void rp_after_masked_wait(int64_t timer)
{
    (void)timer;
}

bool rp_has_spare_timer(void)
{
    return false;
}

bool rp_lend_spare_signal(int signal)
{
    (void)signal;
    return false;
}

void rp_reclaim_spare_signal(void)
{
}
