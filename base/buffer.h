/* A buffer is a growable run of bytes on the heap, for any thread but the sampler's. */
#ifndef RP_BASE_BUFFER_H
#define RP_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "base/macros.h"

struct rp_buffer {
    char *data; /* followed by a NUL that size does not count; NULL until the first append */
    size_t size, capacity;
    bool failed; /* memory ran out: later appends do nothing, so check once, at the end */
};

/* Returns where `extra` more bytes can be written, or NULL. Follow with rp_buffer_commit. */
char *rp_buffer_reserve(struct rp_buffer *buffer, size_t extra);
void rp_buffer_commit(struct rp_buffer *buffer, size_t written);

void rp_buffer_append(struct rp_buffer *buffer, const void *bytes, size_t size);
void rp_buffer_printf(struct rp_buffer *buffer, const char *format, ...) RP_PRINTF(2, 3);
void rp_buffer_free(struct rp_buffer *buffer);

typedef RP_ARRAY(struct rp_buffer) rp_buffers;
void rp_buffers_free(rp_buffers *buffers);

#endif
