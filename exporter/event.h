/*
 * This writes the JSON event that goes with a profile, in the form that exporter.h gives, and
 * repeats its RUM views and events in the profile's comments. The exporter and the fixtures call
 * it, on the thread that builds the profile.
 */
#ifndef RP_EXPORTER_EVENT_H
#define RP_EXPORTER_EVENT_H

#include <jansson.h>

#include "exporter/accounting.h"
#include "proto/profile.h"

#define RP_MAX_LISTED_VIEWS 10000

/* A time on the device's clock, as the server's clock has it. Never negative. */
int64_t rp_server_epoch_ns(const struct rp_window *window, uint64_t epoch_ns);

/*
 * Adds the window's views and RUM events to the comments, and to "views" and "rum_events" in
 * `event`, as exporter.h gives those. Sets profile->failed when memory runs out.
 */
void rp_describe_rum(struct rp_profile *profile, json_t *event, const struct rp_window *window,
                     const rp_slices *slices);

/*
 * Sets "remote_symbols" in `event` if a frame lacks its name, and a backend could find that by its
 * file's build id. Takes any tool's profile. False when memory ran out.
 */
bool rp_describe_symbols(const struct rp_profile *profile, json_t *event);

/* Appends the event, which ends in the members of `rum`. Sets out->failed on failure. */
void rp_append_event(struct rp_buffer *out, const struct rp_window *windows, size_t count,
                     const struct rp_profile *profile, json_t *rum);

#endif
