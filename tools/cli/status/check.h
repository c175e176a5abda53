/*
 * Judges a status document: what in it needs a person. `status --check` and the metrics call it on
 * the main thread. It keeps no state between two checks, so its user need not be able to write.
 */
#ifndef RP_TOOLS_CLI_STATUS_CHECK_H
#define RP_TOOLS_CLI_STATUS_CHECK_H

#include <jansson.h>

#include "base/clock.h"

#define RP_CHECK_INTERVAL_NS (900 * RP_SECOND)

enum rp_check {
    RP_CHECK_SERVICE,
    RP_CHECK_UPLOADS,
    RP_CHECK_BACKLOG,
    RP_CHECK_LOSSES,
    RP_CHECK_FLAGS,
    RP_CHECK_SPOOL,
    RP_CHECK_COUNT,
};

/* The word that starts a line of the check, and labels its metric. */
const char *rp_check_name(enum rp_check check);

/* The message is lent, and is not safe for a terminal. */
typedef void rp_finding_function(void *context, enum rp_check check, const char *message);

/* A loss counts if it came within `interval_ns` of the document's time. */
void rp_status_check(const json_t *status, int64_t interval_ns, rp_finding_function *found,
                     void *context);

#endif
