/*
 * A step applies unwind rules to one frame's registers, which gives its caller's. The walk takes
 * one for each frame, on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_STEP_H
#define RP_SAMPLER_UNWIND_STEP_H

#include "sampler/unwind/cfi.h"
#include "sampler/unwind/expression.h"

struct rp_stepper {
    struct rp_stack_view *stack;
    struct rp_reader reader; /* for expressions */
};

enum rp_evaluation rp_step_find_cfa(struct rp_stepper *stepper, const struct rp_cfi *cfi,
                                    const struct rp_registers *registers, uint64_t *cfa);

/* Registers that cannot be restored are left unknown, the program counter included. */
void rp_step_restore(struct rp_stepper *stepper, const struct rp_cfi *cfi,
                     const struct rp_registers *registers, uint64_t cfa,
                     struct rp_registers *caller);

#endif
