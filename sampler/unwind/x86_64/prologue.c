#include "sampler/unwind/x86_64/prologue.h"

#include <string.h>

#include "base/macros.h"
#include "sampler/unwind/x86_64/instruction.h"

#define REACH (64 * RP_KIB)
#define GENERATED_REACH (4 * RP_KIB) /* it is read anew each time */
#define SETUP_SIZE 3
#define MAX_BEFORE_SETUP 32 /* gcc mixes other instructions into a prologue */
#define WORD 8
#define CALLEE_SAVED (1u << RP_X86_BX | 15u << 12)

enum { PUSH_FP = 0x55, POP = 0x58, LEAVE = 0xc9 };

struct sweep {
    struct rp_reader reader;
    uint64_t limit, furthest_target;
    bool may_switch, has_switch, has_frame;
    /* Of the instructions since the last call or jump. */
    bool is_prologue, has_left_frame, follows_call, is_padding;
    uint32_t pushed_size;
    /* Of the prologue. */
    unsigned saved_registers;
    bool takes_locals;
};

static bool moves_stack_pointer(const struct rp_instruction *code)
{
    return rp_instruction_pushes(code) || rp_instruction_writes(code) >> RP_X86_SP & 1;
}

static bool is_nop(const struct rp_instruction *code)
{
    return code->map == 0 ? code->opcode == 0x90 : code->map == 1 && code->opcode / 2 == 0x1e / 2;
}

static void note_stack(struct sweep *sweep, const struct rp_instruction *code)
{
    unsigned pushed = code->opcode >> 4 == 5 ? 1u << code->rm : 0;
    if (!rp_instruction_pushes(code))
        sweep->takes_locals |= sweep->is_prologue && moves_stack_pointer(code);
    else if (sweep->is_prologue && pushed & CALLEE_SAVED & ~sweep->saved_registers)
        sweep->saved_registers |= pushed;
    else
        sweep->pushed_size += WORD;
    sweep->has_left_frame |=
        code->map == 0 &&
        (code->opcode == LEAVE || (code->opcode / 8 == POP / 8 && code->rm == RP_X86_BP));
}

/* Whether the function goes on after a call, a jump or a return. */
static bool note_flow(struct sweep *sweep, const struct rp_instruction *code)
{
    bool is_call = code->flow == RP_FLOW_CALL || code->flow == RP_FLOW_INDIRECT_CALL;
    if (!is_call && !sweep->has_left_frame) { /* else it is a tail call */
        sweep->has_switch |= sweep->may_switch && code->flow == RP_FLOW_INDIRECT_JUMP;
        if (code->target < sweep->limit)
            sweep->furthest_target = RP_MAX(sweep->furthest_target, code->target);
    }
    sweep->is_prologue = sweep->has_left_frame = false;
    sweep->pushed_size = 0;
    sweep->follows_call = is_call;
    return is_call || code->flow == RP_FLOW_BRANCH || sweep->has_switch ||
           sweep->furthest_target >= sweep->reader.address;
}

/* Reads one instruction. False when the function has ended, where the reader then stands. */
static bool advance(struct sweep *sweep)
{
    struct rp_reader *reader = &sweep->reader;
    uint64_t at = reader->address;
    struct rp_instruction code;
    if (at >= sweep->limit)
        return false;
    if (!rp_instruction_read(reader, &code)) { /* a trap, most likely */
        reader->address = RP_MAX(at, sweep->furthest_target);
        return reader->address > at && !reader->failed;
    }
    /* The last call never returned if padding and another prologue follow it. */
    bool sets_up = rp_instruction_sets_frame_pointer(&code);
    if ((sets_up && sweep->has_frame) ||
        (sweep->is_padding && moves_stack_pointer(&code) && sweep->furthest_target < at)) {
        reader->address = at;
        return false;
    }
    sweep->has_frame |= sets_up;
    sweep->is_padding = is_nop(&code) && (sweep->follows_call || sweep->is_padding) &&
                        (reader->address % 16 == 0 || code.opcode != 0x90);
    sweep->follows_call = false;
    note_stack(sweep, &code);
    return code.flow == RP_FLOW_NEXT || note_flow(sweep, &code);
}

/* Where the last `mov %rsp, %rbp` lies that ends by `end`, from `lowest` on. Else 0. */
static uint64_t find_setup(struct rp_memory *memory, uint64_t lowest, uint64_t end)
{
    enum { STEP = 1024 };
    uint8_t code[STEP + SETUP_SIZE];
    for (uint64_t at = (end - 1) / STEP * STEP; at != 0 && at + STEP > lowest; at -= STEP) {
        size_t size = rp_memory_read(memory, at, code, RP_MIN(STEP + SETUP_SIZE - 1, end - at));
        if (size == 0)
            break;
        for (size_t i = size; i >= SETUP_SIZE; i--)
            if (memcmp(code + i - SETUP_SIZE, "\x48\x89\xe5", SETUP_SIZE) == 0 ||
                memcmp(code + i - SETUP_SIZE, "\x48\x8b\xec", SETUP_SIZE) == 0)
                return at + i - SETUP_SIZE;
    }
    return 0;
}

/* The `push %rbp` that leads straight to `setup`, or 0. */
static uint64_t find_push(struct rp_reader *reader, uint64_t setup)
{
    for (uint64_t at = setup - 1; setup - at <= MAX_BEFORE_SETUP; at--) {
        reader->address = at;
        reader->failed = false;
        if (rp_read_byte(reader) != PUSH_FP)
            continue;
        struct rp_instruction code;
        bool is_straight = true;
        while (is_straight && reader->address < setup)
            is_straight = rp_instruction_read(reader, &code) && code.flow == RP_FLOW_NEXT &&
                          !moves_stack_pointer(&code);
        if (is_straight && reader->address == setup)
            return at;
    }
    return 0;
}

bool rp_prologue_find(struct rp_memory *memory, uint64_t address, bool is_generated,
                      struct rp_locals *locals)
{
    uint64_t reach = is_generated ? GENERATED_REACH : REACH;
    uint64_t setup = find_setup(memory, address - RP_MIN(address, reach), address);
    struct sweep sweep = {.limit = setup + REACH, .may_switch = !is_generated, .is_prologue = true};
    rp_reader_start(&sweep.reader, memory, setup);
    uint64_t push = setup ? find_push(&sweep.reader, setup) : 0;
    if (push == 0)
        return false;
    rp_reader_start(&sweep.reader, memory, setup);
    bool holds_address = false;
    uint32_t arguments_size = 0;
    for (bool goes_on = true; goes_on;) {
        uint32_t pushed_size = sweep.pushed_size;
        goes_on = advance(&sweep);
        if (goes_on && sweep.reader.address == address) {
            holds_address = !sweep.has_left_frame;
            arguments_size = pushed_size;
        }
    }
    if (!holds_address)
        return false;
    uint64_t end = sweep.reader.address;
    *locals = rp_arch_locals(memory, push, end, setup + SETUP_SIZE);
    locals->size = (sweep.takes_locals ? locals->size : 0) + arguments_size;
    for (unsigned left = sweep.saved_registers; left != 0; left &= left - 1)
        locals->size += WORD;
    return true;
}
