/*
 * Compresses and inflates gzip streams in memory, with zlib. The pprof reader and writer call it,
 * and so do the tools. Any thread may call it, and a stream belongs to one thread at a time.
 */
#ifndef RP_BASE_ENCODING_GZIP_H
#define RP_BASE_ENCODING_GZIP_H

#include "base/buffer.h"

struct rp_gzip;

/* Starts a stream that is appended to `out`, and holds no time stamp. NULL without memory. */
struct rp_gzip *rp_gzip_begin(struct rp_buffer *out);
void rp_gzip_write(struct rp_gzip *gzip, const void *bytes, size_t size);
/* Ends the stream and frees it. Returns 0, or -ENOMEM if any step failed. */
int rp_gzip_end(struct rp_gzip *gzip);

bool rp_gzip_detect(const void *bytes, size_t size);

/* Appends the contents. Returns 0, -EBADMSG, -ENOMEM, or -EFBIG past max_size. */
int rp_gzip_inflate(const void *bytes, size_t size, size_t max_size, struct rp_buffer *out);

#endif
