/*
 * These are the registers and the stack along one path through code, each in terms of the registers
 * at the path's start. derive.c runs instructions on them, on the sampler's thread.
 */
#ifndef RP_SAMPLER_UNWIND_X86_64_VALUES_H
#define RP_SAMPLER_UNWIND_X86_64_VALUES_H

#include "sampler/unwind/x86_64/instruction.h"

#define RP_MAX_STORES 16

/* A value's base is a register at the start, or one of these. */
enum {
    RP_BASE_UNKNOWN = RP_X86_NO_REGISTER,
    RP_BASE_ALIGNED, /* the stack pointer after the path has rounded it down */
    RP_BASE_SAVED,   /* the word at `saved_slot` */
};

struct rp_value {
    signed offset : 26;
    unsigned base : 5;
    unsigned is_loaded : 1; /* it is the word that lay at that address at the start */
};

struct rp_values {
    struct rp_value registers[RP_X86_REGISTER_COUNT];
    int32_t saved_slot; /* from the stack pointer at the start, where it is reloaded from */
    uint8_t store_count;
    bool is_aligned, is_reloaded;
    struct {
        struct rp_value address, value;
    } stores[RP_MAX_STORES];
};

void rp_values_start(struct rp_values *values);

/* For any instruction but a call or a return. False when the values cannot be followed further. */
bool rp_values_run(struct rp_values *values, const struct rp_instruction *code);

/* `registers` has a bit for each. */
void rp_values_forget(struct rp_values *values, uint16_t registers);

/* Takes a word off the stack. */
struct rp_value rp_values_pop(struct rp_values *values);

#endif
