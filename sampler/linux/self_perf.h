/* This is what the perf source needs inside a host. self_target.c calls it, as it attaches. */
#ifndef RP_SAMPLER_LINUX_SELF_PERF_H
#define RP_SAMPLER_LINUX_SELF_PERF_H

#include "sampler/linux/perf_source.h"

/* For a sampler's thread that has no event yet. It may use descriptors up to `max_file`. */
void rp_self_perf_prepare(struct rp_observer *observer, int max_file);

#endif
