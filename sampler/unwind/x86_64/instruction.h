/*
 * This decodes as much of an x86-64 instruction as it takes to follow code and its stack pointer.
 * The readers of code without tables call it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_X86_64_INSTRUCTION_H
#define RP_SAMPLER_UNWIND_X86_64_INSTRUCTION_H

#include "sampler/unwind/reader.h"

/* Registers have the CPU's numbers here, which are not DWARF's. */
enum { RP_X86_AX, RP_X86_CX, RP_X86_DX, RP_X86_BX, RP_X86_SP, RP_X86_BP, RP_X86_SI, RP_X86_DI };
#define RP_X86_REGISTER_COUNT 16
#define RP_X86_NO_REGISTER RP_X86_REGISTER_COUNT

enum rp_flow {
    RP_FLOW_NEXT,
    RP_FLOW_BRANCH,
    RP_FLOW_JUMP,
    RP_FLOW_INDIRECT_JUMP,
    RP_FLOW_CALL,
    RP_FLOW_INDIRECT_CALL,
    RP_FLOW_RETURN,
};

struct rp_instruction {
    uint8_t map; /* 0 for the one-byte opcodes, 1 after 0F, and so on */
    uint8_t opcode;
    uint8_t reg;   /* ModRM's field, which may extend the opcode */
    uint8_t rm;    /* the other register operand, or the one in the opcode */
    uint8_t third; /* VEX's */
    uint8_t base;  /* of a memory operand that is only a register and a displacement */
    bool is_wide, has_rex, has_vex, has_f3, is_pc_relative;
    enum rp_flow flow;
    int32_t displacement;
    int64_t immediate;
    uint64_t target; /* of a branch, a jump or a call */
};

/* Moves the reader past the instruction. False if it is not one that compilers write. */
bool rp_instruction_read(struct rp_reader *reader, struct rp_instruction *instruction);

/* A bit for each general register that it may write. What pushes and calls do is left out. */
uint16_t rp_instruction_writes(const struct rp_instruction *code);

bool rp_instruction_pushes(const struct rp_instruction *code);

/* Whether it is `mov %rsp, %rbp`. */
bool rp_instruction_sets_frame_pointer(const struct rp_instruction *code);

#endif
