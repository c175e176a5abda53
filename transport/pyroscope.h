/*
 * Brings an entry's profile and tags into the form and within the limits that Pyroscope takes. The
 * pyroscope protocol calls it, on the uploader's thread or in `rumprof send`. The local intake
 * enforces the same limits.
 */
#ifndef RP_TRANSPORT_PYROSCOPE_H
#define RP_TRANSPORT_PYROSCOPE_H

#include <jansson.h>

#include "transport/protocol.h"

#define RP_PYROSCOPE_MAX_SAMPLES 16000
/* Once inflated. It takes 4 MiB, but its rate limit lets no more than 2 MB through at once. */
#define RP_PYROSCOPE_MAX_SIZE 2000000

/*
 * Fills zeroed `parts` with gzip profiles that add up to `pprof`, the same ones every time. Free
 * them whatever the result. -EBADMSG: it can never be sent.
 */
int rp_pyroscope_convert(struct rp_bytes pprof, rp_buffers *parts, struct rp_error *error);

/* Appends SERVICE{KEY=VALUE,...} for an array of "key:value" strings. */
void rp_pyroscope_write_name(const json_t *tags, struct rp_buffer *name);

#endif
