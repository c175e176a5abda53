#include "sampler/unwind/x86_64/instruction.h"

#define MAX_PREFIXES 14

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { ESCAPE = 0x0f, EVEX = 0x62, SHORT_OPERAND = 0x66, VEX3 = 0xc4, VEX2 = 0xc5, F3 = 0xf3 };

/*
 * What follows each opcode. A capital has a ModRM byte: M alone, B and Z with an immediate as
 * below, and T with one only as `test`. Immediates are b: 1 byte, w: 2, z: 4 or 2, and v: 8, 4
 * or 2. Then p is a prefix, r is REX, a dot is nothing, and x is not understood.
 */
static const char forms[2][257] = {
    "MMMMbzxxMMMMbzxxMMMMbzxxMMMMbzxxMMMMbzpxMMMMbzpxMMMMbzpxMMMMbzpx"
    "rrrrrrrrrrrrrrrr................xxxMppppzZbBxxxxbbbbbbbbbbbbbbbb"
    "BZxBMMMMMMMMMMMx..........x.xx..xxxx....bz......bbbbbbbbvvvvvvvv"
    "BBw.xxBZx.xxxxxxMMMMxxx.MMMMMMMMbbbbxxxxzzxbxxxxpxppx.TT..xx..MM",
    "MMxxx.xxxxxxxMxxMMMMMMMMMMMMMMMMxxxxxxxxMMMMMMMMx.xxxxxxxxxxxxxx"
    "MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMBBBBMMM.MMMMMMMM"
    "zzzzzzzzzzzzzzzzMMMMMMMMMMMMMMMMxx.MBMxxxxxMBMMMMMMMMMMMMxBMMMMM"
    "MMBMBBBM........MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMx",
};

/* Returns the bits that REX would have had. These prefixes hold them inverted. */
static uint8_t read_vex(struct rp_reader *reader, uint8_t first, struct rp_instruction *instruction)
{
    enum { IMPLIES_F3 = 2 };
    uint8_t fields = rp_read_byte(reader), operands = first == VEX2 ? fields : rp_read_byte(reader);
    reader->address += first == EVEX;
    instruction->has_vex = true;
    instruction->has_f3 = (operands & 3) == IMPLIES_F3;
    instruction->third = (operands >> 3 & 15) ^ 15;
    instruction->map = first == VEX2 ? 1 : fields & 7;
    reader->failed |= instruction->map == 0;
    return (fields >> 5 ^ 7) & (first == VEX2 ? REX_R : REX_R | REX_X | REX_B);
}

static void read_opcode(struct rp_reader *reader, uint8_t first, uint8_t *rex,
                        struct rp_instruction *instruction)
{
    instruction->opcode = first;
    if (first == VEX2 || first == VEX3 || first == EVEX) {
        *rex = read_vex(reader, first, instruction);
        instruction->opcode = rp_read_byte(reader);
    } else if (first == ESCAPE) {
        uint8_t second = rp_read_byte(reader);
        instruction->map = second == 0x38 ? 2 : second == 0x3a ? 3 : 1;
        instruction->opcode = instruction->map == 1 ? second : rp_read_byte(reader);
    }
}

static void read_modrm(struct rp_reader *reader, uint8_t rex, struct rp_instruction *instruction)
{
    uint8_t byte = rp_read_byte(reader), mode = byte >> 6, base = byte & 7;
    instruction->reg = (byte >> 3 & 7) | (rex & REX_R ? 8 : 0);
    instruction->rm = mode == 3 ? base | (rex & REX_B ? 8 : 0) : RP_X86_NO_REGISTER;
    if (mode == 3)
        return;
    bool has_index = false;
    instruction->is_pc_relative = mode == 0 && base == 5;
    if (base == 4) {
        byte = rp_read_byte(reader);
        base = byte & 7;
        has_index = (byte >> 3 & 7) != 4 || rex & REX_X;
    }
    bool has_base = mode != 0 || base != 5;
    if (has_base && !has_index)
        instruction->base = base | (rex & REX_B ? 8 : 0);
    if (mode != 0 || !has_base)
        instruction->displacement = (int32_t)rp_read_signed(reader, mode == 1 ? 1 : 4);
}

