#include "exporter/symbolizer/inflater.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/array.h"
#include "base/macros.h"

#define INPUT_SIZE (16 * RP_KIB)
#define MIN_SPACING (256 * RP_KIB)
#define MAX_CHECKPOINTS 512
#define ZLIB_STATE_SIZE (40 * RP_KIB)

struct checkpoint {
    uint64_t position, consumed;
    z_stream *zlib; /* zstd needs no state at the start of a frame */
};

struct stream {
    z_stream zlib;
    ZSTD_DCtx *zstd;
    size_t used, filled;
    uint8_t input[INPUT_SIZE];
};

struct rp_inflater {
    struct rp_stored_section section;
    RP_ARRAY(struct checkpoint) checkpoints;
    struct checkpoint at;
    struct stream *stream; /* NULL until it reads on from `at` */
};

struct rp_inflater *rp_inflater_create(const struct rp_stored_section *section)
{
    struct rp_inflater *inflater = calloc(1, sizeof *inflater);
    if (inflater)
        inflater->section = *section;
    return inflater;
}

void rp_inflater_rest(struct rp_inflater *inflater)
{
    if (inflater->stream) {
        inflateEnd(&inflater->stream->zlib);
        ZSTD_freeDCtx(inflater->stream->zstd);
        free(inflater->stream);
    }
    inflater->stream = NULL;
    inflater->at = (struct checkpoint){0};
}

void rp_inflater_destroy(struct rp_inflater *inflater)
{
    if (!inflater)
        return;
    rp_inflater_rest(inflater);
    for (size_t i = 0; i < inflater->checkpoints.count; i++) {
        inflateEnd(inflater->checkpoints.items[i].zlib);
        free(inflater->checkpoints.items[i].zlib);
    }
    free(inflater->checkpoints.items);
    free(inflater);
}

size_t rp_inflater_memory(const struct rp_inflater *inflater)
{
    bool is_zlib = inflater->section.packing == RP_PACKING_ZLIB;
    return inflater->checkpoints.count * (is_zlib ? ZLIB_STATE_SIZE : sizeof(struct checkpoint));
}

uint64_t rp_inflater_approach(struct rp_inflater *inflater, uint64_t position)
{
    struct checkpoint nearest = {0};
    for (size_t i = 0; i < inflater->checkpoints.count; i++)
        if (inflater->checkpoints.items[i].position <= position)
            nearest = inflater->checkpoints.items[i];
    if (inflater->at.position > position || inflater->at.position < nearest.position) {
        rp_inflater_rest(inflater);
        inflater->at = nearest;
    }
    return inflater->at.position;
}

static bool start_stream(struct rp_inflater *inflater)
{
    struct stream *stream = inflater->stream = calloc(1, sizeof *stream);
    if (!stream)
        return false;
    if (inflater->section.packing == RP_PACKING_ZSTD) {
        stream->zstd = ZSTD_createDCtx();
        return stream->zstd != NULL;
    }
    if (!inflater->at.zlib)
        return inflateInit(&stream->zlib) == Z_OK;
    return inflateCopy(&stream->zlib, inflater->at.zlib) == Z_OK;
}

static int leave_checkpoint(struct rp_inflater *inflater)
{
    size_t count = inflater->checkpoints.count;
    uint64_t last = count ? inflater->checkpoints.items[count - 1].position : 0;
    if (inflater->at.position <
        last + RP_MAX(MIN_SPACING, inflater->section.size / MAX_CHECKPOINTS))
        return 0;
    if (!rp_array_reserve(&inflater->checkpoints, 1))
        return -ENOMEM;
    z_stream *copy = NULL;
    if (!inflater->stream->zstd &&
        (!(copy = calloc(1, sizeof *copy)) || inflateCopy(copy, &inflater->stream->zlib) != Z_OK)) {
        free(copy);
        return -ENOMEM;
    }
    inflater->checkpoints.items[inflater->checkpoints.count++] =
        (struct checkpoint){inflater->at.position, inflater->at.consumed, copy};
    return 0;
}

static int fill_input(struct rp_inflater *inflater, int fd)
{
    struct stream *stream = inflater->stream;
    size_t size = RP_MIN(INPUT_SIZE, inflater->section.stored_size - inflater->at.consumed);
    off_t offset = (off_t)(inflater->section.offset + inflater->at.consumed);
    stream->used = 0;
    stream->filled = size;
    return pread(fd, stream->input, size, offset) == (ssize_t)size ? 0 : -EIO;
}

/* Moves both buffers on. Returns 1 where a checkpoint can stand, 0 elsewhere, or an error. */
static int step(struct stream *stream, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    if (stream->zstd) {
        size_t left = ZSTD_decompressStream(stream->zstd, out, in);
        if (ZSTD_isError(left))
            return ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation ? -ENOMEM : -EBADMSG;
        return left == 0;
    }
    stream->zlib.next_in = stream->input + stream->used;
    stream->zlib.avail_in = (uInt)in->size;
    stream->zlib.next_out = out->dst;
    stream->zlib.avail_out = (uInt)out->size;
    int result = inflate(&stream->zlib, Z_NO_FLUSH);
    in->pos = in->size - stream->zlib.avail_in;
    out->pos = out->size - stream->zlib.avail_out;
    if (result != Z_OK && result != Z_STREAM_END)
        return result == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
    return out->pos == out->size;
}

int rp_inflater_read(struct rp_inflater *inflater, int fd, void *bytes, size_t size)
{
    int result = inflater->stream || start_stream(inflater) ? 0 : -ENOMEM;
    for (size_t done = 0; result == 0 && done < size;) {
        struct stream *stream = inflater->stream;
        if (stream->used == stream->filled && (result = fill_input(inflater, fd)) != 0)
            break;
        ZSTD_inBuffer in = {stream->input + stream->used, stream->filled - stream->used, 0};
        ZSTD_outBuffer out = {(uint8_t *)bytes + done, size - done, 0};
        result = step(stream, &in, &out);
        stream->used += in.pos;
        inflater->at.consumed += in.pos;
        inflater->at.position += out.pos;
        done += out.pos;
        if (result >= 0 && in.pos + out.pos == 0)
            result = -EBADMSG;
        else if (result > 0)
            result = leave_checkpoint(inflater);
    }
    if (result != 0)
        rp_inflater_rest(inflater);
    return result;
}
