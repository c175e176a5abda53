/*
 * Gives an entry the form in which it leaves the machine: with the RUM events that came late, and
 * without users' homes. Its key and its samples stay as they are. The uploader's thread and
 * `rumprof send` call it before they build any request, whatever the protocol.
 */
#ifndef RP_TRANSPORT_OUTGOING_H
#define RP_TRANSPORT_OUTGOING_H

#include <jansson.h>

#include "spool/format/entry.h"
#include "transport/protocol.h"

struct rp_outgoing {
    json_t **late_index; /* the caller's to set, for rp_late_events_list; may be NULL */
    struct rp_bytes stored_pprof;
    struct rp_buffer event, pprof, homes;
};

/*
 * Points `entry` into `outgoing`, zeroed otherwise; free that whatever the result. `path` is the
 * entry's file, and `homes` is from rp_homes_find.
 */
int rp_outgoing_prepare(struct rp_outgoing *outgoing, struct rp_entry *entry, const char *path,
                        const struct rp_buffer *homes, struct rp_error *error);

/*
 * The prepared profile in the protocol's parts. Where they end depends on the stored profile alone,
 * so that an upload can be resumed by a process that hides other homes.
 */
int rp_outgoing_split(struct rp_outgoing *outgoing, const struct rp_protocol_ops *protocol,
                      size_t old_count, rp_buffers *parts, struct rp_error *error);

void rp_outgoing_free(struct rp_outgoing *outgoing);

/*
 * On the export thread, for an entry that is about to be stored: if its profile shows no home,
 * points its homes_digest to `digest`. Sending it then inflates nothing. Returns 0 or -ENOMEM.
 */
int rp_outgoing_check(struct rp_entry *entry, const struct rp_buffer *homes,
                      uint8_t digest[RP_DIGEST_SIZE], struct rp_error *error);

#endif
