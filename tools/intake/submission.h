/* An upload on its way from a request to the store: taken apart, validated and described. */
#ifndef RP_TOOLS_INTAKE_SUBMISSION_H
#define RP_TOOLS_INTAKE_SUBMISSION_H

#include "spool/format/entry.h"
#include "tools/intake/exchange.h"

#define RP_SMALL_BODY_SIZE RP_MIB

/*
 * Takes the request as it will be saved. Gives what rp_describe does; free it whatever the result.
 * With `small_only`, -EAGAIN says that the upload may need much memory. -EBADMSG: it is no upload,
 * or its profile is cut or foreign. -EFBIG: it is past a limit. -ENOTSUP: an unknown encoding.
 * -EDOM: Pyroscope would refuse it.
 */
int rp_submission_examine(struct rp_exchange *exchange, bool pyroscope, struct rp_bytes request,
                          bool small_only, json_t **description);

#endif
