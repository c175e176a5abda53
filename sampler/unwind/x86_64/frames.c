/* Frames on a CPU whose calls push their return address. */
#include <string.h>

#include "sampler/unwind/walk.h"
#include "sampler/unwind/x86_64/derive.h"
#include "sampler/unwind/x86_64/prologue.h"

#define ENTRY_REACH 128   /* a function this young may have pushed nothing */
#define PUSHED_FP_REACH 8 /* and this young, only the frame pointer */
#define MAX_CHECKED_WORDS 512
#define SIGNAL_REGISTERS 40 /* how far into a signal frame they lie */

enum opcode { PUSH_FP = 0x55, RET_AND_POP = 0xc2, RET = 0xc3 };

/* How far below the CFA the function's pushed registers reach. */
static uint64_t pushed_size(const struct rp_cfi *cfi)
{
    int64_t lowest = -(int64_t)RP_WORD;
    for (unsigned i = 0; i < RP_REG_COUNT; i++)
        if (cfi->row.rules[i] == RP_RULE_AT_OFFSET)
            lowest = RP_MIN(lowest, cfi->row.operands[i]);
    return (uint64_t)-lowest;
}

struct rp_return_slot rp_walk_return_slot(const struct rp_cfi *cfi)
{
    return (struct rp_return_slot){.above_locals = pushed_size(cfi) - RP_WORD,
                                   .below_cfa = RP_WORD};
}

/* A leaf without tables that has only just been called: a PLT stub, or the tail of clone. */
static bool step_from_entry(struct rp_walk *walk, struct rp_registers *registers)
{
    uint64_t pc = registers->value[RP_REG_PC], sp = registers->value[RP_REG_SP], word;
    for (uint64_t slot = sp; slot - sp <= RP_WORD; slot += RP_WORD) {
        const struct rp_site *site = rp_stack_read(walk->stepper.stack, slot, &word)
                                         ? rp_walk_call_site(walk, word, false)
                                         : NULL;
        uint64_t reach = slot == sp ? ENTRY_REACH : PUSHED_FP_REACH;
        if (site && (pc - site->call.stub < reach || pc - site->call.target < reach)) {
            /* It may have made its frame already. */
            uint64_t *fp = &registers->value[RP_REG_FP];
            if (slot != sp && *fp == sp)
                rp_stack_read(walk->stepper.stack, sp, fp);
            rp_register_set(registers, RP_REG_PC, word);
            rp_register_set(registers, RP_REG_SP, slot + RP_WORD);
            return true;
        }
    }
    return false;
}

/* `mov %rsp, %rbp` has two encodings. */
static bool sets_frame_pointer(const uint8_t *code)
{
    return memcmp(code, "\x48\x89\xe5", 3) == 0 || memcmp(code, "\x48\x8b\xec", 3) == 0;
}

/* Where the return address is, if the leaf is about to make its frame or to return. Else 0. */
static uint64_t return_slot_at_edge(struct rp_memory *memory, uint64_t pc, uint64_t sp)
{
    uint8_t code[4] = {0}, before;
    rp_memory_read(memory, pc, code, sizeof code);
    if (code[0] == RET || code[0] == RET_AND_POP ||
        (code[0] == PUSH_FP && sets_frame_pointer(code + 1)))
        return sp;
    bool has_pushed = sets_frame_pointer(code) && rp_memory_read_all(memory, pc - 1, &before, 1) &&
                      before == PUSH_FP;
    return has_pushed ? sp + RP_WORD : 0;
}

/* There, the frame pointer is the caller's. The code tells, even after a call through a pointer. */
static bool step_from_edge(struct rp_walk *walk, struct rp_registers *registers)
{
    uint64_t slot = return_slot_at_edge(walk->sites->memory, registers->value[RP_REG_PC],
                                        registers->value[RP_REG_SP]);
    uint64_t word;
    if (slot == 0 || !rp_stack_read(walk->stepper.stack, slot, &word) ||
        !rp_walk_call_site(walk, word, true))
        return false;
    rp_register_set(registers, RP_REG_PC, word);
    rp_register_set(registers, RP_REG_SP, slot + RP_WORD);
    return true;
}

/* Code without frame pointers leaves its caller's in the register, and following it skips one. */
static bool frame_pointer_is_callers(struct rp_walk *walk, uint64_t sp, uint64_t fp)
{
    uint64_t word;
    for (uint64_t slot = sp; slot < fp && slot - sp < MAX_CHECKED_WORDS * RP_WORD;
         slot += RP_WORD) {
        const struct rp_site *site = rp_stack_read(walk->stepper.stack, slot, &word)
                                         ? rp_walk_call_site(walk, word, false)
                                         : NULL;
        if (!site || !site->has_cfi || site->cfi.row.cfa_register != RP_REG_FP)
            continue;
        uint64_t target = site->call.target, start;
        if (site->call.kind == RP_CALL_INDIRECT || !rp_walk_has_cfi_at(walk, target, &start))
            return true;
    }
    return false;
}

