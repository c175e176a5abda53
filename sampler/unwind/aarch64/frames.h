/*
 * A frame record is the saved x29 and, above it, the saved x30; x29 points at it. The files of the
 * arm64 unwinder share this step through one, on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_AARCH64_FRAMES_H
#define RP_SAMPLER_UNWIND_AARCH64_FRAMES_H

#include "sampler/unwind/walk.h"

/*
 * The registers of the caller that the record at `record` names. A record may lie anywhere in its
 * frame, so the caller's stack pointer follows only from a record of the caller's own.
 */
bool rp_walk_leave_record(struct rp_walk *walk, uint64_t record, struct rp_registers *caller);

#endif
