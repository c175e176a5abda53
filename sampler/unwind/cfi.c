#include "sampler/unwind/cfi.h"

#include "sampler/unwind/reader.h"

#define MAX_REMEMBERED 8
#define MAX_ENTRY_SIZE (1 << 20)

enum {
    CFA_NOP,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_AARCH64_NEGATE_RA_STATE,
    CFA_GNU_ARGS_SIZE,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED,
    /* These carry an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

struct machine {
    struct rp_reader reader;
    struct rp_cfi *cfi;
    uint64_t code_factor, data_factor, location;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    struct rp_cfi_row initial, remembered[MAX_REMEMBERED];
    unsigned remembered_count;
};

/* The address of the last FDE that starts at or before `address`, or 0. */
static uint64_t search_table(struct rp_reader *reader, uint64_t header, uint64_t address)
{
    uint8_t version = rp_read_byte(reader), frame_encoding = rp_read_byte(reader);
    uint8_t count_encoding = rp_read_byte(reader), table_encoding = rp_read_byte(reader);
    if (version != 1 || table_encoding != (RP_EH_DATAREL | RP_EH_SDATA4))
        return 0;
    rp_read_pointer(reader, frame_encoding);
    uint64_t low = 0, high = rp_read_pointer(reader, count_encoding) & UINT32_MAX;
    uint64_t table = reader->address, found = 0;
    for (bool buffered = false; low < high && !reader->failed;) {
        if (!buffered && (high - low) * 8 <= sizeof reader->buffer) {
            rp_reader_start(reader, reader->memory, table + low * 8);
            rp_read_byte(reader);
            buffered = true;
        }
        uint64_t middle = low + (high - low) / 2;
        reader->address = table + middle * 8;
        if (header + (uint64_t)rp_read_signed(reader, 4) <= address) {
            found = header + (uint64_t)rp_read_signed(reader, 4);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return reader->failed ? 0 : found;
}

/* Reads the length that starts a CIE or an FDE, and returns where it ends. */
static uint64_t read_entry_end(struct rp_reader *reader)
{
    uint64_t size = rp_read_unsigned(reader, 4);
    reader->failed |= size == 0 || size > MAX_ENTRY_SIZE;
    return reader->address + size;
}

static void read_augmentation(struct machine *machine, const char *letters)
{
    struct rp_reader *reader = &machine->reader;
    machine->has_augmentation_data = letters[0] == 'z';
    if (!machine->has_augmentation_data) {
        reader->failed |= letters[0] != '\0';
        return;
    }
    uint64_t size = rp_read_uleb(reader), end = reader->address + size;
    for (letters++; *letters; letters++) {
        if (*letters == 'R')
            machine->pointer_encoding = rp_read_byte(reader);
        else if (*letters == 'P')
            rp_read_pointer(reader, rp_read_byte(reader) & RP_EH_FORMAT);
        else if (*letters == 'L')
            rp_read_byte(reader);
        else if (*letters == 'S')
            machine->cfi->is_signal_frame = true;
    }
    reader->address = end;
}

/* Leaves the reader at the CIE's instructions, and returns where they end. */
static uint64_t read_cie(struct machine *machine)
{
    struct rp_reader *reader = &machine->reader;
    uint64_t end = read_entry_end(reader);
    reader->failed |= rp_read_unsigned(reader, 4) != 0;
    uint8_t version = rp_read_byte(reader);
    reader->failed |= version != 1 && version != 3;
    char letters[8] = "";
    for (size_t i = 0; (letters[i] = (char)rp_read_byte(reader)); i++) {
        if (i + 1 == sizeof letters) {
            reader->failed = true;
            return 0;
        }
    }
    machine->code_factor = rp_read_uleb(reader);
    machine->data_factor = (uint64_t)rp_read_sleb(reader);
    uint64_t return_register = version == 1 ? rp_read_byte(reader) : rp_read_uleb(reader);
    reader->failed |= return_register >= RP_REG_COUNT;
    machine->cfi->return_register = (uint8_t)return_register;
    read_augmentation(machine, letters);
    return end;
}

static int32_t narrow(struct machine *machine, uint64_t value)
{
    machine->reader.failed |= (int64_t)value != (int32_t)value;
    return (int32_t)value;
}

static void set_rule(struct machine *machine, uint64_t number, enum rp_rule rule, uint64_t operand)
{
    if (number >= RP_REG_COUNT)
        return;
    machine->cfi->row.rules[number] = (uint8_t)rule;
    machine->cfi->row.operands[number] = narrow(machine, operand);
}

static void restore_rule(struct machine *machine, uint64_t number)
{
    if (number < RP_REG_COUNT)
        set_rule(machine, number, machine->initial.rules[number],
                 (uint64_t)machine->initial.operands[number]);
}

static void set_cfa_register(struct machine *machine, uint64_t number)
{
    struct rp_cfi *cfi = machine->cfi;
    machine->reader.failed |= number >= RP_REG_COUNT;
    if (number != RP_REG_SP && cfi->row.cfa_register == RP_REG_SP)
        cfi->frame_setup = (uint32_t)(machine->location - cfi->function_start);
    cfi->row.cfa_register = (uint8_t)number;
}

static uint64_t skip_expression(struct machine *machine)
{
    uint64_t operand = machine->reader.address - machine->cfi->fde;
    uint64_t size = rp_read_uleb(&machine->reader);
    machine->reader.failed |= size > MAX_ENTRY_SIZE;
    machine->reader.address += size;
    return operand;
}

static uint64_t read_factored(struct machine *machine, bool is_signed)
{
    struct rp_reader *reader = &machine->reader;
    return (is_signed ? (uint64_t)rp_read_sleb(reader) : rp_read_uleb(reader)) *
           machine->data_factor;
}

static void run_register_instruction(struct machine *machine, uint8_t code)
{
    uint64_t number = rp_read_uleb(&machine->reader);
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_rule(machine, number, RP_RULE_AT_OFFSET,
                 read_factored(machine, code == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        set_rule(machine, number, RP_RULE_AT_OFFSET, -read_factored(machine, false));
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_rule(machine, number, RP_RULE_IS_OFFSET,
                 read_factored(machine, code == CFA_VAL_OFFSET_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore_rule(machine, number);
        break;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_rule(machine, number, code == CFA_UNDEFINED ? RP_RULE_UNDEFINED : RP_RULE_UNCHANGED, 0);
        break;
    case CFA_REGISTER:
        set_rule(machine, number, RP_RULE_IN_REGISTER, rp_read_uleb(&machine->reader));
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        set_rule(machine, number,
                 code == CFA_EXPRESSION ? RP_RULE_AT_EXPRESSION : RP_RULE_IS_EXPRESSION,
                 skip_expression(machine));
        break;
    default:
        machine->reader.failed = true;
    }
}

static void run_extended_instruction(struct machine *machine, uint8_t code)
{
    struct rp_reader *reader = &machine->reader;
    struct rp_cfi_row *row = &machine->cfi->row;
    if (code == CFA_DEF_CFA || code == CFA_DEF_CFA_SF || code == CFA_DEF_CFA_REGISTER)
        set_cfa_register(machine, rp_read_uleb(reader));
    switch (code) {
    case CFA_NOP:
    case CFA_DEF_CFA_REGISTER:
    /* Every return address is stripped, so it does not matter which are signed. */
    case CFA_AARCH64_NEGATE_RA_STATE:
    case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        break;
    case CFA_SET_LOC:
        machine->location = rp_read_pointer(reader, machine->pointer_encoding);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location +=
            rp_read_unsigned(reader, 1u << (code - CFA_ADVANCE_LOC1)) * machine->code_factor;
        break;
    case CFA_REMEMBER_STATE:
        reader->failed |= machine->remembered_count == MAX_REMEMBERED;
        if (!reader->failed)
            machine->remembered[machine->remembered_count++] = *row;
        break;
    case CFA_RESTORE_STATE:
        reader->failed |= machine->remembered_count == 0;
        if (!reader->failed)
            *row = machine->remembered[--machine->remembered_count];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_OFFSET:
        row->cfa_operand = narrow(machine, rp_read_uleb(reader));
        break;
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_OFFSET_SF:
        row->cfa_operand = narrow(machine, read_factored(machine, true));
        break;
    case CFA_DEF_CFA_EXPRESSION:
        row->cfa_register = RP_CFA_IS_EXPRESSION;
        row->cfa_operand = narrow(machine, skip_expression(machine));
        break;
    case CFA_GNU_ARGS_SIZE:
        rp_read_uleb(reader);
        break;
    default:
        run_register_instruction(machine, code);
    }
}

static void run(struct machine *machine, uint64_t end, uint64_t address)
{
    struct rp_reader *reader = &machine->reader;
    while (reader->address < end && machine->location <= address && !reader->failed) {
        uint8_t code = rp_read_byte(reader), operand = code & 63;
        if (code >= CFA_RESTORE)
            restore_rule(machine, operand);
        else if (code >= CFA_OFFSET)
            set_rule(machine, operand, RP_RULE_AT_OFFSET, read_factored(machine, false));
        else if (code >= CFA_ADVANCE_LOC)
            machine->location += operand * machine->code_factor;
        else
            run_extended_instruction(machine, code);
    }
}

/* As read_cie, for the CIE of the machine's FDE. */
static uint64_t read_own_cie(struct machine *machine, uint64_t *fde_end)
{
    struct rp_reader *reader = &machine->reader;
    reader->address = machine->cfi->fde;
    *fde_end = read_entry_end(reader);
    uint64_t cie = machine->cfi->fde + 4 - rp_read_unsigned(reader, 4);
    reader->address = cie;
    return read_cie(machine);
}

static void read_function(struct machine *machine)
{
    struct rp_reader *reader = &machine->reader;
    struct rp_cfi *cfi = machine->cfi;
    reader->address = cfi->fde + 8;
    machine->location = cfi->function_start = rp_read_pointer(reader, machine->pointer_encoding);
    cfi->function_size =
        (uint32_t)rp_read_pointer(reader, machine->pointer_encoding & RP_EH_FORMAT);
}

uint64_t rp_cfi_function_start(struct rp_memory *memory, uint64_t fde)
{
    struct rp_cfi cfi = {.fde = fde};
    struct machine machine = {.cfi = &cfi};
    uint64_t fde_end;
    rp_reader_start(&machine.reader, memory, fde);
    read_own_cie(&machine, &fde_end);
    read_function(&machine);
    return machine.reader.failed || cfi.function_size == 0 ? 0 : cfi.function_start;
}

bool rp_cfi_find(struct rp_memory *memory, uint64_t eh_frame_hdr, uint64_t address,
                 struct rp_cfi *cfi)
{
    if (eh_frame_hdr == 0)
        return false;
    struct machine machine = {.cfi = cfi};
    struct rp_reader *reader = &machine.reader;
    rp_reader_start(reader, memory, eh_frame_hdr);
    *cfi = (struct rp_cfi){.tables = memory,
                           .fde = search_table(reader, eh_frame_hdr, address),
                           .row.cfa_register = RP_REG_SP};
    if (cfi->fde == 0)
        return false;

    uint64_t fde_end;
    run(&machine, read_own_cie(&machine, &fde_end), address);
    machine.initial = cfi->row;

    read_function(&machine);
    if (address - cfi->function_start >= cfi->function_size)
        return false;
    if (machine.has_augmentation_data)
        skip_expression(&machine);
    run(&machine, fde_end, address);
    return !reader->failed;
}
