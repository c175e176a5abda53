/* The event that goes with a profile, as exporter.h describes it. */
#ifndef RP_EXPORTER_EVENT_H
#define RP_EXPORTER_EVENT_H

#include <jansson.h>

#include "proto/profile.h"
#include "spool/format/window.h"

/* It ends in the members of `rum`. Sets out->failed on failure. */
void rp_append_event(struct rp_buffer *out, const struct rp_window *windows, size_t count,
                     const struct rp_profile *profile, json_t *rum);

#endif
