/*
 * This derives unwind rules for code that has none, such as musl's libc, hand-written assembly and
 * generated code. The x86-64 unwinder calls it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_X86_64_DERIVE_H
#define RP_SAMPLER_UNWIND_X86_64_DERIVE_H

#include "sampler/unwind/cfi.h"

/*
 * Follows the code from `address` to a return, and notes where its registers come from. Sets the
 * rules of `cfi`, or returns false. `is_return` says that a call ends at `address`. Generated code
 * is read anew for each sample, so it is followed only a short way.
 */
bool rp_derive_rules(struct rp_memory *memory, uint64_t address, bool is_return, bool is_generated,
                     struct rp_cfi *cfi);

/*
 * Whether generated code at `address` soon pops a word or jumps through a pointer, with the stack
 * as it is now. A stub that has no frame does so with its return address on top.
 */
bool rp_derive_may_be_stub(struct rp_memory *memory, uint64_t address);

#endif
