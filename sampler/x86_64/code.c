/* Recognizes the few instructions that say where a frame ends. */
#include "sampler/code.h"

#include <string.h>

#include "base/macros.h"

#define LONGEST_CALL 7     /* without prefixes */
#define PROLOGUE_REACH 160 /* compilers mix other instructions into a prologue */
#define LARGEST_SEARCHED_FUNCTION (64 * RP_KIB)

static int32_t int32_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static uint64_t pointer_at(struct rp_memory *memory, uint64_t address)
{
    uint64_t value = 0;
    return rp_memory_read_all(memory, address, &value, sizeof value) ? value : 0;
}

/* A stub is [endbr64] [bnd] jmp *offset(%rip). */
static uint64_t follow_stub(struct rp_memory *memory, uint64_t address, bool *is_readable)
{
    uint8_t code[12] = {0};
    *is_readable = rp_memory_read(memory, address, code, sizeof code) > 0;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    if (code[at] != 0xff || code[at + 1] != 0x25)
        return address;
    return pointer_at(memory, address + at + 6 + (uint64_t)int32_at(code + at + 2));
}

/* The length of the `call *operand` that starts at `code`, or 0. */
static size_t indirect_call_length(const uint8_t *code)
{
    unsigned mod = code[1] >> 6, base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    if (mod == 3)
        return 2;
    size_t length = 2;
    if (base == 4) {
        length++;
        base = code[2] & 7;
    }
    return length + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

struct rp_call rp_arch_call_before(struct rp_memory *memory, uint64_t address)
{
    struct rp_call call = {0};
    uint8_t code[LONGEST_CALL + 1] = {0};
    if (!rp_memory_read_all(memory, address - LONGEST_CALL, code, LONGEST_CALL)) {
        /* Generated code may start at the very beginning of its mapping. */
        size_t size = RP_MIN(address % 4096, LONGEST_CALL);
        if (!rp_memory_read_all(memory, address - size, code + LONGEST_CALL - size, size))
            return call;
    }
    const uint8_t *end = code + LONGEST_CALL;
    if (end[-5] == 0xe8) {
        bool is_readable;
        call.stub = address + (uint64_t)int32_at(end - 4);
        call.target = follow_stub(memory, call.stub, &is_readable);
        if (is_readable) {
            call.kind = RP_CALL_DIRECT;
            return call;
        }
        call = (struct rp_call){0};
    }
    for (size_t length = 2; length <= LONGEST_CALL; length++)
        if (indirect_call_length(end - length) == length)
            call.kind = RP_CALL_INDIRECT;
    if (end[-6] == 0xff && end[-5] == 0x15)
        call.stub = call.target = pointer_at(memory, address + (uint64_t)int32_at(end - 4));
    return call;
}

/* Where the `jmp` or `jcc` at `code` goes, or 0. */
static uint64_t jump_target(const uint8_t *code, uint64_t address)
{
    if (code[0] == 0xeb)
        return address + 2 + (uint64_t)(int8_t)code[1];
    if (code[0] == 0xe9)
        return address + 5 + (uint64_t)int32_at(code + 1);
    if (code[0] == 0x0f && code[1] >> 4 == 8)
        return address + 6 + (uint64_t)int32_at(code + 2);
    return 0;
}

bool rp_arch_jumps_into(struct rp_memory *memory, uint64_t start, uint64_t end, uint64_t target,
                        uint64_t size)
{
    enum { STEP = 2048, LONGEST_JUMP = 6, SMALL_FUNCTION = 256 };
    uint8_t code[STEP + LONGEST_JUMP] = {0};
    if (end - start > LARGEST_SEARCHED_FUNCTION)
        return false;
    for (uint64_t at = start; at - start < end - start; at += STEP) {
        size_t got = rp_memory_read(memory, at, code, RP_MIN(sizeof code, end - at));
        for (size_t i = 0; i < RP_MIN(got, STEP); i++) {
            uint64_t to = jump_target(code + i, at + i);
            bool is_readable, may_be_stub = code[i] == 0xe9 && end - start <= SMALL_FUNCTION;
            if (to - target < size ||
                (may_be_stub && follow_stub(memory, to, &is_readable) == target))
                return true;
        }
    }
    return false;
}

/* Whether this instruction moves %rsp by an amount that only the running program knows. */
static bool moves_stack_freely(const uint8_t *code)
{
    if ((code[0] != 0x48 && code[0] != 0x4c) || (code[2] & 0xc7) != 0xc4)
        return false;
    bool restores_from_frame_pointer = code[0] == 0x48 && code[2] == 0xec;
    bool aligns = code[0] == 0x48 && (code[1] == 0x81 || code[1] == 0x83) && code[2] == 0xe4;
    return code[1] == 0x29 || aligns || (code[1] == 0x89 && !restores_from_frame_pointer);
}

static bool has_fixed_frame(struct rp_memory *memory, uint64_t start, uint64_t end)
{
    uint8_t code[2048];
    if (end - start > LARGEST_SEARCHED_FUNCTION)
        return false;
    for (uint64_t at = start; at - start + 3 <= end - start; at += sizeof code - 2) {
        size_t size = rp_memory_read(memory, at, code, RP_MIN(sizeof code, end - at));
        for (size_t i = 0; i + 3 <= size; i++)
            if (moves_stack_freely(code + i))
                return false;
    }
    return true;
}

/* The amount of a `sub $amount, %rsp` at `code`, or 0. */
static int32_t stack_taken(const uint8_t *code, size_t *length)
{
    *length = code[1] == 0x81 ? 7 : 4;
    if (memcmp(code, "\x48\x81\xec", 3) == 0)
        return RP_MAX(0, int32_at(code + 3));
    if (memcmp(code, "\x48\x83\xec", 3) == 0)
        return code[3] < 128 ? code[3] : 0;
    return memcmp(code, "\x48\x83\xc4\x80", 4) == 0 ? 128 : 0;
}

/* The length of a stack probe at `code`: `orq $0, (%rsp)` or `movq $0, (%rsp)`. */
static size_t probe_length(const uint8_t *code)
{
    return memcmp(code, "\x48\x83\x0c\x24\x00", 5) == 0 ? 5
           : memcmp(code, "\x48\xc7\x04\x24", 4) == 0   ? 8
                                                        : 0;
}

static uint32_t prologue_size(const uint8_t *code, size_t size)
{
    int64_t total = 0, looped = 0;
    for (size_t at = 0, length; at < size; at++) {
        /* A large frame is probed in a loop that runs down to `lea -size(%rsp), %r11`. */
        if (memcmp(code + at, "\x4c\x8d\x9c\x24", 4) == 0)
            looped = RP_MAX(0, -(int64_t)int32_at(code + at + 4));
        /* LLVM finds the loop's end with `mov %rsp, %r11; sub $size, %r11`. */
        if (memcmp(code + at, "\x49\x89\xe3\x49\x81\xeb", 6) == 0)
            looped = RP_MAX(0, int32_at(code + at + 6));
        int32_t taken = stack_taken(code + at, &length);
        if (taken == 0)
            continue;
        size_t probe = probe_length(code + at + length);
        total += probe && looped ? looped : taken;
        looped = 0;
        if (!probe)
            break;
        at += length + probe - 1;
    }
    return (uint32_t)RP_MIN(total, INT32_MAX);
}

struct rp_locals rp_arch_locals(struct rp_memory *memory, uint64_t start, uint64_t end,
                                uint64_t setup)
{
    /* The cold part of a function starts inside its frame, and has no prologue. */
    if (setup <= start || setup >= end)
        return (struct rp_locals){0};
    uint8_t code[PROLOGUE_REACH + 16] = {0};
    size_t size = rp_memory_read(memory, setup, code, RP_MIN(PROLOGUE_REACH, end - setup));
    return (struct rp_locals){prologue_size(code, size), has_fixed_frame(memory, start, end)};
}
