/*
 * A futex call alone does not say what its thread waits for, nor whether the memory beside its word
 * is a lock's. This decides both from the names of the innermost frames. The exporter calls it once
 * the slices' stacks are the profile's.
 */
#ifndef RP_EXPORTER_WAITS_H
#define RP_EXPORTER_WAITS_H

#include "exporter/accounting.h"
#include "proto/profile.h"

/* Leaves each blocked slice a wait that has a name, or an unknown one, and only a certain holder.
 */
void rp_settle_waits(struct rp_profile *profile, rp_slices *slices);

#endif
