/*
 * This derives unwind rules for code that has none: the vDSO, PLT stubs, assembly and generated
 * code. The arm64 unwinder calls it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_AARCH64_DERIVE_H
#define RP_SAMPLER_UNWIND_AARCH64_DERIVE_H

#include "sampler/unwind/cfi.h"

/*
 * Follows the code from `address` to a return, and notes what it does to sp, x29 and x30.
 * Sets the rules of `cfi`, or returns false.
 */
bool rp_derive_rules(struct rp_memory *memory, uint64_t address, struct rp_cfi *cfi);

#endif
