#include "exporter/symbolizer/dwarf/unit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define NEWEST_VERSION 5
#define MAX_ABBREV_CODE (1 << 20)
#define MAX_FIELDS 256 /* of one entry. Fields of no size would make a small file slow to read. */

enum unit_type { TYPE_UNIT = 2, SKELETON_UNIT = 4, SPLIT_UNIT = 5, SPLIT_TYPE_UNIT = 6 };

struct field {
    int64_t constant; /* an implicit one */
    uint16_t form;
    uint8_t attribute; /* RP_AT_COUNT when it is not wanted */
};

/* An abbreviation: the layout that entries with its code have. */
struct abbrev {
    uint32_t first_field;
    uint16_t field_count, tag;
    int16_t skipped_size; /* negative when its entries must be read field by field */
    bool has_children;
};

/* Read only as far as the codes that have been asked for. */
struct rp_abbrevs {
    uint64_t offset;               /* of the next */
    RP_ARRAY(struct abbrev) codes; /* a tag of 0 marks an unused one */
    RP_ARRAY(struct field) fields;
};

void rp_dwarf_report(struct rp_dwarf_context *context, const char *format, ...)
{
    if (*context->problem)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context->problem, sizeof context->problem, format, arguments);
    va_end(arguments);
}

bool rp_dwarf_has_memory(const struct rp_unit *unit, bool is_allocated)
{
    unit->file->context->files->is_out_of_memory |= !is_allocated;
    return is_allocated;
}

/* False for a unit that describes no code, or that cannot be read. */
static bool read_header(struct rp_cursor *cursor, struct rp_unit *unit)
{
    struct rp_encoding *encoding = &unit->encoding;
    uint64_t version = rp_cursor_fixed(cursor, 2), type = 0;
    if (version < 2 || version > NEWEST_VERSION) {
        rp_dwarf_report(unit->file->context, "is DWARF %" PRIu64 ", and rumprof reads 2 to %d",
                        version, NEWEST_VERSION);
        return false;
    }
    encoding->version = (uint8_t)version;
    if (version >= 5) {
        type = rp_cursor_byte(cursor);
        encoding->address_size = rp_cursor_byte(cursor);
    }
    unit->abbrevs_offset = rp_cursor_fixed(cursor, encoding->offset_size);
    if (version < 5)
        encoding->address_size = rp_cursor_byte(cursor);
    if (type == SKELETON_UNIT || type == SPLIT_UNIT)
        unit->split_id = rp_cursor_fixed(cursor, 8);
    unit->first_die = cursor->offset;
    if (encoding->address_size != 4 && encoding->address_size != 8) {
        rp_dwarf_report(unit->file->context, RP_DWARF_DAMAGED);
        return false;
    }
    return !cursor->failed && type != TYPE_UNIT && type != SPLIT_TYPE_UNIT;
}

void rp_dwarf_list_units(struct rp_dwarf_file *file)
{
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, file->sections.of[RP_DWARF_INFO], 0);
    while (cursor.offset < cursor.span.size) {
        struct rp_unit unit = {.file = file, .offset = cursor.offset};
        unit.end = rp_cursor_length(&cursor, &unit.encoding.offset_size);
        if (cursor.failed) {
            rp_dwarf_report(file->context, RP_DWARF_DAMAGED);
            return;
        }
        if (unit.end > cursor.offset && read_header(&cursor, &unit) &&
            !rp_dwarf_has_memory(&unit, rp_array_push(&file->units, unit)))
            return;
        cursor.offset = unit.end;
    }
}

