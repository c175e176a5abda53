/*
 * Pyroscope's Push API carries many profiles in one request, as protobuf or JSON. This gives each
 * as the request to /ingest that says the same, which the intake stores and every command reads.
 * route.c calls it on the connection's thread, with a slot of the limiter.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_PUSH_H
#define RP_TOOLS_INTAKE_UPLOAD_PUSH_H

#include "spool/format/entry.h"

#define RP_PUSH_PROTOBUF_TYPE "application/proto"

typedef int rp_push_visitor(void *context, struct rp_bytes ingest_request, struct rp_error *error);

/*
 * Takes a request without its secrets. As in Pyroscope, a profile that fails does not stop the
 * others, and the result is the first failure. -EBADMSG: the request is malformed or empty.
 * -EFBIG: it is past a limit. -ENOTSUP: an unknown type or encoding.
 */
int rp_push_unpack(struct rp_bytes request, rp_push_visitor *visit, void *context,
                   struct rp_error *error);

#endif
