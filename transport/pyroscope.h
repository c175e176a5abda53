/*
 * Brings an entry's profile and tags into the form and within the limits that Pyroscope takes. The
 * pyroscope protocol calls it, on the uploader's thread or in `rumprof send`.
 */
#ifndef RP_TRANSPORT_PYROSCOPE_H
#define RP_TRANSPORT_PYROSCOPE_H

#include <jansson.h>

#include "transport/protocol.h"

/*
 * Fills zeroed `parts` with gzip profiles that add up to `pprof`, the same ones every time. Free
 * them whatever the result. The first `mixed_count` are cut as 0.1.0 cut them, with all sample
 * types in each. -EBADMSG: it can never be sent.
 */
int rp_pyroscope_convert(struct rp_bytes pprof, size_t mixed_count, rp_buffers *parts,
                         struct rp_error *error);

/* Appends SERVICE{KEY=VALUE,...} for an array of "key:value" strings. */
void rp_pyroscope_write_name(const json_t *tags, struct rp_buffer *name);

#endif
