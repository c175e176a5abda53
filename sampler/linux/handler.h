/*
 * The signal handler copies a running thread's registers and stack into the queue, on that thread.
 * The observer installs it, from a host's thread or the sampler's.
 */
#ifndef RP_SAMPLER_LINUX_HANDLER_H
#define RP_SAMPLER_LINUX_HANDLER_H

#include <stdbool.h>

/* Takes RP_SIGNAL, and may be repeated. False when the host's handler has to keep it. */
bool rp_handler_install(bool is_wrapped);

#endif
