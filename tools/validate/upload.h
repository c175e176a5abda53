/*
 * The files of one upload, as callers hand them to the validator, and how to look up a member of
 * its event. The intake also reads events this way, on its connections' threads.
 */
#ifndef RP_TOOLS_VALIDATE_UPLOAD_H
#define RP_TOOLS_VALIDATE_UPLOAD_H

#include <jansson.h>
#include <stddef.h>

/* All are borrowed. */
struct rp_validation_input {
    const void *pprof; /* plain or gzip */
    size_t pprof_size;
    const char *event; /* event.json, or NULL */
    size_t event_size;
    const char *rum_events; /* rum-mobile-events.json, or NULL */
    size_t rum_events_size;
};

/* Datadog's iOS SDK writes "session.id", and its published schema has "session": {"id"}. */
json_t *rp_event_member(const json_t *event, const char *group, const char *name);

#endif
