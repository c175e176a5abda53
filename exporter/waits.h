/*
 * A futex call alone does not say what its thread waits for, nor whether the memory beside its word
 * is a lock's. This decides both from the names of the innermost frames. The exporter calls it once
 * the slices' stacks are the profile's. A build that names no frames leaves the evidence in labels,
 * and the namer calls it later.
 */
#ifndef RP_EXPORTER_WAITS_H
#define RP_EXPORTER_WAITS_H

#include "exporter/accounting.h"
#include "proto/profile.h"

/* Leaves each blocked slice a wait that has a name, or an unknown one, and only a certain holder.
 */
void rp_settle_waits(struct rp_profile *profile, rp_slices *slices);

#define RP_MAX_WAIT_LABELS 3

/* Returns how many. Before it is settled, a wait is only what its system call proves. */
size_t rp_wait_labels(struct rp_profile *profile, const struct rp_slice *slice, bool is_settled,
                      struct rp_label *labels);

/*
 * Settles the samples that were labelled before that. `lacks_file` is by a mapping's id: a sample
 * that depends on such a mapping keeps its evidence for a later try. True if any has changed.
 */
bool rp_settle_raw_waits(struct rp_profile *profile, const bool *lacks_file);

#endif
