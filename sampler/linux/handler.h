#ifndef RP_SAMPLER_LINUX_HANDLER_H
#define RP_SAMPLER_LINUX_HANDLER_H

#include <stdbool.h>

/* Takes RP_SIGNAL, and may be repeated. False when the host's handler has to keep it. */
bool rp_handler_install(bool is_wrapped);

#endif
