#include "exporter/symbolizer/dwarf/unit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define NEWEST_VERSION 5
#define MAX_UNITS (1 << 18)

enum unit_type { TYPE_UNIT = 2, SKELETON_UNIT = 4, SPLIT_UNIT = 5, SPLIT_TYPE_UNIT = 6 };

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

bool rp_dwarf_may_add(struct rp_dwarf_context *context, size_t count, size_t limit)
{
    context->steps_left = count < limit && context->steps_left > 0 ? context->steps_left - 1 : 0;
    if (context->steps_left == 0)
        rp_dwarf_report(context, "has lists that are too long to read");
    return context->steps_left > 0;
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
    while (cursor.offset < cursor.span.size &&
           rp_dwarf_may_add(file->context, file->units.count, MAX_UNITS)) {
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

static const struct rp_abbrev *read_abbrev(struct rp_unit *unit, uint64_t code)
{
    struct rp_abbrevs *abbrevs = &unit->abbrevs;
    size_t before = rp_abbrevs_memory(abbrevs);
    if (abbrevs->offset == 0)
        abbrevs->offset = unit->abbrevs_offset;
    const struct rp_abbrev *abbrev =
        rp_abbrevs_read_to(abbrevs, unit->file->sections.of[RP_DWARF_ABBREV], unit->encoding, code);
    unit->file->context->index_bytes += rp_abbrevs_memory(abbrevs) - before;
    if (rp_dwarf_has_memory(unit, !abbrevs->is_out_of_memory) && !abbrev)
        rp_dwarf_report(unit->file->context, RP_DWARF_DAMAGED);
    return abbrev;
}

void rp_unit_forget_abbrevs(struct rp_unit *unit)
{
    unit->file->context->index_bytes -= rp_abbrevs_memory(&unit->abbrevs);
    free(unit->abbrevs.codes.items);
    free(unit->abbrevs.fields.items);
    unit->abbrevs = (struct rp_abbrevs){0};
}

/* Starts an entry. NULL at the unit's end, or on damage. */
static inline const struct rp_abbrev *read_code(struct rp_unit *unit, struct rp_cursor *cursor,
                                                struct rp_die *die)
{
    static const struct rp_abbrev end_of_children;
    if (cursor->offset >= unit->end)
        return NULL;
    die->offset = cursor->offset;
    uint64_t code = rp_cursor_uleb(cursor);
    if (code < unit->abbrevs.codes.count && unit->abbrevs.codes.items[code].tag != 0)
        return &unit->abbrevs.codes.items[code];
    if (cursor->failed) {
        rp_dwarf_report(unit->file->context, RP_DWARF_DAMAGED);
        return NULL;
    }
    return code == 0 ? &end_of_children : read_abbrev(unit, code);
}

static bool read_values(struct rp_unit *unit, struct rp_cursor *cursor,
                        const struct rp_abbrev *abbrev, struct rp_die *die)
{
    for (size_t i = 0; i < abbrev->field_count; i++) {
        struct rp_field field = unit->abbrevs.fields.items[abbrev->first_field + i];
        struct rp_value value = {field.form.kind, field.constant};
        if (field.form.size < 0)
            value = rp_form_read(cursor, field.form, unit->encoding);
        else if (value.kind == RP_VALUE_OTHER)
            cursor->offset += (uint64_t)field.form.size;
        else
            value.number += rp_cursor_fixed(cursor, (unsigned)field.form.size);
        if (value.kind == RP_VALUE_ABSENT) {
            rp_dwarf_report(unit->file->context,
                            "uses the DWARF form %#x, which rumprof cannot read", field.constant);
            return false;
        }
        if (field.attribute != RP_AT_COUNT)
            die->values[field.attribute] = value;
    }
    if (cursor->failed)
        rp_dwarf_report(unit->file->context, RP_DWARF_DAMAGED);
    die->unit = unit;
    die->tag = abbrev->tag;
    die->has_children = abbrev->has_children;
    die->present = abbrev->present;
    die->end = cursor->offset;
    return !cursor->failed;
}

bool rp_die_read(struct rp_unit *unit, struct rp_cursor *cursor, struct rp_die *die)
{
    const struct rp_abbrev *abbrev = read_code(unit, cursor, die);
    return abbrev && read_values(unit, cursor, abbrev, die);
}

void rp_die_skip_children(struct rp_unit *unit, struct rp_cursor *cursor)
{
    struct rp_die die;
    const struct rp_abbrev *abbrev;
    for (size_t depth = 1; depth > 0 && (abbrev = read_code(unit, cursor, &die));) {
        depth += abbrev->has_children;
        depth -= abbrev->tag == 0;
        if (abbrev->size >= 0)
            cursor->offset += (uint64_t)abbrev->size;
        else if (!read_values(unit, cursor, abbrev, &die))
            return;
    }
}

uint64_t rp_die_sibling(const struct rp_die *die)
{
    struct rp_value sibling = rp_die_value(die, RP_AT_SIBLING);
    uint64_t offset = die->unit->offset + sibling.number;
    return sibling.kind == RP_VALUE_UNIT_REFERENCE && offset > die->end ? offset : 0;
}

bool rp_die_read_to_function(struct rp_unit *unit, struct rp_cursor *cursor, bool is_thorough,
                             struct rp_die *die)
{
    const uint32_t addresses = 1U << RP_AT_HIGH_PC | 1U << RP_AT_RANGES;
    for (const struct rp_abbrev *abbrev; (abbrev = read_code(unit, cursor, die));) {
        bool is_function = abbrev->tag == RP_TAG_FUNCTION && (abbrev->present & addresses);
        bool leaps = !is_thorough && (abbrev->present & 1U << RP_AT_SIBLING);
        if (!is_function && !leaps && abbrev->size >= 0) {
            cursor->offset += (uint64_t)abbrev->size;
            continue;
        }
        if (!read_values(unit, cursor, abbrev, die))
            return false;
        if (leaps && rp_die_sibling(die) != 0)
            cursor->offset = rp_die_sibling(die);
        if (is_function)
            return true;
    }
    return false;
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
    *first = (struct rp_die){0};
    if (!rp_die_at(unit, unit->first_die, first))
        return false;
    unit->is_prepared = true;
    unit->language = (uint16_t)rp_die_value(first, RP_AT_LANGUAGE).number;
    unit->has_lines = rp_die_has(first, RP_AT_LINES);
    unit->lines_offset = rp_die_value(first, RP_AT_LINES).number;
    unit->address_base = rp_die_value(first, RP_AT_ADDRESS_BASE).number;
    unit->strings_base = rp_die_value(first, RP_AT_STRINGS_BASE).number;
    unit->ranges_base = rp_die_value(first, RP_AT_RANGES_BASE).number;
    unit->low_pc = rp_die_value(first, RP_AT_LOW_PC);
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

struct rp_unit *rp_dwarf_unit_holding(struct rp_dwarf_file *file, uint64_t offset)
{
    size_t low = 0, high = file ? file->units.count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct rp_unit *unit = &file->units.items[middle];
        if (offset < unit->offset)
            high = middle;
        else if (offset >= unit->end)
            low = middle + 1;
        else
            return unit;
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
        unit = rp_dwarf_unit_holding(unit->file, value.number);
    else if (value.kind == RP_VALUE_SHARED_REFERENCE)
        unit = rp_dwarf_unit_holding(unit->file->shared, value.number);
    else
        return false;
    struct rp_die found;
    if (!unit || !(unit->is_prepared || rp_unit_prepare(unit, &found)) ||
        !rp_die_at(unit, value.number, &found))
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
