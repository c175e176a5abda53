/*
 * A process may hold several copies of this library, static and shared, and only one may profile.
 * profiler.c asks here before a start, on the host's thread. Each OS has its own implementation.
 */
#ifndef RP_SDK_HOST_SINGLE_INSTANCE_H
#define RP_SDK_HOST_SINGLE_INSTANCE_H

#include <stdbool.h>

/* True when this copy is the one, which it then stays for good, as its signal handler does. */
bool rp_single_instance_claim(void);

/* Whether another copy is. */
bool rp_single_instance_is_taken(void);

#endif
