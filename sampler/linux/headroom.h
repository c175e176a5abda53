/*
 * What the sampler maps inside a host is taken from that host's limits, so it asks here before it
 * maps what it could do without. Any thread may call this.
 */
#ifndef RP_SAMPLER_LINUX_HEADROOM_H
#define RP_SAMPLER_LINUX_HEADROOM_H

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

/* The addresses that the sampler leaves to the host in any case. */
#define RP_HOSTS_RESERVE (1280 * RP_KIB)

/*
 * Whether `size` is at most half of what `ulimit -v` leaves, and of what `ulimit -l` leaves a host
 * that has called mlockall or is still small enough to call it.
 */
bool rp_headroom_allows(size_t size);

/* What `ulimit -v` leaves. SIZE_MAX without a limit, and the whole limit without /proc. */
size_t rp_headroom_of_addresses(void);

#endif
