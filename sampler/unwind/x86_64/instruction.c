#include "sampler/unwind/x86_64/instruction.h"

#define MAX_PREFIXES 14

enum { REX_B = 1, REX_R = 4, REX_W = 8 };
enum { ESCAPE = 0x0f, EVEX = 0x62, SHORT_OPERAND = 0x66, VEX3 = 0xc4, VEX2 = 0xc5 };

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

static void read_opcode(struct rp_reader *reader, uint8_t first, struct rp_instruction *instruction)
{
    instruction->opcode = first;
    if (first == VEX2 || first == VEX3 || first == EVEX) {
        uint64_t fields = rp_read_unsigned(reader, first == VEX2 ? 1 : first == VEX3 ? 2 : 3);
        instruction->map = first == VEX2 ? 1 : fields & 7;
        reader->failed |= instruction->map == 0;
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
    if (base == 4)
        base = rp_read_byte(reader) & 7;
    reader->address += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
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
    bool is_short = false;
    for (int i = 0; i < MAX_PREFIXES && (forms[0][byte] == 'p' || forms[0][byte] == 'r'); i++) {
        is_short |= byte == SHORT_OPERAND;
        rex = forms[0][byte] == 'r' ? byte : 0;
        byte = rp_read_byte(reader);
    }
    *instruction = (struct rp_instruction){.reg = RP_X86_NO_REGISTER,
                                           .rm = (byte & 7) | (rex & REX_B ? 8 : 0),
                                           .is_wide = rex & REX_W};
    read_opcode(reader, byte, instruction);
    const char *form = instruction->map == 2   ? "M"
                       : instruction->map == 3 ? "B"
                       : instruction->map > 3  ? "x"
                                               : &forms[instruction->map][instruction->opcode];
    if (*form >= 'A' && *form <= 'Z')
        read_modrm(reader, rex, instruction);
    unsigned size = immediate_size(*form, instruction, is_short);
    instruction->immediate = size > 0 ? rp_read_signed(reader, size) : 0;
    return !reader->failed && *form != 'x' && *form != 'p' && *form != 'r';
}
