#include "exporter/symbolizer/dwarf/addresses.h"

/* The kinds of entry in DWARF 5's range lists. An X stands for the index of an address. */
enum { END, BASE_X, X_X, X_LENGTH, OFFSET_PAIR, BASE, START_END, START_LENGTH };

struct collector {
    struct rp_unit *unit;
    rp_ranges *ranges;
    uint64_t value;
};

bool rp_unit_is_live(const struct rp_unit *unit, uint64_t address)
{
    return rp_ranges_find(&unit->file->context->code, address) != NULL;
}

static uint64_t address_at(struct rp_unit *unit, uint64_t index)
{
    unit = rp_unit_in_binary(unit);
    unsigned size = unit->encoding.address_size;
    uint64_t address;
    return rp_span_number(unit->file->sections.of[RP_DWARF_ADDR], unit->address_base + index * size,
                          size, &address)
               ? address
               : 0;
}

static uint64_t address_of(struct rp_unit *unit, struct rp_value value)
{
    if (value.kind == RP_VALUE_ADDRESS_INDEX)
        return address_at(unit, value.number);
    return value.kind == RP_VALUE_ADDRESS ? value.number : 0;
}

static bool may_add(const struct collector *collector)
{
    return rp_dwarf_may_add(collector->unit->file->context, collector->ranges->count,
                            RP_DWARF_MAX_ITEMS);
}

static void add(const struct collector *collector, uint64_t start, uint64_t end)
{
    if (start < end && rp_unit_is_live(collector->unit, start))
        rp_dwarf_has_memory(
            collector->unit,
            rp_array_push(collector->ranges, (struct rp_range){start, end, collector->value, 0}));
}

static void read_old_list(const struct collector *collector, uint64_t offset)
{
    struct rp_unit *home = rp_unit_in_binary(collector->unit);
    unsigned size = home->encoding.address_size;
    uint64_t base = address_of(home, home->low_pc),
             selects_base = size == 4 ? UINT32_MAX : UINT64_MAX;
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, home->file->sections.of[RP_DWARF_RANGES],
                    offset + (home == collector->unit ? 0 : home->ranges_base));
    while (may_add(collector)) {
        uint64_t start = rp_cursor_fixed(&cursor, size), end = rp_cursor_fixed(&cursor, size);
        if (cursor.failed || (start == 0 && end == 0))
            return;
        if (start == selects_base)
            base = end;
        else
            add(collector, base + start, base + end);
    }
}

static uint64_t read_address(struct rp_unit *unit, struct rp_cursor *cursor, bool is_index)
{
    return is_index ? address_at(unit, rp_cursor_uleb(cursor))
                    : rp_cursor_fixed(cursor, unit->encoding.address_size);
}

static void read_list(const struct collector *collector, struct rp_value list)
{
    struct rp_unit *unit = collector->unit;
    struct rp_span lists = unit->file->sections.of[RP_DWARF_RNGLISTS];
    unsigned size = unit->encoding.offset_size;
    if (list.kind == RP_VALUE_RANGES_INDEX) {
        if (!rp_span_number(lists, unit->ranges_base + list.number * size, size, &list.number))
            return;
        list.number += unit->ranges_base;
    }
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, lists, list.number);
    uint64_t base = address_of(unit, rp_unit_in_binary(unit)->low_pc);
    bool is_base_live = true;
    for (uint8_t kind;
         may_add(collector) && (kind = rp_cursor_byte(&cursor)) != END && kind <= START_LENGTH;) {
        uint64_t start = kind == OFFSET_PAIR ? base + rp_cursor_uleb(&cursor)
                                             : read_address(unit, &cursor, kind < OFFSET_PAIR);
        if (kind == BASE || kind == BASE_X) {
            base = start;
            is_base_live = rp_unit_is_live(unit, base);
            continue;
        }
        uint64_t end = kind == X_X || kind == START_END
                           ? read_address(unit, &cursor, kind == X_X)
                           : (kind == OFFSET_PAIR ? base : start) + rp_cursor_uleb(&cursor);
        if (!cursor.failed && (is_base_live || kind != OFFSET_PAIR))
            add(collector, start, end);
    }
}

bool rp_die_add_ranges(const struct rp_die *die, uint64_t value, rp_ranges *ranges)
{
    struct collector collector = {die->unit, ranges, value};
    size_t before = ranges->count;
    if (rp_die_has(die, RP_AT_RANGES) && die->unit->encoding.version >= 5) {
        read_list(&collector, die->values[RP_AT_RANGES]);
    } else if (rp_die_has(die, RP_AT_RANGES)) {
        read_old_list(&collector, die->values[RP_AT_RANGES].number);
    } else if (rp_die_has(die, RP_AT_HIGH_PC) && may_add(&collector)) {
        struct rp_value high = die->values[RP_AT_HIGH_PC];
        uint64_t start = address_of(die->unit, rp_die_value(die, RP_AT_LOW_PC));
        add(&collector, start,
            high.kind == RP_VALUE_CONSTANT ? start + high.number : address_of(die->unit, high));
    }
    return ranges->count > before;
}
