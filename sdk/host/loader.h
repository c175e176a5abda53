/*
 * These functions find what other modules of the process may define, and each OS implements them.
 * profiler.c calls them from the libraries' constructors.
 */
#ifndef RP_SDK_HOST_LOADER_H
#define RP_SDK_HOST_LOADER_H

#include <stdbool.h>

#include "rumprof.h"

/* What the app's rumprof_launch_options returns, or NULL when it has none. */
const struct rumprof_options *rp_loader_launch_options(void);

/* Whether the preload library is there. Its constructor runs after ours, and must decide first. */
bool rp_loader_has_wrappers(void);

#endif
