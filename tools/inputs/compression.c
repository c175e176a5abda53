#include "tools/inputs/compression.h"

#include <errno.h>
#include <limits.h>
#include <lz4frame.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/encoding/gzip.h"
#include "proto/profile.h"

#define CHUNK_SIZE (128 * RP_KIB)
#define DEFLATE_LEVEL 5 /* as dd-sdk-ios has it */
#define ZLIB_OR_GZIP (32 + MAX_WBITS)

enum progress { UNFINISHED, FRAME_ENDED, DAMAGED, NO_MEMORY };

/* One step of a decoder. The sizes go in as what is there, and come out as what was used. */
struct step {
    const char *in;
    char *out;
    size_t in_size, out_size;
};

typedef enum progress decode_function(void *decoder, struct step *step);

static enum progress decode_zlib(void *decoder, struct step *step)
{
    z_stream *stream = decoder;
    stream->next_in = (const Bytef *)step->in;
    stream->avail_in = (uInt)RP_MIN(step->in_size, UINT_MAX);
    stream->next_out = (Bytef *)step->out;
    stream->avail_out = (uInt)step->out_size;
    int code = inflate(stream, Z_NO_FLUSH);
    step->in_size = (size_t)((const char *)stream->next_in - step->in);
    step->out_size -= stream->avail_out;
    if (code == Z_STREAM_END)
        return inflateReset(stream) == Z_OK ? FRAME_ENDED : DAMAGED;
    if (code == Z_MEM_ERROR)
        return NO_MEMORY;
    return code == Z_OK || code == Z_BUF_ERROR ? UNFINISHED : DAMAGED;
}

static enum progress decode_zstd(void *decoder, struct step *step)
{
    ZSTD_inBuffer in = {step->in, step->in_size, 0};
    ZSTD_outBuffer out = {step->out, step->out_size, 0};
    size_t code = ZSTD_decompressStream(decoder, &out, &in);
    step->in_size = in.pos;
    step->out_size = out.pos;
    if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation)
        return NO_MEMORY;
    return ZSTD_isError(code) ? DAMAGED : code == 0 ? FRAME_ENDED : UNFINISHED;
}

static enum progress decode_lz4(void *decoder, struct step *step)
{
    size_t code =
        LZ4F_decompress(decoder, step->out, &step->out_size, step->in, &step->in_size, NULL);
    /* By name, since the shared library need not export LZ4F_getErrorCode. */
    if (strcmp(LZ4F_getErrorName(code), "ERROR_allocation_failed") == 0)
        return NO_MEMORY;
    return LZ4F_isError(code) ? DAMAGED : code == 0 ? FRAME_ENDED : UNFINISHED;
}

/* Frames that follow one another are one stream. -ENODATA: it is cut short. */
static int decode_all(decode_function *decode, void *decoder, struct rp_bytes rest, size_t max_size,
                      struct rp_buffer *out)
{
    for (;;) {
        size_t room = RP_MIN(CHUNK_SIZE, max_size + 1 - out->size);
        struct step step = {rest.data, rp_buffer_reserve(out, room), rest.size, room};
        if (!step.out)
            return -ENOMEM;
        enum progress progress = decode(decoder, &step);
        if (progress == DAMAGED || progress == NO_MEMORY)
            return progress == DAMAGED ? -EBADMSG : -ENOMEM;
        rp_buffer_commit(out, step.out_size);
        rest = (struct rp_bytes){rest.data + step.in_size, rest.size - step.in_size};
        if (out->size > max_size)
            return -EFBIG;
        if (progress == FRAME_ENDED && rest.size == 0)
            return 0;
        if (step.in_size == 0 && step.out_size == 0 && progress == UNFINISHED)
            return -ENODATA;
    }
}

static int decode(enum rp_compression compression, struct rp_bytes bytes, size_t max_size,
                  struct rp_buffer *out)
{
    int result = -ENOMEM;
    if (compression == RP_COMPRESSION_ZSTD) {
        ZSTD_DCtx *decoder = ZSTD_createDCtx();
        if (decoder)
            result = decode_all(decode_zstd, decoder, bytes, max_size, out);
        ZSTD_freeDCtx(decoder);
    } else if (compression == RP_COMPRESSION_LZ4) {
        LZ4F_dctx *decoder = NULL;
        if (!LZ4F_isError(LZ4F_createDecompressionContext(&decoder, LZ4F_VERSION)))
            result = decode_all(decode_lz4, decoder, bytes, max_size, out);
        LZ4F_freeDecompressionContext(decoder);
    } else {
        z_stream decoder = {0};
        if (inflateInit2(&decoder, ZLIB_OR_GZIP) == Z_OK)
            result = decode_all(decode_zlib, &decoder, bytes, max_size, out);
        inflateEnd(&decoder);
    }
    return result;
}

