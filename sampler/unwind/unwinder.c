#include "sampler/unwind/unwinder.h"

#include "sampler/unwind/walk.h"

void rp_unwind(struct rp_unwinder *unwinder, const struct rp_registers *registers,
               struct rp_stack_view *stack, struct rp_trace *trace)
{
    struct rp_walk walk = {.modules = unwinder->modules,
                           .sites = &unwinder->sites,
                           .stepper.stack = stack,
                           .trace = trace};
    rp_reader_start(&walk.stepper.reader, unwinder->sites.memory, 0);
    trace->count = 0;
    trace->root = rp_walk_from(&walk, *registers, false, 0);
    /* Such a frame is usually a tail call's. On a path that led nowhere, it may be debris. */
    while (trace->root == RP_MARKER_UNKNOWN_CALLER && trace->count > 1 &&
           walk.is_unconfirmed[trace->count - 1])
        trace->count--;
}
