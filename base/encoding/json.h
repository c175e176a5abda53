/*
 * JSON text in and out, for the exporter, the transport, the service and the tools, on any thread.
 * When an allocation fails, jansson's own calls can drop a byte and go on, or call sound text
 * damaged. These report the lack of memory. One gap remains: jansson 2.14 overruns a buffer or
 * aborts if the byte that it drops ends a token.
 */
#ifndef RP_BASE_ENCODING_JSON_H
#define RP_BASE_ENCODING_JSON_H

#include <jansson.h>

#include "base/buffer.h"

/* Reads an object or an array. -ENOMEM, or -EBADMSG and a `problem`, which may be NULL. */
int rp_json_parse(const char *text, size_t size, json_t **value, json_error_t *problem);

/* Takes the flags of json_dumps. Sets out->failed without memory, or for a NULL value. */
void rp_json_append(struct rp_buffer *out, const json_t *value, size_t flags);
/* The same, as a string to free, or NULL. */
char *rp_json_format(const json_t *value, size_t flags);

/* A string of any bytes, repaired to UTF-8. NULL without memory. */
json_t *rp_json_of_text(const char *text);

#endif
