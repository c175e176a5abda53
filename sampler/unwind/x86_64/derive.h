/*
 * This derives unwind rules for compiled code that has none, such as musl's libc. The x86-64
 * unwinder calls it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_X86_64_DERIVE_H
#define RP_SAMPLER_UNWIND_X86_64_DERIVE_H

#include "sampler/unwind/cfi.h"

/*
 * Follows the code from `address` to a return, and notes what it pushes and pops. Sets the rules
 * of `cfi`, or returns false. `is_return` says that a call ends at `address`.
 */
bool rp_derive_rules(struct rp_memory *memory, uint64_t address, bool is_return,
                     struct rp_cfi *cfi);

#endif
