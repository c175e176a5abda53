/*
 * The poll brings what has changed on disk into the context: the flags, and in a forked child the
 * consent. profiler.c hands it to the sampler, whose thread calls it.
 */
#ifndef RP_SDK_HOST_FLAG_POLL_H
#define RP_SDK_HOST_FLAG_POLL_H

#include <stdint.h>

/* On the sampler's thread. Returns when it is next due, about a second on. */
int64_t rp_flag_poll(int64_t now_ns);

#endif
