/*
 * The syntax of HTTP/1.1, as far as saved requests and multipart bodies need it. The readers of
 * inputs, the local intake and `rumprof send` call it. It keeps no state, so any thread may call
 * it.
 */
#ifndef RP_TOOLS_INPUTS_HTTP_H
#define RP_TOOLS_INPUTS_HTTP_H

#include "spool/format/entry.h"

#define RP_HTTP_MAX_HEAD_SIZE (64 * RP_KIB)
#define RP_HTTP_MAX_BODY_SIZE (32 * RP_MIB) /* as sent, and again once inflated */

struct rp_http_request {
    struct rp_bytes target;  /* the path or the whole URL, with its query */
    struct rp_bytes headers; /* their lines, which may hold credentials */
    struct rp_bytes body;    /* without the chunks' framing, and still in its Content-Encoding */
    struct rp_buffer joined_chunks;
};

/* Whether the bytes start as a request does. */
bool rp_http_detect(struct rp_bytes bytes);

/* Fills a zeroed request, which points into `file`; free it whatever the result. */
int rp_http_parse(struct rp_http_request *request, struct rp_bytes file, struct rp_error *error);
void rp_http_free(struct rp_http_request *request);

/* Takes the next line off `rest`, without its LF or CRLF. False when no line ends there. */
bool rp_http_take_line(struct rp_bytes *rest, struct rp_bytes *line);

/* The first such header's trimmed value. Its data is NULL when there is none. */
struct rp_bytes rp_http_header(struct rp_bytes headers, const char *name);

/* A parameter of a header's value, such as its boundary. False when absent, empty or too long. */
bool rp_http_parameter(struct rp_bytes value, const char *name, char *text, size_t capacity);

/* Appends a query parameter's decoded value. False when it is absent. */
bool rp_http_query(struct rp_bytes target, const char *name, struct rp_buffer *value);

/* Whatever the case of either. */
bool rp_http_is(struct rp_bytes text, const char *word);
bool rp_http_starts_with(struct rp_bytes text, const char *word);

#endif
