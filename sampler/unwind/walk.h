/*
 * A walk is one pass up a stack, which rp_unwind begins on the sampler's thread. walk.c holds the
 * part that all CPUs share, and each CPU's folder beside it holds the rest.
 */
#ifndef RP_SAMPLER_UNWIND_WALK_H
#define RP_SAMPLER_UNWIND_WALK_H

#include "sampler/trace.h"
#include "sampler/unwind/sites.h"
#include "sampler/unwind/step.h"

#define RP_WORD sizeof(uint64_t)
#define RP_MAX_GUESSES 16

struct rp_walk {
    struct rp_modules *modules;
    struct rp_sites *sites;
    struct rp_stepper stepper;
    struct rp_trace *trace;
    int guesses, searched_callees;
    bool is_unconfirmed[RP_MAX_FRAMES]; /* its call goes to some other function than its callee */
    uint64_t sought_function;           /* the one whose caller is being guessed */
    bool is_stack_pointer_rough;        /* it came from a frame pointer, and may be too low */
};

/* Adds frames until the stack ends, and returns how it did. */
enum rp_marker rp_walk_from(struct rp_walk *walk, struct rp_registers registers, bool is_return,
                            uint64_t forbidden_function);

/* Valid until the next site is looked up. */
struct rp_site *rp_walk_site(struct rp_walk *walk, uint64_t address, bool is_return);

/*
 * The same for a return address, where it matters what its call leads to. A site may have been
 * cached before the loader had bound the stub that it calls.
 */
struct rp_site *rp_walk_bound_site(struct rp_walk *walk, uint64_t return_address);

/* The site, if `address` can be a return address, in a module unless anywhere will do. */
const struct rp_site *rp_walk_call_site(struct rp_walk *walk, uint64_t address, bool anywhere);

bool rp_walk_has_cfi_at(struct rp_walk *walk, uint64_t address, uint64_t *function_start);

/* A tail call and the cold part of a function are entered by a jump from what was called. */
bool rp_walk_jumps_into(struct rp_walk *walk, uint64_t callee, const struct rp_cfi *cfi);

/* Each CPU implements the rest. */

/* Where a function with a frame pointer keeps its return address. */
struct rp_return_slot {
    uint64_t above_locals, below_cfa;
};
struct rp_return_slot rp_walk_return_slot(const struct rp_cfi *cfi);

/* Turns `registers`, which are at `site`, into the caller's. False when that is not known. */
bool rp_walk_step_without_tables(struct rp_walk *walk, struct rp_site *site,
                                 struct rp_registers *registers, bool is_return);

/* Goes on from a leaf whose return address is in a register that the kernel did not give. */
enum rp_marker rp_walk_without_return_address(struct rp_walk *walk, struct rp_cfi leaf,
                                              uint64_t cfa);

#endif