static enum rp_flow flow_of(const struct rp_instruction *code)
{
    enum { CALL = 2, JUMP = 4 };
    uint8_t opcode = code->opcode;
    if (code->map != 0)
        return code->map == 1 && opcode >> 4 == 8 ? RP_FLOW_BRANCH : RP_FLOW_NEXT;
    switch (opcode) {
    case 0xc2:
    case 0xc3:
        return RP_FLOW_RETURN;
    case 0xe8:
        return RP_FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return RP_FLOW_JUMP;
    case 0xff: /* each has a far form after it */
        return (code->reg & 6) == CALL   ? RP_FLOW_INDIRECT_CALL
               : (code->reg & 6) == JUMP ? RP_FLOW_INDIRECT_JUMP
                                         : RP_FLOW_NEXT;
    default:
        return opcode >> 4 == 7 || opcode / 4 == 0xe0 / 4 ? RP_FLOW_BRANCH : RP_FLOW_NEXT;
    }
}

static unsigned immediate_size(char form, const struct rp_instruction *instruction, bool is_short)
{
    unsigned full = is_short && !instruction->is_wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return instruction->is_wide ? 8 : full;
    case 'T':
        return instruction->reg % 8 > 1 ? 0 : instruction->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

bool rp_instruction_read(struct rp_reader *reader, struct rp_instruction *instruction)
{
    uint8_t byte = rp_read_byte(reader), rex = 0;
    bool is_short = false, has_f3 = false;
    for (int i = 0; i < MAX_PREFIXES && (forms[0][byte] == 'p' || forms[0][byte] == 'r'); i++) {
        is_short |= byte == SHORT_OPERAND;
        has_f3 |= byte == F3;
        rex = forms[0][byte] == 'r' ? byte : 0;
        byte = rp_read_byte(reader);
    }
    *instruction = (struct rp_instruction){.reg = RP_X86_NO_REGISTER,
                                           .third = RP_X86_NO_REGISTER,
                                           .base = RP_X86_NO_REGISTER,
                                           .is_wide = rex & REX_W,
                                           .has_rex = rex != 0,
                                           .has_f3 = has_f3};
    read_opcode(reader, byte, &rex, instruction);
    instruction->rm = (instruction->opcode & 7) | (rex & REX_B ? 8 : 0);
    const char *form = instruction->map == 2   ? "M"
                       : instruction->map == 3 ? "B"
                       : instruction->map > 3  ? "x"
                                               : &forms[instruction->map][instruction->opcode];
    if (*form >= 'A' && *form <= 'Z')
        read_modrm(reader, rex, instruction);
    unsigned size = immediate_size(*form, instruction, is_short);
    instruction->immediate = size > 0 ? rp_read_signed(reader, size) : 0;
    enum rp_flow flow = instruction->flow = flow_of(instruction);
    if (flow == RP_FLOW_BRANCH || flow == RP_FLOW_JUMP || flow == RP_FLOW_CALL)
        instruction->target = reader->address + (uint64_t)instruction->immediate;
    return !reader->failed && *form != 'x' && *form != 'p' && *form != 'r';
}

bool rp_instruction_pushes(const struct rp_instruction *code)
{
    return code->map == 0 && (code->opcode / 8 == 0x50 / 8 || code->opcode == 0x68 ||
                              code->opcode == 0x6a || (code->opcode == 0xff && code->reg % 8 == 6));
}

bool rp_instruction_sets_frame_pointer(const struct rp_instruction *code)
{
    return code->map == 0 && code->is_wide &&
           ((code->opcode == 0x89 && code->reg == RP_X86_SP && code->rm == RP_X86_BP) ||
            (code->opcode == 0x8b && code->reg == RP_X86_BP && code->rm == RP_X86_SP));
}
