/*
 * A profile's totals are measured for its whole window, and cannot be cut as its samples can. This
 * tracks which of them still describe a merge. merge.c calls it, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_TOTAL_COVERAGE_H
#define RP_TOOLS_INTAKE_PAGES_TOTAL_COVERAGE_H

#include <jansson.h>

#include "proto/profile.h"

/* A zeroed one has seen no profile. */
struct rp_total_coverage {
    bool is_partial; /* the caller's to set: only a part of some profile is merged */
    bool lacks_process_cpu, lacks_profiler_cpu;
    json_t *missing_samples; /* of each split profile that has not been seen whole */
};

/* Call it for each profile, before any filter. Returns 0 or -ENOMEM. */
int rp_total_coverage_add(struct rp_total_coverage *coverage, const struct rp_profile *profile);

/* Removes the totals that would be wrong, and says so in a note. */
void rp_total_coverage_apply(const struct rp_total_coverage *coverage, struct rp_profile *merged);

void rp_total_coverage_free(struct rp_total_coverage *coverage);

#endif
