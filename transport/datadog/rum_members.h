/*
 * Writes what ties a profile to RUM, in the form that Datadog's intakes read. The datadog and rum
 * protocols call it, on whichever thread translates an entry's event. `source` is that event.
 */
#ifndef RP_TRANSPORT_DATADOG_RUM_MEMBERS_H
#define RP_TRANSPORT_DATADOG_RUM_MEMBERS_H

#include <jansson.h>
#include <stdbool.h>

/* Whether it has an application, a session, a view or a RUM event. */
bool rp_rum_is_present(const json_t *source);

/* These two add to the outgoing `event`. False when memory ran out. */
bool rp_rum_add_keys(json_t *event, const json_t *source, bool is_launch);
bool rp_rum_add_internal(json_t *event, const json_t *source);

/* The text of rum-mobile-events.json, to be freed. NULL when memory ran out. */
char *rp_rum_write_events(const json_t *source);

#endif
