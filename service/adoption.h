/*
 * Adoption moves an app's own windows and entries from the unsorted data of spool/unsorted.h into
 * its spool, and tells them by their application id and their program. The service's export thread
 * calls it before each scan.
 */
#ifndef RP_SERVICE_ADOPTION_H
#define RP_SERVICE_ADOPTION_H

#include "service/service_types.h"

/* A zeroed one has looked at nothing yet. */
struct rp_adoption {
    uint64_t seen; /* the state that the last whole pass began with */
};

/* Reads files only when something has changed. Returns whether it moved any. */
bool rp_adoption_run(struct rp_adoption *adoption, const struct rp_service_options *options);

#endif
