/* Frames that the tables do not describe, on a CPU whose calls set a link register. */
#include "sampler/unwind/aarch64/frames.h"

#include "sampler/aarch64/scan.h"
#include "sampler/unwind/aarch64/derive.h"

/* Linux's trampoline, and how far into its signal frame x0 lies. sp and pc follow x30. */
#define MOV_X8_SIGRETURN 0xd2801168
#define SIGNAL_REGISTERS 312

struct rp_return_slot rp_walk_return_slot(const struct rp_cfi *cfi)
{
    return (struct rp_return_slot){.above_locals = RP_WORD,
                                   .below_cfa = (uint64_t) - (int64_t)cfi->row.operands[RP_REG_LR]};
}

/* The kernel's signal trampoline has no tables, or ones that lose the interrupted function. */
void rp_site_complete(struct rp_sites *sites, struct rp_site *site)
{
    uint32_t code[3];
    if ((site->is_return ? site->call.kind != RP_CALL_NONE
                         : site->has_cfi && !site->cfi.is_signal_frame) ||
        !rp_memory_read_all(sites->memory, site->address - RP_A64_SIZE, code, sizeof code))
        return;
    size_t at = code[1] == MOV_X8_SIGRETURN;
    if (code[at] != MOV_X8_SIGRETURN || code[at + 1] != RP_A64_SVC)
        return;
    site->has_cfi = true;
    site->cfi = (struct rp_cfi){.function_start = site->address - (1 - at) * RP_A64_SIZE,
                                .function_size = 2 * RP_A64_SIZE,
                                .row.cfa_register = RP_REG_SP,
                                .return_register = RP_REG_PC,
                                .is_signal_frame = true};
    for (unsigned number = 0; number < RP_REG_COUNT; number++) {
        site->cfi.row.rules[number] = RP_RULE_AT_OFFSET;
        site->cfi.row.operands[number] = (int32_t)(SIGNAL_REGISTERS + number * RP_WORD);
    }
}

/* Code without frame pointers may save x29 beside x30 too, and leave its caller's in place. */
static bool has_record(struct rp_walk *walk, const struct rp_site *site)
{
    const struct rp_cfi_row *row = &site->cfi.row;
    struct rp_a64_scan scan = {.memory = walk->sites->memory};
    return row->rules[RP_REG_FP] == RP_RULE_AT_OFFSET &&
           row->rules[RP_REG_LR] == RP_RULE_AT_OFFSET &&
           row->operands[RP_REG_LR] - row->operands[RP_REG_FP] == RP_WORD &&
           rp_a64_frame_setup(&scan, site->cfi.function_start, site->address) != 0;
}

bool rp_walk_leave_record(struct rp_walk *walk, uint64_t record, struct rp_registers *caller)
{
    uint64_t fp, pc, sp = record + 2 * RP_WORD;
    if (record % RP_WORD != 0 || !rp_stack_read(walk->stepper.stack, record, &fp) ||
        !rp_stack_read(walk->stepper.stack, record + RP_WORD, &pc))
        return false;
    pc = rp_arch_strip(pc);
    caller->known = 0;
    const struct rp_site *site = rp_walk_site(walk, pc, true);
    const struct rp_cfi_row *row = &site->cfi.row;
    if (site->has_cfi && row->cfa_register == RP_REG_SP) {
        uint64_t lowest = sp;
        sp = fp - (uint64_t)row->operands[RP_REG_FP] - (uint64_t)row->cfa_operand;
        if (!has_record(walk, site) || sp < lowest)
            return false;
    }
    rp_register_set(caller, RP_REG_FP, fp);
    rp_register_set(caller, RP_REG_SP, sp);
    rp_register_set(caller, RP_REG_PC, pc);
    return true;
}

/* A call to a function that has tables did not make a frame that has none. */
static bool could_have_called(struct rp_walk *walk, uint64_t return_address)
{
    const struct rp_site *site = rp_walk_call_site(walk, return_address, false);
    uint64_t start;
    return !site || site->call.kind != RP_CALL_DIRECT ||
           !rp_walk_has_cfi_at(walk, site->call.target, &start);
}

/*
 * A return leaves x30 in the function that it returned to. So where x30 names one with tables,
 * that is the caller, and a record that names another is not this frame's.
 */
static bool is_callers_record(struct rp_walk *walk, const struct rp_registers *registers,
                              uint64_t record)
{
    uint64_t saved;
    if (!rp_register_known(registers, RP_REG_LR) ||
        !rp_stack_read(walk->stepper.stack, record + RP_WORD, &saved))
        return false;
    uint64_t link = rp_arch_strip(registers->value[RP_REG_LR]);
    const struct rp_site *site = rp_walk_call_site(walk, link, false);
    return site && site->has_cfi && link != rp_arch_strip(saved);
}

static bool step_by_derived_rules(struct rp_walk *walk, struct rp_site *site,
                                  struct rp_registers *registers)
{
    if (!site->was_examined)
        site->has_derived_rules = rp_derive_rules(walk->sites->memory, site->address, &site->cfi);
    site->was_examined = true;
    if (!site->has_derived_rules)
        return false;
    struct rp_registers caller;
    uint64_t cfa = registers->value[RP_REG_SP] + (uint64_t)site->cfi.row.cfa_operand;
    rp_step_restore(&walk->stepper, &site->cfi, registers, cfa, &caller);
    if (!rp_register_known(&caller, RP_REG_PC) ||
        !rp_walk_call_site(walk, caller.value[RP_REG_PC], true))
        return false;
    *registers = caller;
    return true;
}

bool rp_walk_step_without_tables(struct rp_walk *walk, struct rp_site *site,
                                 struct rp_registers *registers, bool is_return)
{
    /* Above a frame record, the stack pointer of a caller without tables is only a lower bound. */
    if ((!is_return || (site->module_serial != 0 && !walk->is_stack_pointer_rough)) &&
        step_by_derived_rules(walk, site, registers))
        return true;
    uint64_t record = registers->value[RP_REG_FP], start;
    if (!rp_register_known(registers, RP_REG_FP) || record < registers->value[RP_REG_SP] ||
        is_callers_record(walk, registers, record) ||
        !rp_walk_leave_record(walk, record, registers))
        return false;
    uint64_t pc = registers->value[RP_REG_PC];
    walk->is_stack_pointer_rough = !rp_walk_has_cfi_at(walk, pc - 1, &start);
    return could_have_called(walk, pc);
}
