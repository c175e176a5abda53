/*
 * This finds the prologue of a function that has no tables, by reading its code in order. The
 * x86-64 unwinder calls it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_X86_64_PROLOGUE_H
#define RP_SAMPLER_UNWIND_X86_64_PROLOGUE_H

#include "sampler/code.h"

/*
 * False unless the code at `address` is known to run in a frame with a frame pointer of its own.
 * `locals` is then all that lies below that pointer, but for a word that aligns the stack.
 */
bool rp_prologue_find(struct rp_memory *memory, uint64_t address, bool is_generated,
                      struct rp_locals *locals);

#endif
