#include "sampler/unwind/x86_64/derive.h"

#include "base/macros.h"
#include "sampler/unwind/x86_64/values.h"

#define MAX_PATHS 96
#define MAX_INSTRUCTIONS 4096
#define MAX_GENERATED_IN_LEAF 128
#define MAX_GENERATED_AFTER_CALL 16
#define MAX_STUB_INSTRUCTIONS 16
#define GENERATED_READ_SIZE 64 /* an observer outside keeps so much for after the process's end */
#define MAX_HELPER_INSTRUCTIONS 4096
#define MAX_HELPER_DEPTH 3
#define CALL_ALIGNMENT 16
#define WORD 8
#define RESULTS (1 << RP_X86_AX | 1 << RP_X86_DX)

static const uint8_t dwarf_numbers[RP_X86_REGISTER_COUNT] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                             8, 9, 10, 11, 12, 13, 14, 15};

struct path {
    uint64_t address;
    struct rp_values values;
    struct rp_value sp_at_calls[2]; /* the first and the last of those that may never return */
    uint16_t calls;
    uint16_t arguments_size; /* which its return pops, as in V8 */
    bool is_followed;
};

struct search {
    struct rp_reader reader;
    bool is_generated;
    int instructions_left, helper_instructions_left;
    size_t count;
    struct path *paths;
};

static void branch(struct search *search, const struct path *path, uint64_t address)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->paths[i].address == address &&
            (search->paths[i].is_followed || search->paths[i].calls <= path->calls))
            return;
    if (search->count == MAX_PATHS)
        return;
    search->paths[search->count] = *path;
    search->paths[search->count++].address = address;
}

/*
 * A helper is a function that plainly returns, so what follows a call to it is the caller's code.
 * Assembly calls those with any alignment. Adds the registers that it is seen to write.
 */
static bool is_helper(struct search *search, uint64_t address, int depth, uint16_t *writes)
{
    struct rp_reader *reader = &search->reader;
    uint64_t resumed = reader->address;
    struct rp_instruction code = {0};
    bool goes_on = !search->is_generated && depth < MAX_HELPER_DEPTH;
    for (reader->address = address; goes_on && code.flow != RP_FLOW_RETURN;) {
        /* A system call may be `exit`. */
        goes_on = search->helper_instructions_left-- > 0 && rp_instruction_read(reader, &code) &&
                  code.flow != RP_FLOW_INDIRECT_JUMP && code.flow != RP_FLOW_INDIRECT_CALL &&
                  !(code.map == 1 && code.opcode == 0x05) &&
                  (code.flow != RP_FLOW_CALL || is_helper(search, code.target, depth + 1, writes));
        *writes |= goes_on ? rp_instruction_writes(&code) : 0;
        if (code.flow == RP_FLOW_JUMP) {
            goes_on &= code.target >= reader->address || code.target < address; /* not a loop */
            reader->address = address = code.target;
        }
    }
    reader->address = resumed;
    reader->failed = false;
    return goes_on;
}

static bool is_aligned_with(struct rp_value sp, struct rp_value other)
{
    return sp.base != other.base || sp.base == RP_BASE_UNKNOWN ||
           (sp.offset - other.offset) % CALL_ALIGNMENT == 0;
}

/*
 * Notes the call, and returns whether the path may go on. Code that uses a register after a call
 * knows that the callee keeps it, so only results are lost. `target` is 0 for a pointer.
 */
static bool pass_call(struct search *search, struct path *path, uint64_t target, uint16_t *results)
{
    struct rp_value sp = path->values.registers[RP_X86_SP];
    uint16_t writes = 0;
    bool returns = target != 0 && is_helper(search, target, 0, &writes);
    *results = returns ? writes & RESULTS : RESULTS;
    if (returns)
        return true;
    if (path->calls++ == 0)
        path->sp_at_calls[0] = path->sp_at_calls[1] = sp;
    bool is_aligned =
        is_aligned_with(sp, path->sp_at_calls[0]) && is_aligned_with(sp, path->sp_at_calls[1]);
    path->sp_at_calls[1] = sp;
    return is_aligned;
}

/* Whether the path has just pushed the frame pointer, for a frame that it now makes. Undoes that.
 */
static bool enters_frame(struct path *path, const struct rp_instruction *code)
{
    struct rp_values *values = &path->values;
    if (!rp_instruction_sets_frame_pointer(code) || path->calls > 0 || values->store_count == 0)
        return false;
    struct rp_value pushed = rp_values_pop(values);
    return pushed.base == RP_X86_BP && pushed.offset == 0 && !pushed.is_loaded;
}

/* Whether the path gets to where the return address is on top of the stack. */
static bool follow(struct search *search, struct path *path)
{
    search->reader.address = path->address;
    search->reader.failed = false;
    struct rp_instruction code;
    while (search->instructions_left-- > 0 && rp_instruction_read(&search->reader, &code)) {
        uint16_t calls = path->calls, results;
        switch (code.flow) {
        case RP_FLOW_RETURN:
            path->arguments_size = (uint16_t)code.immediate;
            return true;
        case RP_FLOW_INDIRECT_JUMP: /* a tail call through the GOT, or a stub */
            return code.is_pc_relative && !search->is_generated;
        case RP_FLOW_JUMP:
            branch(search, path, code.target);
            return false;
        case RP_FLOW_BRANCH:
            rp_values_forget(&path->values, rp_instruction_writes(&code));
            branch(search, path, code.target);
            break;
        case RP_FLOW_CALL:
        case RP_FLOW_INDIRECT_CALL:
            if (!pass_call(search, path, code.target, &results))
                return false;
            rp_values_forget(&path->values, results);
            if (path->calls == calls)
                break;
            /* It may never return, so what follows waits until the other paths have been tried. */
            branch(search, path, search->reader.address);
            return false;
        case RP_FLOW_NEXT:
            if (search->is_generated && rp_instruction_sets_frame_pointer(&code))
                return enters_frame(path, &code);
            if (!rp_values_run(&path->values, &code))
                return false;
        }
    }
    return false;
}

