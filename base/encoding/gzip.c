#include "base/encoding/gzip.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK (64 * RP_KIB)
#define GZIP_WINDOW (MAX_WBITS + 16)
#define LEVEL 2
#define MEMORY_LEVEL 8

struct rp_gzip {
    z_stream stream;
    struct rp_buffer *out;
};

struct rp_gzip *rp_gzip_begin(struct rp_buffer *out)
{
    struct rp_gzip *gzip = calloc(1, sizeof *gzip);
    if (!gzip || deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) != Z_OK) {
        free(gzip);
        return NULL;
    }
    gzip->out = out;
    return gzip;
}

/* Runs deflate or inflate once, into the end of `out`. */
static int step(z_stream *stream, int (*code)(z_stream *, int), int flush, struct rp_buffer *out)
{
    stream->next_out = (Bytef *)rp_buffer_reserve(out, CHUNK);
    stream->avail_out = CHUNK;
    if (!stream->next_out)
        return Z_MEM_ERROR;
    int status = code(stream, flush);
    rp_buffer_commit(out, CHUNK - stream->avail_out);
    return status;
}

void rp_gzip_write(struct rp_gzip *gzip, const void *bytes, size_t size)
{
    gzip->out->failed |= size > UINT_MAX;
    gzip->stream.next_in = bytes;
    gzip->stream.avail_in = (uInt)size;
    while (gzip->stream.avail_in > 0 && step(&gzip->stream, deflate, Z_NO_FLUSH, gzip->out) == Z_OK)
        continue;
}

int rp_gzip_end(struct rp_gzip *gzip)
{
    int status = Z_OK;
    while (status == Z_OK)
        status = step(&gzip->stream, deflate, Z_FINISH, gzip->out);
    deflateEnd(&gzip->stream);
    free(gzip);
    return status == Z_STREAM_END ? 0 : -ENOMEM;
}

bool rp_gzip_detect(const void *bytes, size_t size)
{
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

int rp_gzip_inflate(const void *bytes, size_t size, size_t max_size, struct rp_buffer *out)
{
    if (size > UINT_MAX)
        return -EFBIG;
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    size_t before = out->size;
    int status = inflateInit2(&stream, GZIP_WINDOW);
    while (status == Z_OK && out->size - before <= max_size) {
        status = step(&stream, inflate, Z_NO_FLUSH, out);
        if (status == Z_STREAM_END && stream.avail_in > 0) /* another member follows */
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    if (out->size - before > max_size)
        return -EFBIG;
    return status == Z_STREAM_END ? 0 : status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}
