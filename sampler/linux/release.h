/*
 * Quirks are differences between releases of Linux that cannot be found out by trying. The observer
 * asks for them as it attaches, on the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_RELEASE_H
#define RP_SAMPLER_LINUX_RELEASE_H

#include <stdbool.h>

struct rp_quirks {
    bool timers_interrupt_calls;
    /*
     * A thread that has blocked may stay on its CPU's queue for a while. Reading its `syscall` file
     * then stalls the reader, or, if its cgroup is throttled, can leave both stuck for good.
     */
    bool queued_sleepers_are_unsafe;
};

/* For a text such as "6.12.48+deb13-amd64". */
struct rp_quirks rp_quirks_of_release(const char *release);

struct rp_quirks rp_quirks_of_this_kernel(void);

#endif
