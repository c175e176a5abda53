/*
 * Takes apart the body of a datadog, rum or pyroscope upload, and needs no connection. The local
 * intake calls it for requests that arrive, and input.c for saved ones. It keeps no state, so any
 * thread may call it.
 */
#ifndef RP_TOOLS_INPUTS_BODY_H
#define RP_TOOLS_INPUTS_BODY_H

#include "tools/inputs/compression.h"
#include "tools/inputs/http.h"
#include "transport/protocol.h"

#define RP_BODY_MAX_PARTS 32
#define RP_BODY_NAME_SIZE 256
#define RP_BODY_MAX_JSON_SIZE (8 * RP_MIB) /* parsed, it can take eighty times as much */

struct rp_body_part {
    char name[RP_BODY_NAME_SIZE], file[RP_BODY_NAME_SIZE];
    struct rp_bytes contents; /* as sent: see rp_decompress_pprof */
    struct rp_bytes headers;  /* their lines */
};

struct rp_body {
    enum rp_protocol protocol;
    enum rp_compression encoding;
    struct rp_body_part parts[RP_BODY_MAX_PARTS]; /* Pyroscope's bare pprof is named "profile" */
    size_t part_count;
    /* Among the parts. Of several profiles, the one that is named for wall or CPU time. */
    const struct rp_body_part *profile;
    const struct rp_body_part *event;      /* NULL for Pyroscope; not yet known to be JSON */
    const struct rp_body_part *rum_events; /* or NULL */
    struct rp_buffer inflated;
};

/*
 * Fills a zeroed body, which may point into the request; free it whatever the result.
 * -EBADMSG: it is no upload. -EFBIG: it is, or inflates, past RP_HTTP_MAX_BODY_SIZE.
 * -ENOTSUP: its Content-Encoding is not deflate, gzip or zstd.
 */
int rp_body_parse(struct rp_body *body, const struct rp_http_request *request, bool pyroscope,
                  struct rp_error *error);
void rp_body_free(struct rp_body *body);

/* Its first step alone: gives the request's body without its Content-Encoding. */
int rp_body_decode(struct rp_body *body, const struct rp_http_request *request,
                   struct rp_bytes *bytes, struct rp_error *error);

/* Whether its name or its file's name ends in .pprof. */
bool rp_body_part_is_pprof(const struct rp_body_part *part);

#endif
