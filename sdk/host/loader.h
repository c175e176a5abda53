/*
 * These functions find what other modules of the process may define, and each OS implements them.
 * They are called from the libraries' constructors, and on the app's threads.
 */
#ifndef RP_SDK_HOST_LOADER_H
#define RP_SDK_HOST_LOADER_H

#include <stdbool.h>

#include "rumprof.h"

/* What the app's rumprof_launch_options returns, or NULL when it has none. */
const struct rumprof_options *rp_loader_launch_options(void);

/* For a constructor: whether the system began this process long before any user may open it. */
bool rp_loader_is_prewarming(void);

/* Whether the preload library or the stub is there. Its constructor must decide first. */
bool rp_loader_has_wrappers(void);

/*
 * Makes the stub of `rumprof run` step aside, if there is one, since this library's consent rules.
 */
void rp_loader_dismiss_stub(bool is_consent_denied);

#endif
