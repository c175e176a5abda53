/*
 * A remote is a target outside the observer's process: one process, from its start or an exec to
 * its end or the next exec. tools/observer makes one for each, and gives it to a sampler's loop
 * through the config. All of this runs on the one thread of the observer's process.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_REMOTE_H
#define RP_SAMPLER_LINUX_REMOTE_REMOTE_H

#include "sampler/linux/remote/identity.h"
#include "sampler/linux/stub_page.h"
#include "sampler/linux/target.h"

enum rp_sampler_choice {
    RP_SAMPLER_AUTO, /* the stub's timer, and perf for the threads that it fails */
    RP_SAMPLER_PERF,
    RP_SAMPLER_TIMER,
};

/* Where its time counts from. A zeroed one stands for whenever sampling begins. */
struct rp_remote_start {
    int64_t time_ns, process_cpu_ns, main_thread_cpu_ns;
};

struct rp_remote;

#endif
