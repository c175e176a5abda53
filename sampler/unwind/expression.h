/* This evaluates the DWARF expressions in unwind rules, for step.c on the sampler's thread. */
#ifndef RP_SAMPLER_UNWIND_EXPRESSION_H
#define RP_SAMPLER_UNWIND_EXPRESSION_H

#include "arch.h"
#include "sampler/unwind/reader.h"
#include "sampler/unwind/stack_view.h"

enum rp_evaluation { RP_EVALUATED, RP_NEEDS_REGISTER, RP_NOT_EVALUATED };

/* The reader stands at the expression's length. `cfa`, unless NULL, is pushed first. */
enum rp_evaluation rp_expression_evaluate(struct rp_reader *reader,
                                          const struct rp_registers *registers,
                                          struct rp_stack_view *stack, const uint64_t *cfa,
                                          uint64_t *result);

#endif
