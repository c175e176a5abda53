/*
 * This takes an upload's request apart, validates its profile, and builds its metadata. route.c
 * calls it on the connection's thread, with a slot of the limiter.
 */
#ifndef RP_TOOLS_INTAKE_UPLOAD_PARSE_H
#define RP_TOOLS_INTAKE_UPLOAD_PARSE_H

#include <jansson.h>

#include "spool/format/entry.h"

#define RP_SMALL_BODY_SIZE RP_MIB

/*
 * Takes the request as it will be saved. Gives what rp_metadata_build does; free it whatever the
 * result. With `small_only`, -EAGAIN says that the upload may need much memory. -EBADMSG: it is no
 * upload, or its profile is cut or foreign. -EFBIG: it is past a limit. -ENOTSUP: an unknown
 * encoding. -EDOM: Pyroscope would refuse it.
 */
int rp_upload_parse(struct rp_bytes request, bool pyroscope, bool small_only, json_t **metadata,
                    struct rp_error *error);

#endif
