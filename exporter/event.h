/*
 * This writes the JSON event that goes with a profile, in the form that exporter.h gives. The
 * exporter and the fixtures call it once the profile is complete, on the same thread.
 */
#ifndef RP_EXPORTER_EVENT_H
#define RP_EXPORTER_EVENT_H

#include <jansson.h>

#include "proto/profile.h"
#include "spool/format/window.h"

/* It ends in the members of `rum`. Sets out->failed on failure. */
void rp_append_event(struct rp_buffer *out, const struct rp_window *windows, size_t count,
                     const struct rp_profile *profile, json_t *rum);

#endif