/*
 * After a call that never returns, a path runs into the next function. That one starts with the
 * stack aligned as for a call, which shows at its return.
 */
static bool leaves_own_frame(const struct path *path, struct rp_value cfa)
{
    for (size_t i = 0; path->calls > 0 && i < RP_COUNT(path->sp_at_calls); i++) {
        struct rp_value sp = path->sp_at_calls[i];
        if (!is_aligned_with(cfa, sp) || (cfa.base == sp.base && cfa.offset <= sp.offset))
            return false;
    }
    return cfa.base != RP_X86_SP || cfa.offset >= WORD;
}

static void set_rule(struct rp_cfi_row *row, uint8_t number, struct rp_value value,
                     struct rp_value cfa)
{
    row->rules[number] = RP_RULE_UNDEFINED;
    if (value.is_loaded && value.base == cfa.base) {
        row->rules[number] = RP_RULE_AT_OFFSET;
        row->operands[number] = value.offset - cfa.offset;
    } else if (!value.is_loaded && value.offset == 0 && value.base < RP_X86_REGISTER_COUNT) {
        row->rules[number] = RP_RULE_IN_REGISTER;
        row->operands[number] = dwarf_numbers[value.base];
    }
}

static bool set_rules(struct path *path, struct rp_cfi *cfi)
{
    struct rp_values *values = &path->values;
    struct rp_value return_address = rp_values_pop(values), cfa = values->registers[RP_X86_SP];
    /* A return to what the path itself has put there is a jump. */
    if (!return_address.is_loaded || return_address.base != cfa.base ||
        return_address.offset != cfa.offset - WORD || !leaves_own_frame(path, cfa))
        return false;
    cfa.offset += path->arguments_size;
    cfi->return_register = RP_REG_PC;
    cfi->row = (struct rp_cfi_row){
        .cfa_register = cfa.base == RP_BASE_SAVED ? RP_CFA_IS_SAVED : dwarf_numbers[cfa.base],
        .cfa_operand = cfa.offset};
    set_rule(&cfi->row, RP_REG_PC, return_address, cfa);
    for (unsigned number = 0; number < RP_X86_REGISTER_COUNT; number++)
        if (number != RP_X86_SP)
            set_rule(&cfi->row, dwarf_numbers[number], values->registers[number], cfa);
    cfi->row.operands[RP_REG_SP] = values->saved_slot;
    return true;
}

static struct path *with_fewest_calls(struct search *search)
{
    struct path *best = NULL;
    for (struct path *path = search->paths; path < search->paths + search->count; path++)
        if (!path->is_followed && (!best || path->calls <= best->calls))
            best = path;
    return best;
}

bool rp_derive_rules(struct rp_memory *memory, uint64_t address, bool is_return, bool is_generated,
                     struct rp_cfi *cfi)
{
    struct path paths[MAX_PATHS]; /* not zeroed, since few are used */
    struct search search = {.is_generated = is_generated,
                            .instructions_left = !is_generated ? MAX_INSTRUCTIONS
                                                 : is_return   ? MAX_GENERATED_AFTER_CALL
                                                               : MAX_GENERATED_IN_LEAF,
                            .helper_instructions_left = MAX_HELPER_INSTRUCTIONS,
                            .count = 1,
                            .paths = paths};
    rp_reader_start(&search.reader, memory, address);
    if (is_generated)
        search.reader.read_size = GENERATED_READ_SIZE;
    paths[0] = (struct path){.address = address};
    rp_values_start(&paths[0].values);
    uint16_t results; /* the callee's own rules tell which it changes */
    if (is_return)
        pass_call(&search, paths, is_generated ? 0 : rp_arch_call_before(memory, address).stub,
                  &results);
    for (struct path *next; (next = with_fewest_calls(&search));) {
        struct path path = *next;
        next->is_followed = true;
        if (follow(&search, &path) && set_rules(&path, cfi))
            return true;
    }
    return false;
}

bool rp_derive_may_be_stub(struct rp_memory *memory, uint64_t address)
{
    enum { POP = 0x58, LEAVE = 0xc9 };
    struct rp_reader reader;
    struct rp_instruction code;
    rp_reader_start(&reader, memory, address);
    reader.read_size = GENERATED_READ_SIZE;
    for (int left = MAX_STUB_INSTRUCTIONS; left > 0 && rp_instruction_read(&reader, &code);
         left--) {
        if (code.flow == RP_FLOW_INDIRECT_JUMP || (code.map == 0 && code.opcode / 8 == POP / 8))
            return true;
        if ((code.flow != RP_FLOW_NEXT && code.flow != RP_FLOW_BRANCH) ||
            rp_instruction_pushes(&code) || rp_instruction_writes(&code) >> RP_X86_SP & 1 ||
            (code.map == 0 && code.opcode == LEAVE))
            return false;
    }
    return false;
}
