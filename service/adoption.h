/*
 * Adoption moves an app's own windows and entries from the unsorted data of spool/unsorted.h into
 * its spool, and tells them by their application id and their program. The service's export thread
 * calls it before each scan.
 */
#ifndef RP_SERVICE_ADOPTION_H
#define RP_SERVICE_ADOPTION_H

#include "service/service_types.h"
#include "spool/unsorted.h"

/* A zeroed one has looked at nothing yet. */
struct rp_adoption {
    uint64_t seen;                        /* the state that the last whole pass began with */
    rp_names others[RP_UNSORTED_FOLDERS]; /* files that are not the app's, sorted */
    uint64_t executable;                  /* the owner's, by which those were judged */
};

/* Reads each file once, and none after the deadline. Returns whether it moved any. */
bool rp_adoption_run(struct rp_adoption *adoption, const struct rp_service_options *options,
                     const _Atomic int64_t *deadline_ns);
void rp_adoption_free(struct rp_adoption *adoption);

#endif