static uint8_t attribute_of(uint64_t number)
{
#define NUMBERS(id, number, older) {number, older},
    static const uint16_t numbers[][2] = {RP_ATTRIBUTES(NUMBERS)};
    uint8_t attribute = 0;
    while (attribute < RP_AT_COUNT && numbers[attribute][0] != number &&
           numbers[attribute][1] != number)
        attribute++;
    return attribute;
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

static bool read_fields(struct rp_unit *unit, struct rp_cursor *cursor, struct abbrev *abbrev)
{
    bool is_read = is_wanted(abbrev->tag);
    abbrev->skipped_size = is_read ? -1 : 0;
    for (uint64_t number; (number = rp_cursor_uleb(cursor)) != 0; abbrev->field_count++) {
        struct field field = {.form = (uint16_t)rp_cursor_uleb(cursor),
                              .attribute = is_read ? attribute_of(number) : RP_AT_COUNT};
        if (field.form == RP_FORM_IMPLICIT_CONSTANT)
            field.constant = rp_cursor_sleb(cursor);
        int size = rp_form_size(field.form, unit->encoding);
        abbrev->skipped_size =
            (int16_t)(size < 0 || abbrev->skipped_size < 0 ? -1 : abbrev->skipped_size + size);
        if (abbrev->field_count == MAX_FIELDS ||
            !rp_dwarf_has_memory(unit, rp_array_push(&unit->abbrevs->fields, field)))
            return false;
    }
    return rp_cursor_uleb(cursor) == 0 && !cursor->failed;
}

static size_t memory_of(const struct rp_abbrevs *abbrevs)
{
    return abbrevs->codes.capacity * sizeof *abbrevs->codes.items +
           abbrevs->fields.capacity * sizeof *abbrevs->fields.items;
}

static const struct abbrev *read_abbrevs_up_to(struct rp_unit *unit, uint64_t wanted)
{
    struct rp_abbrevs *abbrevs = unit->abbrevs;
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, unit->file->sections.of[RP_DWARF_ABBREV], abbrevs->offset);
    for (uint64_t code; (code = rp_cursor_uleb(&cursor)) != 0 && code < MAX_ABBREV_CODE;) {
        struct abbrev abbrev = {.first_field = (uint32_t)abbrevs->fields.count,
                                .tag = (uint16_t)rp_cursor_uleb(&cursor)};
        abbrev.has_children = rp_cursor_byte(&cursor);
        bool is_read = abbrev.tag != 0 && read_fields(unit, &cursor, &abbrev);
        while (is_read && abbrevs->codes.count <= code)
            is_read = rp_dwarf_has_memory(unit, rp_array_push(&abbrevs->codes, (struct abbrev){0}));
        if (!is_read)
            break;
        abbrevs->codes.items[code] = abbrev;
        abbrevs->offset = cursor.offset;
        if (code == wanted)
            return &abbrevs->codes.items[code];
    }
    abbrevs->offset = UINT64_MAX;
    return NULL;
}

static const struct abbrev *find_abbrev(struct rp_unit *unit, uint64_t code)
{
    struct rp_abbrevs *abbrevs = unit->abbrevs;
    if (abbrevs && code < abbrevs->codes.count && abbrevs->codes.items[code].tag != 0)
        return &abbrevs->codes.items[code];
    if (!abbrevs) {
        abbrevs = unit->abbrevs = calloc(1, sizeof *abbrevs);
        if (!rp_dwarf_has_memory(unit, abbrevs != NULL) || !abbrevs)
            return NULL;
        abbrevs->offset = unit->abbrevs_offset;
    }
    size_t before = memory_of(abbrevs);
    const struct abbrev *abbrev = read_abbrevs_up_to(unit, code);
    unit->file->context->index_bytes += memory_of(abbrevs) - before;
    return abbrev;
}

void rp_unit_forget_abbrevs(struct rp_unit *unit)
{
    if (!unit->abbrevs)
        return;
    unit->file->context->index_bytes -= memory_of(unit->abbrevs);
    free(unit->abbrevs->codes.items);
    free(unit->abbrevs->fields.items);
    free(unit->abbrevs);
    unit->abbrevs = NULL;
}

static bool read_values(struct rp_cursor *cursor, const struct abbrev *abbrev, struct rp_die *die)
{
    for (size_t i = 0; i < abbrev->field_count; i++) {
        const struct field *field = &die->unit->abbrevs->fields.items[abbrev->first_field + i];
        struct rp_value value = rp_form_read(cursor, field->form, die->unit->encoding);
        if (value.kind == RP_VALUE_ABSENT) {
            rp_dwarf_report(die->unit->file->context,
                            "uses the DWARF form %#x, which rumprof cannot read", field->form);
            return false;
        }
        if (field->attribute == RP_AT_COUNT)
            continue;
        value.number += (uint64_t)field->constant;
        die->values[field->attribute] = value;
        die->present |= 1U << field->attribute;
    }
    return true;
}

bool rp_die_read(struct rp_unit *unit, struct rp_cursor *cursor, struct rp_die *die)
{
    if (cursor->offset >= unit->end)
        return false;
    die->unit = unit;
    die->offset = cursor->offset;
    die->present = 0;
    uint64_t code = rp_cursor_uleb(cursor);
    const struct abbrev *abbrev = code ? find_abbrev(unit, code) : &(struct abbrev){0};
    if (abbrev && abbrev->skipped_size >= 0)
        cursor->offset += (uint64_t)abbrev->skipped_size;
    else if (abbrev && !read_values(cursor, abbrev, die))
        return false;
    if (!abbrev || cursor->failed) {
        rp_dwarf_report(unit->file->context, RP_DWARF_DAMAGED);
        return false;
    }
    die->tag = abbrev->tag;
    die->has_children = abbrev->has_children;
    die->end = cursor->offset;
    return true;
}

