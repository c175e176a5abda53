/* Which general registers an instruction writes. A doubt counts as a write. */
#include "sampler/unwind/x86_64/instruction.h"

enum { AX = 1 << RP_X86_AX, CX = 1 << RP_X86_CX, DX = 1 << RP_X86_DX, BX = 1 << RP_X86_BX };
enum { SI = 1 << RP_X86_SI, DI = 1 << RP_X86_DI, R11 = 1 << 11 };

/*
 * For the one-byte opcodes and those after 0F. R is ModRM's register, M its other operand, and X
 * both; small letters are their low bytes. A is %rax, a dot is none, and ? is decided below.
 */
static const char targets[2][257] = {
    "mMrRAA..mMrRAA..mMrRAA..mMrRAA..mMrRAA..mMrRAA..mMrRAA.........."
    "........................MMMMMMMM...R.....R.R...................."
    "??.?..xXmMrRMR..????????A?.....A....????..??????mmmmmmmmMMMMMMMM"
    "mM....mM........mMmM...A.......A???...................??......??",
    "M?...?......................................RR...?.............."
    "RRRRRRRRRRRRRRRRR.......................................RR....?."
    "................mmm?mmmmmmmmmmmm..?.MM.....MMM?R??.M..RRR.MMRRRR"
    "xX...R.?MMMMMMMM.......R........................................",
};

/* RP_X86_NO_REGISTER is a bit that the result has no room for. */
static unsigned whole(uint8_t number)
{
    return 1u << number;
}

/* Without REX, the numbers 4 to 7 are %ah to %bh. */
static unsigned low_byte(const struct rp_instruction *code, uint8_t number)
{
    return whole(!code->has_rex && number / 4 == 1 ? number - 4 : number);
}

static unsigned of_one_byte_opcode(const struct rp_instruction *code)
{
    enum { CMP = 7, NOT = 2, MUL = 4, DEC = 1 };
    unsigned opcode = code->opcode, extension = code->reg % 8;
    unsigned operand = opcode & 1 ? whole(code->rm) : low_byte(code, code->rm);
    if (opcode <= 0x83)
        return extension == CMP ? 0 : operand;
    if (opcode <= 0x97)
        return code->rm == RP_X86_AX ? 0 : AX | whole(code->rm);
    if (opcode <= 0xe2)
        return opcode == 0x99 ? DX : opcode <= 0xaf ? AX | CX | SI | DI : CX;
    if (opcode <= 0xf7)
        return extension >= MUL ? AX | DX : extension >= NOT ? operand : 0;
    return extension <= DEC ? operand : 0;
}

static unsigned of_two_byte_opcode(const struct rp_instruction *code)
{
    switch (code->opcode) {
    case 0x05: /* syscall */
        return AX | CX | R11;
    case 0x7e: /* movd, or movq between vectors */
        return code->has_f3 ? 0 : whole(code->rm);
    case 0x93: /* kmov, or setae */
        return code->has_vex ? whole(code->reg) : low_byte(code, code->rm);
    case 0xae: /* rdfsbase, or a fence */
        return code->has_f3 ? whole(code->rm) : 0;
    case 0xb0:
    case 0xb1:
    case 0xc7: /* cmpxchg and rdrand */
        return AX | DX | whole(code->rm);
    default: /* cpuid, rdtsc and their kin */
        return AX | CX | DX | (code->opcode == 0xa2 ? BX : 0);
    }
}

static unsigned of_three_byte_opcode(const struct rp_instruction *code)
{
    unsigned opcode = code->opcode;
    if (code->map == 3 && opcode < 0xf0) /* pextr and pcmpistri */
        return opcode / 4 == 0x14 / 4 ? whole(code->rm) : opcode / 4 == 0x60 / 4 ? CX : 0;
    /* From there on lie crc32, movbe and the operations on bits. */
    return opcode < 0xf0    ? 0
           : opcode == 0xf3 ? whole(code->third)
                            : whole(code->reg) | (opcode == 0xf6 ? whole(code->third) : 0);
}

static unsigned written(const struct rp_instruction *code)
{
    if (code->map > 1)
        return of_three_byte_opcode(code);
    switch (targets[code->map][code->opcode]) {
    case 'A':
        return AX;
    case 'R':
        return whole(code->reg);
    case 'M':
        return whole(code->rm);
    case 'X':
        return whole(code->reg) | whole(code->rm);
    case 'r':
        return low_byte(code, code->reg);
    case 'm':
        return low_byte(code, code->rm);
    case 'x':
        return low_byte(code, code->reg) | low_byte(code, code->rm);
    case '?':
        return code->map == 0 ? of_one_byte_opcode(code) : of_two_byte_opcode(code);
    default:
        return 0;
    }
}

uint16_t rp_instruction_writes(const struct rp_instruction *code)
{
    return (uint16_t)written(code);
}
