/*
 * Builds the event.json that the datadog and rum protocols share: tags, times, attachments and ties
 * to RUM. Their write_event operations call it, on whichever thread translates an entry's event.
 */
#ifndef RP_TRANSPORT_DATADOG_EVENT_JSON_H
#define RP_TRANSPORT_DATADOG_EVENT_JSON_H

#include "transport/wire_event.h"

/* A tag that leads the list. The entry's own value wins; without either value it is left out. */
struct rp_leading_tag {
    const char *key, *fallback;
};

struct rp_event_json_style {
    const struct rp_leading_tag *leading_tags;
    size_t leading_count;
    bool tags_application; /* the RUM application's id is a tag too */
    bool tags_host;        /* so is the machine's name, unless the profile is an app's */
    int fraction_digits;   /* of the start and the end */
};

/*
 * Makes the object, with the members of `more`, which it takes over. The attachments are those that
 * `wire` has so far. NULL without memory.
 */
json_t *rp_event_json_create(const struct rp_entry_event *event, const struct rp_wire_event *wire,
                             const struct rp_event_json_style *style, json_t *more);

/* Whether `source`, an entry's event, has an application, a session, a view or a RUM event. */
bool rp_rum_is_present(const json_t *source);

/* Adds the views and the session to the outgoing `event`. False when memory ran out. */
bool rp_rum_add_internal(json_t *event, const json_t *source);

/* The text of rum-mobile-events.json, to be freed. NULL when memory ran out. */
char *rp_rum_write_events(const json_t *source);

#endif