static bool read_record(struct rp_walk *walk, uint64_t fp, uint64_t *saved_fp,
                        uint64_t *return_address)
{
    return rp_stack_read(walk->stepper.stack, fp, saved_fp) &&
           rp_stack_read(walk->stepper.stack, fp + RP_WORD, return_address);
}

static void leave_record(struct rp_registers *registers, uint64_t fp, uint64_t saved_fp,
                         uint64_t return_address)
{
    registers->known = 0;
    rp_register_set(registers, RP_REG_FP, saved_fp);
    rp_register_set(registers, RP_REG_SP, fp + 2 * RP_WORD);
    rp_register_set(registers, RP_REG_PC, return_address);
}

/* Whether the site's function has set a frame pointer of its own. It then has `locals`. */
static bool has_prologue(struct rp_walk *walk, struct rp_site *site)
{
    if (!site->was_sought && site->may_derive_rules)
        site->has_locals = rp_prologue_find(walk->sites->memory, site->address,
                                            site->module_serial == 0, &site->locals);
    site->was_sought = true;
    return site->has_locals;
}

/*
 * A blocked thread gives no frame pointer, but a frame of fixed size says where it points. In any
 * other, stale frames could not be told from the true one.
 */
static bool step_by_prologue(struct rp_walk *walk, struct rp_registers *registers, bool is_return)
{
    struct rp_site *site = rp_walk_site(walk, registers->value[RP_REG_PC], is_return);
    if (!has_prologue(walk, site) || !site->locals.is_exact)
        return false;
    uint64_t fp = registers->value[RP_REG_SP] + site->locals.size, saved_fp, return_address;
    /* Compilers may align the stack with one more word. */
    for (uint64_t last = fp + (site->module_serial != 0 ? RP_WORD : 0); fp <= last; fp += RP_WORD) {
        if (read_record(walk, fp, &saved_fp, &return_address) &&
            rp_walk_call_site(walk, return_address, true)) {
            leave_record(registers, fp, saved_fp, return_address);
            return true;
        }
    }
    return false;
}

/* `may_read_prologue` is for a call in a module, where the answer is cached. */
static bool step_by_frame_pointer(struct rp_walk *walk, struct rp_registers *registers,
                                  bool may_read_prologue)
{
    uint64_t sp = registers->value[RP_REG_SP], fp = registers->value[RP_REG_FP];
    uint64_t saved_fp, return_address, start;
    if (fp < sp || fp % RP_WORD != 0 || !read_record(walk, fp, &saved_fp, &return_address))
        return false;
    /* A call to a function that has tables did not make this frame. */
    const struct rp_site *site = rp_walk_call_site(walk, return_address, false);
    if (site && site->call.kind == RP_CALL_DIRECT &&
        rp_walk_has_cfi_at(walk, site->call.target, &start))
        return false;
    if (frame_pointer_is_callers(walk, sp, fp) &&
        !(may_read_prologue &&
          has_prologue(walk, rp_walk_site(walk, registers->value[RP_REG_PC], true))))
        return false;
    leave_record(registers, fp, saved_fp, return_address);
    return true;
}

/*
 * A callee's frame pointer does not always tell where its caller's stack ended: gcc realigns below
 * it, and HotSpot's interpreter extends it. Such a caller is better left by its own frame pointer.
 */
static bool prefers_frame_pointer(struct rp_walk *walk, struct rp_site *site,
                                  const struct rp_registers *registers, uint64_t cfa)
{
    return walk->is_stack_pointer_rough && site->cfi.row.cfa_register == RP_REG_SP &&
           site->cfi.row.rules[RP_REG_FP] == RP_RULE_AT_OFFSET &&
           rp_register_known(registers, RP_REG_FP) &&
           registers->value[RP_REG_FP] != cfa - 2 * RP_WORD &&
           (site->module_serial == 0 || has_prologue(walk, site));
}

/* An interpreter in generated code keeps a frame, and its return addresses follow no call. */
static bool is_in_interpreter(struct rp_walk *walk, const struct rp_registers *registers)
{
    uint64_t pc = registers->value[RP_REG_PC], sp = registers->value[RP_REG_SP], word;
    bool is_doubtful;
    return rp_register_known(registers, RP_REG_FP) &&
           registers->value[RP_REG_FP] - sp < RP_MAX_STACK_BYTES && pc - sp > RP_MAX_STACK_BYTES &&
           !rp_modules_find(walk->modules, pc, &is_doubtful) &&
           rp_memory_read_all(walk->sites->memory, pc, &word, sizeof word);
}

