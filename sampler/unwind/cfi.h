/*
 * This finds, in a module's .eh_frame, the rules that lead from an address to its caller's
 * registers. The cache of sites calls it on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_CFI_H
#define RP_SAMPLER_UNWIND_CFI_H

#include "arch.h"

/* The CFA is the stack pointer's value just before the call. */
enum rp_rule {
    RP_RULE_UNCHANGED,
    RP_RULE_UNDEFINED,
    RP_RULE_AT_OFFSET, /* from the CFA */
    RP_RULE_IS_OFFSET,
    RP_RULE_IN_REGISTER,
    RP_RULE_AT_EXPRESSION, /* the operand is its distance from rp_cfi.fde */
    RP_RULE_IS_EXPRESSION,
};

#define RP_CFA_IS_EXPRESSION UINT8_MAX
/* An offset from the word that lies operands[RP_REG_SP] above the stack pointer. */
#define RP_CFA_IS_SAVED (UINT8_MAX - 1)

struct rp_cfi_row {
    int32_t cfa_operand; /* an offset from cfa_register, or an expression */
    int32_t operands[RP_REG_COUNT];
    uint8_t rules[RP_REG_COUNT];
    uint8_t cfa_register;
};

struct rp_cfi {
    struct rp_memory *tables; /* what holds the FDE */
    uint64_t fde, function_start;
    uint32_t function_size;
    uint32_t frame_setup; /* how far into the function the CFA left the stack pointer */
    struct rp_cfi_row row;
    uint8_t return_register;
    bool is_signal_frame;
};

/* False when the tables do not cover `address`, or cannot be read or understood. */
bool rp_cfi_find(struct rp_memory *memory, uint64_t eh_frame_hdr, uint64_t address,
                 struct rp_cfi *cfi);

/* Where the function starts that the FDE at `fde` describes. 0 for an empty or unreadable one. */
uint64_t rp_cfi_function_start(struct rp_memory *memory, uint64_t fde);

#endif
