/*
 * profiler.c starts and stops the profiler. The preload library and the SDK's other entry points
 * call these two of its functions, on the host's threads.
 */
#ifndef RP_SDK_HOST_PROFILER_H
#define RP_SDK_HOST_PROFILER_H

#include <stdbool.h>

/*
 * For the preload library's constructor: starts as the environment says, or else as a launch.
 * Returns whether the wrappers have work to do, now or perhaps later.
 */
bool rp_profiler_start_from_outside(bool is_wrapped);

/*
 * Gives the app's log what the sampler's thread has since found wrong in a plist. That thread must
 * run none of the app's code, so the app's own calls do this. It never waits.
 */
void rp_profiler_log_problems(void);

#endif
