/* An entry's event, in the words of each protocol. */
#ifndef RP_TRANSPORT_EVENT_H
#define RP_TRANSPORT_EVENT_H

#include "spool/format/entry.h"
#include "transport/destination.h"

#define RP_RUM_EVENTS_FILE "rum-mobile-events.json"

struct rp_wire_event {
    char *text; /* event.json, or for Pyroscope the series' name; free it */
    int64_t start_epoch_ns, end_epoch_ns;
    const char *pprof_file;
    char *rum_events; /* that attachment, or NULL for none; free it */
};

#define RP_TIME_TEXT_SIZE 48

/* In UTC, with as many digits as the protocol has. */
void rp_event_format_time(char text[RP_TIME_TEXT_SIZE], int64_t epoch_ns,
                          enum rp_protocol protocol);

/* -EBADMSG when `event` is not what an entry must hold. */
int rp_event_translate(struct rp_bytes event, enum rp_protocol protocol, struct rp_wire_event *wire,
                       struct rp_error *error);

#endif
