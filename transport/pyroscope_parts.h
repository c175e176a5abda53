/*
 * Cuts a profile into the pprofs that go to Pyroscope, one for each request. pyroscope.c calls it,
 * on the uploader's thread or in `rumprof send`. Both functions append to `parts`, and give
 * -EBADMSG for a sample that is too large for any part. The local intake enforces the same limits.
 */
#ifndef RP_TRANSPORT_PYROSCOPE_PARTS_H
#define RP_TRANSPORT_PYROSCOPE_PARTS_H

#include "proto/profile.h"

#define RP_PYROSCOPE_MAX_SAMPLES 16000
/* Once inflated. It takes 4 MiB, but its rate limit lets no more than 2 MB through at once. */
#define RP_PYROSCOPE_MAX_SIZE 2000000

/*
 * Pyroscope files all types of a pprof under one name and period type, so wall time and CPU time
 * go in separate parts. It rearranges the profile's samples for that.
 */
int rp_pyroscope_split_by_type(struct rp_profile *profile, rp_buffers *parts,
                               struct rp_error *error);

/*
 * Makes the first `count` parts as 0.1.0 did, to finish an upload that it began, and takes their
 * samples out of the profile.
 */
int rp_pyroscope_split_mixed(struct rp_profile *profile, size_t count, rp_buffers *parts,
                             struct rp_error *error);

#endif
