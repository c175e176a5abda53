/*
 * Detects, inflates and writes the compressions that profilers and HTTP clients use. The readers of
 * inputs, the local intake, `rumprof send` and `rumprof fixtures` call it. It keeps no state, so
 * any thread may call it.
 */
#ifndef RP_TOOLS_INPUTS_COMPRESSION_H
#define RP_TOOLS_INPUTS_COMPRESSION_H

#include "spool/format/entry.h"

enum rp_compression {
    RP_COMPRESSION_NONE,
    RP_COMPRESSION_GZIP,
    RP_COMPRESSION_DEFLATE, /* HTTP's name for the zlib format; it has no magic bytes */
    RP_COMPRESSION_ZSTD,
    RP_COMPRESSION_LZ4,
};

enum rp_compression rp_compression_detect(struct rp_bytes bytes);
const char *rp_compression_name(enum rp_compression compression);

/*
 * Fills the empty `out`, which keeps what was inflated before a failure. `what` starts the
 * messages, as in "the body". -EBADMSG: cut short or damaged. -EFBIG: past max_size.
 */
int rp_decompress(enum rp_compression compression, struct rp_bytes bytes, size_t max_size,
                  const char *what, struct rp_buffer *out, struct rp_error *error);

/* Appends the bytes in that compression, the same ones every time. Failure sets out->failed. */
void rp_compress(enum rp_compression compression, struct rp_bytes bytes, struct rp_buffer *out);

/*
 * Gives the bare protobuf of a pprof that is plain, gzip, zstd or lz4, within RP_PROFILE_MAX_SIZE.
 * `plain` points into `pprof` or into the empty `storage`, which the caller frees.
 */
int rp_decompress_pprof(struct rp_bytes pprof, struct rp_buffer *storage, struct rp_bytes *plain,
                        struct rp_error *error);

#endif
