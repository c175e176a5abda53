#include "sampler/unwind/x86_64/derive.h"

#include "base/macros.h"
#include "sampler/unwind/x86_64/instruction.h"

#define MAX_PATHS 96
#define MAX_INSTRUCTIONS 2048
#define MAX_FRAME_SIZE (1 << 20)
#define CALL_ALIGNMENT 16
#define WORD 8
#define NOWHERE INT32_MIN

/* The registers that a function must restore, by the CPU's number and by DWARF's. */
static const uint8_t saved_registers[][2] = {{3, 3},   {5, 6},   {12, 12},
                                             {13, 13}, {14, 14}, {15, 15}};
#define SAVED_COUNT RP_COUNT(saved_registers)

/* Places on the stack count from the stack pointer at the start. */
struct path {
    uint64_t address;
    int32_t sp;
    int32_t sp_at_call; /* of the first call, or NOWHERE */
    int32_t pushed_at[SAVED_COUNT], popped_from[SAVED_COUNT];
    uint16_t calls;
    bool is_followed;
};

struct search {
    struct rp_reader reader;
    unsigned instructions;
    size_t count;
    struct path paths[MAX_PATHS];
};

enum flow { GOES_ON, ENDS, RETURNS };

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

static enum flow move_sp(struct path *path, int64_t distance)
{
    if (distance > MAX_FRAME_SIZE - path->sp || distance < -MAX_FRAME_SIZE - path->sp)
        return ENDS;
    path->sp += (int32_t)distance;
    return GOES_ON;
}

static enum flow push(struct path *path, uint8_t number)
{
    for (size_t i = 0; i < SAVED_COUNT; i++)
        if (saved_registers[i][0] == number && path->pushed_at[i] == NOWHERE)
            path->pushed_at[i] = path->sp - WORD;
    return move_sp(path, -WORD);
}

static enum flow pop(struct path *path, uint8_t number)
{
    for (size_t i = 0; i < SAVED_COUNT; i++) {
        if (saved_registers[i][0] != number)
            continue;
        if (path->pushed_at[i] != path->sp)
            path->popped_from[i] = path->sp;
        path->pushed_at[i] = NOWHERE;
    }
    return number == RP_X86_SP ? ENDS : move_sp(path, WORD);
}

/* A call may never return, so what follows it waits until the other paths have been tried. */
static enum flow call(struct search *search, struct path *path)
{
    if (path->sp_at_call == NOWHERE)
        path->sp_at_call = path->sp;
    path->calls++;
    if ((path->sp - path->sp_at_call) % CALL_ALIGNMENT == 0)
        branch(search, path, search->reader.address);
    return ENDS;
}

/* Any change of the stack pointer but by a constant ends the path. */
static enum flow compute(struct path *path, const struct rp_instruction *code)
{
    enum { ADD = 0, SUB = 5, CMP = 7 };
    bool has_constant = code->opcode == 0x81 || code->opcode == 0x83;
    bool compares = code->opcode == 0x39 || code->opcode == 0x3b || code->opcode == 0x85 ||
                    (has_constant && code->reg == CMP);
    bool writes_reg =
        (code->opcode < 0x40 && (code->opcode & 2)) || code->opcode == 0x8b || code->opcode == 0x8d;
    bool writes_sp =
        writes_reg ? code->reg == RP_X86_SP
                   : code->rm == RP_X86_SP || (code->opcode == 0x87 && code->reg == RP_X86_SP);
    if (!code->is_wide || compares || !writes_sp)
        return GOES_ON;
    if (!has_constant || (code->reg != ADD && code->reg != SUB))
        return ENDS;
    return move_sp(path, code->reg == ADD ? code->immediate : -code->immediate);
}

static enum flow run(struct search *search, struct path *path, const struct rp_instruction *code)
{
    enum { GROUP_CALL = 2, GROUP_PUSH = 6 };
    uint8_t opcode = code->opcode, extension = code->reg % 8;
    bool is_conditional = code->map == 0 ? opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2
                                         : code->map == 1 && opcode >> 4 == 8;
    bool is_jump = code->map == 0 && (opcode == 0xe9 || opcode == 0xeb);
    if (is_conditional || is_jump)
        branch(search, path, search->reader.address + (uint64_t)code->immediate);
    if (is_conditional || is_jump || code->map != 0)
        return is_jump ? ENDS : GOES_ON;
    if (opcode >> 4 == 5)
        return opcode & 8 ? pop(path, code->rm) : push(path, code->rm);
    switch (opcode) {
    case 0x68:
    case 0x6a:
        return push(path, RP_X86_NO_REGISTER);
    case 0xc3:
        return RETURNS;
    case 0xc2: /* a return that pops more, and `leave` */
    case 0xc9:
        return ENDS;
    case 0xe8:
        return call(search, path);
    case 0xff:
        return extension < GROUP_CALL    ? GOES_ON
               : extension == GROUP_CALL ? call(search, path)
               : extension == GROUP_PUSH ? push(path, RP_X86_NO_REGISTER)
                                         : ENDS;
    default:
        return compute(path, code);
    }
}

/*
 * After a call that never returns, a path runs into the next function. That one starts with the
 * stack aligned as for a call, which shows at its return.
 */
static bool follow(struct search *search, struct path *path)
{
    search->reader.address = path->address;
    search->reader.failed = false;
    enum flow flow = GOES_ON;
    struct rp_instruction code;
    while (flow == GOES_ON && search->instructions++ < MAX_INSTRUCTIONS &&
           rp_instruction_read(&search->reader, &code))
        flow = run(search, path, &code);
    return flow == RETURNS && path->sp >= 0 &&
           (path->sp_at_call == NOWHERE ||
            (path->sp > path->sp_at_call &&
             (path->sp + WORD - path->sp_at_call) % CALL_ALIGNMENT == 0));
}

static struct path *with_fewest_calls(struct search *search)
{
    struct path *best = NULL;
    for (struct path *path = search->paths; path < search->paths + search->count; path++)
        if (!path->is_followed && (!best || path->calls <= best->calls))
            best = path;
    return best;
}

static void set_rules(const struct path *path, struct rp_cfi *cfi)
{
    int32_t cfa = path->sp + WORD;
    *cfi = (struct rp_cfi){.row = {.cfa_register = RP_REG_SP, .cfa_operand = cfa},
                           .return_register = RP_REG_PC};
    cfi->row.rules[RP_REG_PC] = RP_RULE_AT_OFFSET;
    cfi->row.operands[RP_REG_PC] = -WORD;
    for (size_t i = 0; i < SAVED_COUNT; i++) {
        if (path->popped_from[i] == NOWHERE)
            continue;
        cfi->row.rules[saved_registers[i][1]] = RP_RULE_AT_OFFSET;
        cfi->row.operands[saved_registers[i][1]] = path->popped_from[i] - cfa;
    }
}

bool rp_derive_rules(struct rp_memory *memory, uint64_t address, bool is_return, struct rp_cfi *cfi)
{
    struct search search = {.count = 1};
    rp_reader_start(&search.reader, memory, address);
    search.paths[0] = (struct path){.address = address, .sp_at_call = is_return ? 0 : NOWHERE};
    for (size_t i = 0; i < SAVED_COUNT; i++)
        search.paths[0].pushed_at[i] = search.paths[0].popped_from[i] = NOWHERE;
    for (struct path *next; (next = with_fewest_calls(&search));) {
        struct path path = *next;
        next->is_followed = true;
        if (follow(&search, &path)) {
            set_rules(&path, cfi);
            return true;
        }
    }
    return false;
}