static bool step_by_code(struct rp_walk *walk, struct rp_site *site, struct rp_registers *registers)
{
    bool is_generated = site->module_serial == 0, is_leaf = !site->is_return;
    if (site->may_derive_rules && !site->was_examined)
        site->has_derived_rules = rp_derive_rules(walk->sites->memory, site->address,
                                                  site->is_return, is_generated, &site->cfi);
    site->was_examined = true;
    struct rp_registers caller;
    uint64_t cfa, sp = registers->value[RP_REG_SP];
    if (!site->has_derived_rules ||
        rp_step_find_cfa(&walk->stepper, &site->cfi, registers, &cfa) != RP_EVALUATED ||
        cfa <= sp || prefers_frame_pointer(walk, site, registers, cfa))
        return false;
    bool is_rough = site->cfi.row.cfa_register == RP_REG_FP;
    bool is_frameless = site->cfi.row.rules[RP_REG_FP] == RP_RULE_IN_REGISTER &&
                        site->cfi.row.operands[RP_REG_FP] == RP_REG_FP;
    rp_step_restore(&walk->stepper, &site->cfi, registers, cfa, &caller);
    if (!rp_register_known(&caller, RP_REG_PC) ||
        !(rp_walk_call_site(walk, caller.value[RP_REG_PC], true) ||
          (is_generated && is_leaf && is_frameless && is_in_interpreter(walk, &caller))))
        return false;
    *registers = caller;
    walk->is_stack_pointer_rough = is_rough;
    return true;
}

/* The word on top is then either the caller, whom other ways would skip, or a stale one. */
static bool may_be_in_stub(struct rp_walk *walk, const struct rp_registers *registers)
{
    uint64_t word;
    return rp_derive_may_be_stub(walk->sites->memory, registers->value[RP_REG_PC]) &&
           rp_stack_read(walk->stepper.stack, registers->value[RP_REG_SP], &word) &&
           rp_arch_call_before(walk->sites->memory, word).kind != RP_CALL_NONE;
}

bool rp_walk_step_without_tables(struct rp_walk *walk, struct rp_site *site,
                                 struct rp_registers *registers, bool is_return)
{
    /* Without the code, the frame pointer may be the caller's, and would skip it. */
    uint8_t byte;
    if (!is_return && site->module_serial == 0 &&
        (!rp_memory_read_all(walk->sites->memory, site->address, &byte, 1) ||
         may_be_in_stub(walk, registers)))
        return false;
    bool is_call_in_module = is_return && site->module_serial != 0;
    if (step_by_code(walk, site, registers))
        return true;
    bool was_rough = walk->is_stack_pointer_rough;
    walk->is_stack_pointer_rough = true;
    if (!is_return && (step_from_entry(walk, registers) || step_from_edge(walk, registers)))
        return true;
    return rp_register_known(registers, RP_REG_FP)
               ? step_by_frame_pointer(walk, registers, is_call_in_module)
               : !was_rough && step_by_prologue(walk, registers, is_return);
}

/* Only faulty tables leave a return address in a register here. */
enum rp_marker rp_walk_without_return_address(struct rp_walk *walk, struct rp_cfi leaf,
                                              uint64_t cfa)
{
    (void)walk, (void)leaf, (void)cfa;
    return RP_MARKER_UNKNOWN_CALLER;
}

/* musl's signal trampoline has no tables. Linux's signal frame lies at its stack pointer. */
void rp_site_complete(struct rp_sites *sites, struct rp_site *site)
{
    static const uint8_t trampoline[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t saved_at[RP_REG_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                   1,  2,  3,  4,  5, 6, 7,  16};
    uint8_t code[sizeof trampoline];
    if (site->has_cfi || site->module_serial == 0 || !site->may_derive_rules ||
        !rp_memory_read_all(sites->memory, site->address, code, sizeof code) ||
        memcmp(code, trampoline, sizeof code) != 0)
        return;
    site->has_cfi = true;
    site->cfi = (struct rp_cfi){.function_start = site->address,
                                .function_size = sizeof code,
                                .row.cfa_register = RP_REG_SP,
                                .return_register = RP_REG_PC,
                                .is_signal_frame = true};
    for (unsigned number = 0; number < RP_REG_COUNT; number++) {
        site->cfi.row.rules[number] = RP_RULE_AT_OFFSET;
        site->cfi.row.operands[number] = (int32_t)(SIGNAL_REGISTERS + saved_at[number] * RP_WORD);
    }
}