enum rp_compression rp_compression_detect(struct rp_bytes bytes)
{
    if (rp_gzip_detect(bytes.data, bytes.size))
        return RP_COMPRESSION_GZIP;
    if (bytes.size < 4)
        return RP_COMPRESSION_NONE;
    /* pzstd starts with a skippable frame. */
    if (memcmp(bytes.data, "\x28\xb5\x2f\xfd", 4) == 0 ||
        memcmp(bytes.data, "\x50\x2a\x4d\x18", 4) == 0)
        return RP_COMPRESSION_ZSTD;
    return memcmp(bytes.data, "\x04\x22\x4d\x18", 4) == 0 ? RP_COMPRESSION_LZ4
                                                          : RP_COMPRESSION_NONE;
}

const char *rp_compression_name(enum rp_compression compression)
{
    static const char *const names[] = {"plain", "gzip", "deflate", "zstd", "lz4"};
    return names[compression];
}

int rp_decompress(enum rp_compression compression, struct rp_bytes bytes, size_t max_size,
                  const char *what, struct rp_buffer *out, struct rp_error *error)
{
    int result = bytes.size > 0 ? decode(compression, bytes, max_size, out) : -ENODATA;
    if (result == -EFBIG)
        return rp_fail(error, result, "%s inflates to more than the limit of %zu MiB", what,
                       max_size / RP_MIB);
    if (result == -ENOMEM)
        return rp_fail(error, result, "out of memory");
    if (result != 0)
        return rp_fail(error, -EBADMSG, "%s cannot be inflated: its %s stream is %s", what,
                       rp_compression_name(compression),
                       result == -ENODATA ? "cut short" : "damaged");
    return 0;
}

static void compress_gzip(struct rp_bytes bytes, struct rp_buffer *out)
{
    struct rp_gzip *gzip = rp_gzip_begin(out);
    if (gzip)
        rp_gzip_write(gzip, bytes.data, bytes.size);
    if (!gzip || rp_gzip_end(gzip) != 0)
        out->failed = true;
}

/* Returns the size, or 0. */
static size_t compress_into(enum rp_compression compression, struct rp_bytes bytes, char *end,
                            size_t room)
{
    if (compression == RP_COMPRESSION_ZSTD) {
        size_t size = ZSTD_compress(end, room, bytes.data, bytes.size, 1);
        return ZSTD_isError(size) ? 0 : size;
    }
    if (compression == RP_COMPRESSION_LZ4) {
        size_t size = LZ4F_compressFrame(end, room, bytes.data, bytes.size, NULL);
        return LZ4F_isError(size) ? 0 : size;
    }
    uLongf size = room;
    int code = compress2((Bytef *)end, &size, (const Bytef *)bytes.data, bytes.size, DEFLATE_LEVEL);
    return code == Z_OK ? size : 0;
}

void rp_compress(enum rp_compression compression, struct rp_bytes bytes, struct rp_buffer *out)
{
    if (compression == RP_COMPRESSION_NONE) {
        rp_buffer_append(out, bytes.data, bytes.size);
    } else if (compression == RP_COMPRESSION_GZIP) {
        compress_gzip(bytes, out);
    } else {
        size_t room = RP_MAX(ZSTD_compressBound(bytes.size), compressBound(bytes.size));
        room = RP_MAX(room, LZ4F_compressFrameBound(bytes.size, NULL));
        char *end = rp_buffer_reserve(out, room);
        size_t size = end ? compress_into(compression, bytes, end, room) : 0;
        if (size > 0)
            rp_buffer_commit(out, size);
        out->failed |= size == 0;
    }
}

int rp_decompress_pprof(struct rp_bytes pprof, struct rp_buffer *storage, struct rp_bytes *plain,
                        struct rp_error *error)
{
    enum rp_compression compression = rp_compression_detect(pprof);
    *plain = pprof;
    if (compression == RP_COMPRESSION_NONE)
        return 0;
    int result =
        rp_decompress(compression, pprof, RP_PROFILE_MAX_SIZE, "the profile", storage, error);
    *plain = (struct rp_bytes){storage->data, result == 0 ? storage->size : 0};
    return result;
}
