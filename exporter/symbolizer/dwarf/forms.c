#include "exporter/symbolizer/dwarf/forms.h"

#define FORM_REF_ADDR 0x10

/* A size is a number of bytes, or one of these. A block starts with its length. */
enum { ADDRESS = -1, OFFSET = -2, ULEB = -3, SLEB = -4, TEXT = -5, INDIRECT = -10 };
enum { BLOCK1 = -6, BLOCK2 = -7, BLOCK4 = -8, BLOCK = -9 };

#define FORM(kind, size)                                                                           \
    {                                                                                              \
        RP_VALUE_##kind, size                                                                      \
    }

static const struct rp_form standard_forms[] = {
    [0x01] = FORM(ADDRESS, ADDRESS),
    [0x03] = FORM(OTHER, BLOCK2),
    [0x04] = FORM(OTHER, BLOCK4),
    [0x05] = FORM(CONSTANT, 2),
    [0x06] = FORM(CONSTANT, 4),
    [0x07] = FORM(CONSTANT, 8),
    [0x08] = FORM(TEXT_IN_PLACE, TEXT),
    [0x09] = FORM(OTHER, BLOCK),
    [0x0a] = FORM(OTHER, BLOCK1),
    [0x0b] = FORM(CONSTANT, 1),
    [0x0c] = FORM(CONSTANT, 1), /* flag */
    [0x0d] = FORM(CONSTANT, SLEB),
    [0x0e] = FORM(STRING, OFFSET),
    [0x0f] = FORM(CONSTANT, ULEB),
    [FORM_REF_ADDR] = FORM(FILE_REFERENCE, OFFSET),
    [0x11] = FORM(UNIT_REFERENCE, 1),
    [0x12] = FORM(UNIT_REFERENCE, 2),
    [0x13] = FORM(UNIT_REFERENCE, 4),
    [0x14] = FORM(UNIT_REFERENCE, 8),
    [0x15] = FORM(UNIT_REFERENCE, ULEB),
    [0x16] = FORM(OTHER, INDIRECT),
    [0x17] = FORM(CONSTANT, OFFSET), /* sec_offset */
    [0x18] = FORM(OTHER, BLOCK),     /* exprloc */
    [0x19] = FORM(OTHER, 0),         /* flag_present */
    [0x1a] = FORM(STRING_INDEX, ULEB),
    [0x1b] = FORM(ADDRESS_INDEX, ULEB),
    [0x1c] = FORM(SHARED_REFERENCE, 4),
    [0x1d] = FORM(SHARED_STRING, OFFSET),
    [0x1e] = FORM(OTHER, 16),
    [0x1f] = FORM(LINE_STRING, OFFSET),
    [0x20] = FORM(OTHER, 8), /* ref_sig8 */
    [RP_FORM_IMPLICIT_CONSTANT] = FORM(CONSTANT, 0),
    [0x22] = FORM(OTHER, ULEB), /* loclistx */
    [0x23] = FORM(RANGES_INDEX, ULEB),
    [0x24] = FORM(SHARED_REFERENCE, 8),
    [0x25] = FORM(STRING_INDEX, 1),
    [0x26] = FORM(STRING_INDEX, 2),
    [0x27] = FORM(STRING_INDEX, 3),
    [0x28] = FORM(STRING_INDEX, 4),
    [0x29] = FORM(ADDRESS_INDEX, 1),
    [0x2a] = FORM(ADDRESS_INDEX, 2),
    [0x2b] = FORM(ADDRESS_INDEX, 3),
    [0x2c] = FORM(ADDRESS_INDEX, 4),
};

/* GNU's forms for split DWARF and for dwz, which DWARF 5 took up under other numbers. */
static uint64_t standard_form(uint64_t form)
{
    switch (form) {
    case 0x1f01:
        return 0x1b;
    case 0x1f02:
        return 0x1a;
    case 0x1f21:
        return 0x1d;
    default:
        return form < RP_COUNT(standard_forms) ? form : 0;
    }
}

struct rp_form rp_form_describe(uint64_t number, struct rp_encoding encoding)
{
    const uint64_t gnu_shared_reference = 0x1f20;
    struct rp_form form = standard_forms[standard_form(number)];
    if (number == gnu_shared_reference)
        form = (struct rp_form)FORM(SHARED_REFERENCE, OFFSET);
    if (form.size == ADDRESS || (number == FORM_REF_ADDR && encoding.version == 2))
        form.size = (int8_t)encoding.address_size;
    else if (form.size == OFFSET)
        form.size = (int8_t)encoding.offset_size;
    return form;
}

struct rp_value rp_form_read(struct rp_cursor *cursor, struct rp_form form,
                             struct rp_encoding encoding)
{
    struct rp_form found =
        form.size == INDIRECT ? rp_form_describe(rp_cursor_uleb(cursor), encoding) : form;
    struct rp_value value = {found.kind, 0};
    switch (found.size) {
    case ULEB:
        value.number = rp_cursor_uleb(cursor);
        break;
    case SLEB:
        value.number = (uint64_t)rp_cursor_sleb(cursor);
        break;
    case TEXT:
        value.number = cursor->offset;
        rp_cursor_skip_text(cursor);
        break;
    case INDIRECT:
        return (struct rp_value){0};
    case BLOCK:
        rp_cursor_skip(cursor, rp_cursor_uleb(cursor));
        break;
    case BLOCK1:
    case BLOCK2:
    case BLOCK4:
        rp_cursor_skip(cursor, rp_cursor_fixed(cursor, 1U << (BLOCK1 - found.size)));
        break;
    default:
        if (found.kind == RP_VALUE_OTHER)
            rp_cursor_skip(cursor, (uint64_t)found.size);
        else
            value.number = rp_cursor_fixed(cursor, (unsigned)found.size);
    }
    return value;
}
