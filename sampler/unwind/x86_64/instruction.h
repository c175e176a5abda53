/*
 * This decodes as much of an x86-64 instruction as it takes to follow code and its stack pointer.
 * derive.c calls it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_X86_64_INSTRUCTION_H
#define RP_SAMPLER_UNWIND_X86_64_INSTRUCTION_H

#include "sampler/unwind/reader.h"

/* Registers have the CPU's numbers here, which are not DWARF's. */
#define RP_X86_SP 4
#define RP_X86_NO_REGISTER 16

struct rp_instruction {
    uint8_t map; /* 0 for the one-byte opcodes, 1 after 0F, and so on */
    uint8_t opcode;
    uint8_t reg; /* ModRM's field, which may extend the opcode */
    uint8_t rm;  /* the other register operand, or the one in the opcode */
    bool is_wide;
    int64_t immediate;
};

/* Moves the reader past the instruction. False if it is not one that compilers write. */
bool rp_instruction_read(struct rp_reader *reader, struct rp_instruction *instruction);

#endif
