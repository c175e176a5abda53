#include "sampler/unwind/step.h"

static enum rp_evaluation evaluate(struct rp_stepper *stepper, const struct rp_cfi *cfi,
                                   int32_t operand, const struct rp_registers *registers,
                                   const uint64_t *cfa, uint64_t *result)
{
    if (stepper->reader.memory != cfi->tables)
        rp_reader_start(&stepper->reader, cfi->tables, 0);
    stepper->reader.address = cfi->fde + (uint64_t)operand;
    stepper->reader.failed = false;
    return rp_expression_evaluate(&stepper->reader, registers, stepper->stack, cfa, result);
}

enum rp_evaluation rp_step_find_cfa(struct rp_stepper *stepper, const struct rp_cfi *cfi,
                                    const struct rp_registers *registers, uint64_t *cfa)
{
    const struct rp_cfi_row *row = &cfi->row;
    if (row->cfa_register == RP_CFA_IS_EXPRESSION)
        return evaluate(stepper, cfi, row->cfa_operand, registers, NULL, cfa);
    if (row->cfa_register == RP_CFA_IS_SAVED) {
        uint64_t slot = registers->value[RP_REG_SP] + (uint64_t)row->operands[RP_REG_SP];
        if (!rp_stack_read(stepper->stack, slot, cfa))
            return RP_NOT_EVALUATED;
        *cfa += (uint64_t)row->cfa_operand;
        return RP_EVALUATED;
    }
    if (!rp_register_known(registers, row->cfa_register))
        return RP_NEEDS_REGISTER;
    *cfa = registers->value[row->cfa_register] + (uint64_t)row->cfa_operand;
    return RP_EVALUATED;
}

static bool copy_register(const struct rp_registers *registers, uint64_t number, uint64_t *value)
{
    bool is_known = rp_register_known(registers, number);
    *value = is_known ? registers->value[number] : 0;
    return is_known;
}

static bool restore_one(struct rp_stepper *stepper, const struct rp_cfi *cfi,
                        const struct rp_registers *registers, uint64_t cfa, unsigned number,
                        uint64_t *value)
{
    int32_t operand = cfi->row.operands[number];
    *value = cfa + (uint64_t)operand;
    switch (cfi->row.rules[number]) {
    case RP_RULE_UNCHANGED:
        if (number == RP_REG_SP) {
            *value = cfa;
            return true;
        }
        /* A leaf leaves its return address in the link register. */
        return ((uint64_t)RP_REGS_CALLEE_SAVED >> number & 1 ||
                (number == cfi->return_register && number != RP_REG_PC)) &&
               copy_register(registers, number, value);
    case RP_RULE_AT_OFFSET:
        return rp_stack_read(stepper->stack, *value, value);
    case RP_RULE_IS_OFFSET:
        return true;
    case RP_RULE_IN_REGISTER:
        return copy_register(registers, (uint64_t)operand, value);
    case RP_RULE_AT_EXPRESSION:
        return evaluate(stepper, cfi, operand, registers, &cfa, value) == RP_EVALUATED &&
               rp_stack_read(stepper->stack, *value, value);
    case RP_RULE_IS_EXPRESSION:
        return evaluate(stepper, cfi, operand, registers, &cfa, value) == RP_EVALUATED;
    default:
        return false;
    }
}

void rp_step_restore(struct rp_stepper *stepper, const struct rp_cfi *cfi,
                     const struct rp_registers *registers, uint64_t cfa,
                     struct rp_registers *caller)
{
    caller->known = 0;
    for (unsigned number = 0; number < RP_REG_COUNT; number++) {
        uint64_t value;
        if (!restore_one(stepper, cfi, registers, cfa, number, &value))
            continue;
        if (number == cfi->return_register)
            rp_register_set(caller, RP_REG_PC, rp_arch_strip(value));
        else
            rp_register_set(caller, number, value);
    }
}
