#include "exporter/symbolizer/dwarf/abbrevs.h"

#define MAX_CODE (1 << 16)
#define FEW_CODES 32
#define MAX_FIELDS 256 /* of one entry. Fields of no size would make a small file slow to read. */

static uint8_t attribute_of(uint64_t number)
{
#define CASE(id, number)                                                                           \
    case number:                                                                                   \
        return RP_AT_##id;
    switch (number) {
        RP_ATTRIBUTES(CASE)
        RP_OLDER_ATTRIBUTES(CASE)
    default:
        return RP_AT_COUNT;
    }
}

static bool is_wanted(uint16_t tag)
{
    static const uint16_t tags[] = {RP_TAG_CLASS,        RP_TAG_ENUMERATION,  RP_TAG_COMPILE_UNIT,
                                    RP_TAG_STRUCTURE,    RP_TAG_UNION,        RP_TAG_INLINED_CALL,
                                    RP_TAG_MODULE,       RP_TAG_FUNCTION,     RP_TAG_NAMESPACE,
                                    RP_TAG_PARTIAL_UNIT, RP_TAG_SKELETON_UNIT};
    for (size_t i = 0; i < RP_COUNT(tags); i++)
        if (tags[i] == tag)
            return true;
    return false;
}

static void add_field(struct rp_abbrevs *abbrevs, struct rp_abbrev *abbrev, struct rp_field field)
{
    bool is_fixed = field.form.kind != RP_VALUE_ABSENT && field.form.size >= 0;
    abbrev->size = (int16_t)(is_fixed && abbrev->size >= 0 ? abbrev->size + field.form.size : -1);
    if (field.attribute != RP_AT_COUNT) {
        abbrev->present |= 1U << field.attribute;
    } else if (is_fixed) {
        struct rp_field *last =
            abbrev->field_count ? &abbrevs->fields.items[abbrevs->fields.count - 1] : NULL;
        field.form.kind = RP_VALUE_OTHER;
        if (last && last->attribute == RP_AT_COUNT && last->form.kind == RP_VALUE_OTHER &&
            last->form.size >= 0 && last->form.size + field.form.size <= INT8_MAX) {
            last->form.size = (int8_t)(last->form.size + field.form.size);
            return;
        }
    }
    if (rp_array_push(&abbrevs->fields, field))
        abbrev->field_count++;
    else
        abbrevs->is_out_of_memory = true;
}

static bool read_fields(struct rp_abbrevs *abbrevs, struct rp_cursor *cursor,
                        struct rp_encoding encoding, struct rp_abbrev *abbrev)
{
    bool is_read = is_wanted(abbrev->tag);
    for (int count = 0; count < MAX_FIELDS; count++) {
        uint64_t attribute = rp_cursor_uleb(cursor), form = rp_cursor_uleb(cursor);
        if (attribute == 0)
            return form == 0 && !cursor->failed;
        struct rp_field field = {rp_form_describe(form, encoding),
                                 is_read ? attribute_of(attribute) : RP_AT_COUNT, 0};
        if (form == RP_FORM_IMPLICIT_CONSTANT)
            field.constant = (uint32_t)rp_cursor_sleb(cursor);
        else if (field.form.kind == RP_VALUE_ABSENT)
            field.constant = (uint32_t)form;
        add_field(abbrevs, abbrev, field);
    }
    return false;
}

const struct rp_abbrev *rp_abbrevs_read_to(struct rp_abbrevs *abbrevs, struct rp_span section,
                                           struct rp_encoding encoding, uint64_t code)
{
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, section, abbrevs->offset);
    if (code > FEW_CODES && abbrevs->codes.count == 0) /* growing step by step takes longer */
        abbrevs->is_out_of_memory = !rp_array_reserve(&abbrevs->codes, 4 * FEW_CODES) ||
                                    !rp_array_reserve(&abbrevs->fields, 12 * FEW_CODES);
    for (uint64_t next; (next = rp_cursor_uleb(&cursor)) != 0 && next < MAX_CODE;) {
        struct rp_abbrev abbrev = {.first_field = (uint32_t)abbrevs->fields.count,
                                   .tag = (uint16_t)rp_cursor_uleb(&cursor)};
        abbrev.has_children = rp_cursor_byte(&cursor);
        if (abbrev.tag == 0 || !read_fields(abbrevs, &cursor, encoding, &abbrev))
            break;
        while (abbrevs->codes.count <= next && !abbrevs->is_out_of_memory)
            abbrevs->is_out_of_memory = !rp_array_push(&abbrevs->codes, (struct rp_abbrev){0});
        if (abbrevs->is_out_of_memory)
            break;
        abbrevs->codes.items[next] = abbrev;
        abbrevs->offset = cursor.offset;
        if (next == code)
            return &abbrevs->codes.items[code];
    }
    abbrevs->offset = UINT64_MAX;
    return NULL;
}

size_t rp_abbrevs_memory(const struct rp_abbrevs *abbrevs)
{
    return abbrevs->codes.capacity * sizeof *abbrevs->codes.items +
           abbrevs->fields.capacity * sizeof *abbrevs->fields.items;
}
