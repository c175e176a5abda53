/*
 * These functions decode the few A64 instructions that matter to a stack. The unwinder calls them
 * on the sampler's thread, and the exporter on its own. They keep no state.
 */
#ifndef RP_BASE_A64_H
#define RP_BASE_A64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_A64_SIZE UINT64_C(4)
#define RP_A64_SVC 0xd4000001 /* svc #0 */
#define RP_A64_LONGEST_STUB 6

static inline int64_t rp_a64_signed(uint32_t code, unsigned shift, unsigned bits)
{
    int64_t sign = INT64_C(1) << (bits - 1);
    return ((code >> shift & (2 * sign - 1)) ^ sign) - sign;
}

static inline unsigned rp_a64_destination(uint32_t code)
{
    return code & 31;
}

static inline unsigned rp_a64_base(uint32_t code)
{
    return code >> 5 & 31;
}

/* bl */
static inline bool rp_a64_is_call(uint32_t code)
{
    return code >> 26 == 0x25;
}

/* blr, and its forms that authenticate */
static inline bool rp_a64_is_indirect_call(uint32_t code)
{
    return (code & 0xfefff000) == 0xd63f0000;
}

/* b */
static inline bool rp_a64_is_jump(uint32_t code)
{
    return code >> 26 == 0x05;
}

/* br, and its forms that authenticate */
static inline bool rp_a64_is_indirect_jump(uint32_t code)
{
    return (code & 0xfefff000) == 0xd61f0000;
}

/* ret, retaa and retab */
static inline bool rp_a64_is_return(uint32_t code)
{
    return code == 0xd65f03c0 || (code & ~0x400u) == 0xd65f0bff;
}

/* Where a b, bl, b.cond, cbz, cbnz, tbz or tbnz at `address` goes, or 0. */
static inline uint64_t rp_a64_target(uint32_t code, uint64_t address)
{
    if (rp_a64_is_jump(code) || rp_a64_is_call(code))
        return address + RP_A64_SIZE * (uint64_t)rp_a64_signed(code, 0, 26);
    if (code >> 24 == 0x54 || (code & 0x7e000000) == 0x34000000)
        return address + RP_A64_SIZE * (uint64_t)rp_a64_signed(code, 5, 19);
    if ((code & 0x7e000000) == 0x36000000)
        return address + RP_A64_SIZE * (uint64_t)rp_a64_signed(code, 5, 14);
    return 0;
}

/* Whether this is `add to, from, #amount`, or the like with sub or mov. 31 is the stack pointer. */
static inline bool rp_a64_adds(uint32_t code, unsigned to, unsigned from, int64_t *amount)
{
    *amount = (int64_t)(code >> 10 & 0xfff) << (code >> 22 & 1 ? 12 : 0);
    if (code >> 30 & 1)
        *amount = -*amount;
    return (code & 0xbf800000) == 0x91000000 && rp_a64_destination(code) == to &&
           rp_a64_base(code) == from;
}

/* Whether an add, sub, mov, and or addvl writes to the stack pointer. */
static inline bool rp_a64_computes_stack_pointer(uint32_t code)
{
    return rp_a64_destination(code) == 31 &&
           ((code & 0xbf800000) == 0x91000000 || (code & 0xbfe00000) == 0x8b200000 ||
            (code & 0xff800000) == 0x92000000 || (code & 0xffa0f800) == 0x04205000);
}

/*
 * A stub is [bti c] adrp x16; ldr x17, [x16, #offset]; add x16; [autia1716] br x17. Apple's loads
 * into x16, and does not add. Returns the address of the slot that it jumps through, or 0.
 */
static inline uint64_t rp_a64_stub_slot(const uint32_t code[RP_A64_LONGEST_STUB], uint64_t address)
{
    size_t at = code[0] == 0xd503245f;
    uint32_t page = code[at], load = code[at + 1];
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003fe) != 0xf9400210)
        return 0;
    uint64_t pages = (uint64_t)rp_a64_signed(page, 5, 19) * 4 + (page >> 29 & 3);
    uint64_t slot = ((address + at * RP_A64_SIZE) / 4096 + pages) * 4096 +
                    (load >> 10 & 0xfff) * sizeof(uint64_t);
    at += 2;
    at += (code[at] & 0xffc003ff) == 0x91000210;
    at += (code[at] & ~0x40u) == 0xd503219f;
    return rp_a64_is_indirect_jump(code[at]) ? slot : 0;
}

#endif