struct rp_span rp_unit_span(const struct rp_unit *unit)
{
    return rp_span_part(unit->file->sections.of[RP_DWARF_INFO], 0, unit->end);
}

bool rp_die_at(struct rp_unit *unit, uint64_t offset, struct rp_die *die)
{
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, rp_unit_span(unit), offset);
    return offset >= unit->first_die && rp_die_read(unit, &cursor, die) && die->tag != 0;
}

bool rp_unit_prepare(struct rp_unit *unit, struct rp_die *first)
{
    if (!rp_die_at(unit, unit->first_die, first))
        return false;
    unit->is_prepared = true;
    unit->language = (uint16_t)rp_die_value(first, RP_AT_LANGUAGE).number;
    unit->has_lines = rp_die_has(first, RP_AT_LINES);
    unit->lines_offset = rp_die_value(first, RP_AT_LINES).number;
    unit->address_base = rp_die_value(first, RP_AT_ADDRESS_BASE).number;
    unit->strings_base = rp_die_value(first, RP_AT_STRINGS_BASE).number;
    unit->ranges_base = rp_die_value(first, RP_AT_RANGES_BASE).number;
    unit->folder = rp_die_value(first, RP_AT_FOLDER);
    unit->split_name = rp_die_value(first, RP_AT_SPLIT_NAME);
    if (rp_die_has(first, RP_AT_SPLIT_ID))
        unit->split_id = first->values[RP_AT_SPLIT_ID].number;
    /* A split unit names no bases: its tables start right after their headers. */
    unsigned length_size = unit->encoding.offset_size == 8 ? 12 : 4;
    if (unit->encoding.version >= 5 && !rp_die_has(first, RP_AT_STRINGS_BASE))
        unit->strings_base = length_size + 4;
    if (unit->encoding.version >= 5 && !rp_die_has(first, RP_AT_RANGES_BASE))
        unit->ranges_base = length_size + 8;
    return true;
}

struct rp_unit *rp_unit_in_binary(struct rp_unit *unit)
{
    return unit->skeleton ? unit->skeleton : unit;
}

static struct rp_unit *unit_holding(struct rp_dwarf_file *file, uint64_t offset)
{
    size_t low = 0, high = file ? file->units.count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct rp_unit *unit = &file->units.items[middle];
        struct rp_die first;
        if (offset < unit->offset)
            high = middle;
        else if (offset >= unit->end)
            low = middle + 1;
        else
            return unit->is_prepared || rp_unit_prepare(unit, &first) ? unit : NULL;
    }
    return NULL;
}

bool rp_die_follow(const struct rp_die *from, enum rp_attribute attribute, struct rp_die *to)
{
    struct rp_value value = rp_die_value(from, attribute);
    struct rp_unit *unit = from->unit;
    if (value.kind == RP_VALUE_UNIT_REFERENCE)
        value.number += unit->offset;
    else if (value.kind == RP_VALUE_FILE_REFERENCE)
        unit = unit_holding(unit->file, value.number);
    else if (value.kind == RP_VALUE_SHARED_REFERENCE)
        unit = unit_holding(unit->file->shared, value.number);
    else
        return false;
    struct rp_die found;
    if (!unit || !rp_die_at(unit, value.number, &found))
        return false;
    *to = found;
    return true;
}

bool rp_unit_append_text(const struct rp_unit *unit, enum rp_dwarf_section home,
                         struct rp_value value, struct rp_buffer *out)
{
    const struct rp_dwarf_file *file = unit->file;
    unsigned size = unit->encoding.offset_size;
    switch (value.kind) {
    case RP_VALUE_TEXT_IN_PLACE:
        return rp_span_append_text(file->sections.of[home], value.number, out);
    case RP_VALUE_STRING:
        return rp_span_append_text(file->sections.of[RP_DWARF_STR], value.number, out);
    case RP_VALUE_LINE_STRING:
        return rp_span_append_text(file->sections.of[RP_DWARF_LINE_STR], value.number, out);
    case RP_VALUE_SHARED_STRING:
        return file->shared &&
               rp_span_append_text(file->shared->sections.of[RP_DWARF_STR], value.number, out);
    case RP_VALUE_STRING_INDEX:
        return rp_span_number(file->sections.of[RP_DWARF_STR_OFFSETS],
                              unit->strings_base + value.number * size, size, &value.number) &&
               rp_span_append_text(file->sections.of[RP_DWARF_STR], value.number, out);
    default:
        return false;
    }
}

bool rp_die_append_text(const struct rp_die *die, enum rp_attribute attribute,
                        struct rp_buffer *out)
{
    return rp_unit_append_text(die->unit, RP_DWARF_INFO, rp_die_value(die, attribute), out);
}
