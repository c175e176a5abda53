/*
 * The unwinder turns registers and a stack into a trace, and would rather stop than invent a
 * caller. The Linux observer calls it on the sampler's thread, for running and blocked threads.
 */
#ifndef RP_SAMPLER_UNWIND_UNWINDER_H
#define RP_SAMPLER_UNWIND_UNWINDER_H

#include "sampler/trace.h"
#include "sampler/unwind/sites.h"
#include "sampler/unwind/stack_view.h"

/* Zero it, then set `modules` and `sites.memory`. */
struct rp_unwinder {
    struct rp_modules *modules;
    struct rp_sites sites;
};

/* Needs the stack pointer and the program counter. Tell the modules the moment first. */
void rp_unwind(struct rp_unwinder *unwinder, const struct rp_registers *registers,
               struct rp_stack_view *stack, struct rp_trace *trace);

#endif
