/*
 * Translates the event that an outbox entry stores into the form that a protocol sends. The
 * uploader's thread calls it for each attempt, and the tools call it too. It keeps no state.
 */
#ifndef RP_TRANSPORT_WIRE_EVENT_H
#define RP_TRANSPORT_WIRE_EVENT_H

#include <jansson.h>

#include "transport/protocol.h"

#define RP_RUM_EVENTS_FILE "rum-mobile-events.json"
/* The member of event.json that only the rum protocol has. */
#define RP_RUM_RUNTIME_KEY "runtime"

/* The event as an entry stores it, which is the same for every protocol. */
struct rp_entry_event {
    json_int_t start_ns, end_ns;
    json_t *root, *tags;
    const char *application_id, *session_id; /* each may be NULL */
    const char *host_name;                   /* not stored: the destination's, and may be empty */
};

struct rp_wire_event {
    char *text; /* event.json, or what the protocol has in its place, such as a series' name */
    int64_t start_epoch_ns, end_epoch_ns;
    const char *pprof_file; /* in a multipart body */
    char *rum_events;       /* that attachment, or NULL for none */
};

/* -EBADMSG when `event` is not what an entry must hold. */
int rp_event_translate(struct rp_bytes event, enum rp_protocol protocol, struct rp_wire_event *wire,
                       struct rp_error *error);
/* The same for an upload, to which the destination may add. */
int rp_event_translate_for(struct rp_bytes event, const struct rp_destination *destination,
                           struct rp_wire_event *wire, struct rp_error *error);
void rp_wire_event_free(struct rp_wire_event *wire);

#endif
