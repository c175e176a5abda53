#include "sdk/host/preload_interface.h"

#include "sampler/linux/host_signal.h"
#include "sampler/linux/own_thread.h"
#include "sampler/linux/stack_bounds.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/os.h"
#include "sampler/sampler.h"
#include "sdk/host/profiler.h"

const struct rp_preload_interface *rumprof_preload_interface(void)
{
    static const struct rp_preload_interface interface = {
        .revision = RP_PRELOAD_REVISION,
        .start = rp_profiler_start_from_outside,
        .stop = rp_sampler_stop,
        .is_running = rp_sampler_is_running,
        .own_start_routine = rp_own_thread_main,
        .thread_began = rp_thread_hooks_begin,
        .guard = rp_stack_bounds_guard,
        .signal = RP_SIGNAL,
        .stand_in_signal = RP_STAND_IN_SIGNAL,
        .is_small_stack = rp_host_signal_is_small_stack,
        .exchange_action = rp_host_signal_exchange,
        .secure_files = rp_sampler_secure_files,
        .shares_privileges = rp_os_shares_privileges,
        .pause = rp_sampler_pause,
        .resume = rp_sampler_resume,
    };
    return &interface;
}
