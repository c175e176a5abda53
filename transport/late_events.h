/*
 * Finds the RUM events that a process reported after it had sealed a profile's window, and lists
 * them in that profile's event. docs/reference/formats.md describes their files. The uploader's
 * thread and `rumprof send` call it just before a request, since they can come until then.
 */
#ifndef RP_TRANSPORT_LATE_EVENTS_H
#define RP_TRANSPORT_LATE_EVENTS_H

#include <jansson.h>

#include "spool/format/entry.h"

/*
 * For the entry at `path`: appends its event with the late ones, and a comment for each of those,
 * ended by a NUL. Appends nothing if there are none. Unless `index` is NULL, the call keeps in it
 * what spares the next ones from reading each file again. It starts as NULL; json_decref frees it.
 */
int rp_late_events_list(const char *path, struct rp_bytes event, json_t **index,
                        struct rp_buffer *new_event, struct rp_buffer *comments,
                        struct rp_error *error);

/* Removes the files whose profiles have all left. */
void rp_late_events_tidy(const char *spool);

#endif
