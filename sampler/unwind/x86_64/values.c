#include "sampler/unwind/x86_64/values.h"

#define MAX_OFFSET (1 << 20)
#define WORD 8
/* Prologues come first and save what matters. The other places are kept for pushes. */
#define MAX_MOVED_STORES 8

static const struct rp_value unknown = {.base = RP_BASE_UNKNOWN};

static bool is_address(struct rp_value value)
{
    return value.base != RP_BASE_UNKNOWN && !value.is_loaded;
}

static struct rp_value plus(struct rp_value value, int64_t distance)
{
    int64_t offset = value.offset + distance;
    if (!is_address(value) || offset > MAX_OFFSET || offset < -MAX_OFFSET)
        return unknown;
    return (struct rp_value){.offset = (int)offset, .base = value.base};
}

static size_t find_store(const struct rp_values *values, struct rp_value address)
{
    size_t i = 0;
    while (i < values->store_count && (values->stores[i].address.base != address.base ||
                                       values->stores[i].address.offset != address.offset))
        i++;
    return i;
}

/* False when the store is new, and there are `limit` already. */
static bool store(struct rp_values *values, struct rp_value address, struct rp_value value,
                  size_t limit)
{
    size_t i = find_store(values, address);
    if (!is_address(address) || (i == values->store_count && i >= limit))
        return !is_address(address);
    values->store_count += i == values->store_count;
    values->stores[i].address = address;
    values->stores[i].value = value;
    return true;
}

static struct rp_value load(const struct rp_values *values, struct rp_value address)
{
    size_t i = find_store(values, address);
    if (i < values->store_count)
        return values->stores[i].value;
    address.is_loaded = true;
    return address.base == RP_BASE_UNKNOWN || address.base == RP_BASE_ALIGNED ? unknown : address;
}

static void set(struct rp_values *values, uint8_t number, struct rp_value value)
{
    if (number == RP_X86_SP && value.is_loaded) {
        bool is_saved = value.base == RP_X86_SP && !values->is_reloaded;
        values->saved_slot = is_saved ? value.offset : values->saved_slot;
        values->is_reloaded |= is_saved;
        value = is_saved ? (struct rp_value){.base = RP_BASE_SAVED} : unknown;
    }
    values->registers[number] = value;
}

void rp_values_start(struct rp_values *values)
{
    *values = (struct rp_values){0};
    for (unsigned number = 0; number < RP_X86_REGISTER_COUNT; number++)
        values->registers[number].base = number;
}

void rp_values_forget(struct rp_values *values, uint16_t registers)
{
    for (unsigned left = registers; left != 0; left &= left - 1)
        values->registers[__builtin_ctz(left)] = unknown;
}

struct rp_value rp_values_pop(struct rp_values *values)
{
    struct rp_value *sp = &values->registers[RP_X86_SP], value = load(values, *sp);
    size_t i = find_store(values, *sp);
    if (i < values->store_count)
        values->stores[i] = values->stores[--values->store_count];
    *sp = plus(*sp, WORD);
    return value;
}

static struct rp_value register_value(const struct rp_values *values, uint8_t number)
{
    return number == RP_X86_NO_REGISTER ? unknown : values->registers[number];
}

/* Only a pushed register can matter later. */
static bool push(struct rp_values *values, const struct rp_instruction *code)
{
    struct rp_value *sp = &values->registers[RP_X86_SP];
    struct rp_value value = code->opcode >> 4 == 5 ? values->registers[code->rm] : unknown;
    *sp = plus(*sp, -WORD);
    return store(values, *sp, value, RP_MAX_STORES);
}

static bool add_constant(struct rp_values *values, const struct rp_instruction *code)
{
    enum { ADD = 0, AND = 4, SUB = 5 };
    unsigned operation = code->reg % 8;
    if (operation == AND && code->rm == RP_X86_SP && !values->is_aligned) {
        values->is_aligned = true;
        set(values, RP_X86_SP, (struct rp_value){.base = RP_BASE_ALIGNED});
        return true;
    }
    if (code->rm == RP_X86_NO_REGISTER || (operation != ADD && operation != SUB))
        return false;
    set(values, code->rm,
        plus(values->registers[code->rm], operation == ADD ? code->immediate : -code->immediate));
    return true;
}

/* False unless it moves a whole register, or adds a constant to one. */
static bool move(struct rp_values *values, const struct rp_instruction *code)
{
    struct rp_value address = plus(register_value(values, code->base), code->displacement);
    bool has_memory = code->rm == RP_X86_NO_REGISTER;
    switch (code->opcode) {
    case 0x81:
    case 0x83:
        return add_constant(values, code);
    case 0x89:
        if (!has_memory)
            set(values, code->rm, values->registers[code->reg]);
        else if (code->base == RP_X86_SP || code->base == RP_X86_BP)
            store(values, address, values->registers[code->reg],
                  is_address(values->registers[code->reg]) ? MAX_MOVED_STORES : 0);
        return true;
    case 0x8b:
        set(values, code->reg, has_memory ? load(values, address) : values->registers[code->rm]);
        return true;
    case 0x8d:
        set(values, code->reg, address);
        return true;
    default:
        return false;
    }
}

bool rp_values_run(struct rp_values *values, const struct rp_instruction *code)
{
    enum { POP = 0x58, LEAVE = 0xc9 };
    if (rp_instruction_pushes(code))
        return push(values, code);
    if (code->map == 0 && code->opcode / 8 == POP / 8) {
        set(values, code->rm, rp_values_pop(values));
    } else if (code->map == 0 && code->opcode == LEAVE) {
        set(values, RP_X86_SP, values->registers[RP_X86_BP]);
        set(values, RP_X86_BP, rp_values_pop(values));
    } else if (code->map != 0 || !code->is_wide || !move(values, code)) {
        rp_values_forget(values, rp_instruction_writes(code));
    }
    return true;
}
