#include "exporter/symbolizer/dwarf/unit_ranges.h"

#include "exporter/symbolizer/dwarf/addresses.h"

#define ADDRESS_SIZE 8

struct listing {
    struct rp_dwarf_file *file;
    rp_ranges *ranges;
    size_t compacted_count;
};

/* With bfd, every unit that had a copy of an inline function claims the one that stayed. */
static void drop_repeats(struct listing *listing)
{
    if (listing->ranges->count < 2 * listing->compacted_count + 128 * RP_KIB)
        return;
    rp_ranges_compact(listing->ranges, false);
    listing->compacted_count = listing->ranges->count;
}

static void read_unit_summary(struct listing *listing, struct rp_cursor *cursor, uint64_t start,
                              uint64_t end, unsigned offset_size)
{
    const uint64_t pair_size = 2 * ADDRESS_SIZE;
    uint64_t version = rp_cursor_fixed(cursor, 2);
    struct rp_unit *unit =
        rp_dwarf_unit_holding(listing->file, rp_cursor_fixed(cursor, offset_size));
    if (!unit || version != 2 || rp_cursor_fixed(cursor, 2) != ADDRESS_SIZE)
        return;
    rp_cursor_skip(cursor, (start - cursor->offset) % pair_size);
    while (cursor->offset + pair_size <= end && !cursor->failed &&
           rp_dwarf_may_add(listing->file->context, listing->ranges->count, RP_DWARF_MAX_ITEMS)) {
        struct rp_range range = {.start = rp_cursor_fixed(cursor, ADDRESS_SIZE),
                                 .value = (uint64_t)(unit - listing->file->units.items)};
        range.end = range.start + rp_cursor_fixed(cursor, ADDRESS_SIZE);
        unit->is_summarized |= range.start < range.end;
        if (range.start < range.end && rp_unit_is_live(unit, range.start))
            rp_dwarf_has_memory(unit, rp_array_push(listing->ranges, range));
    }
}

void rp_dwarf_list_unit_ranges(struct rp_dwarf_file *file, rp_ranges *ranges)
{
    struct listing listing = {file, ranges, 0};
    struct rp_cursor cursor;
    uint8_t offset_size;
    rp_cursor_start(&cursor, file->sections.of[RP_DWARF_ARANGES], 0);
    for (uint64_t start = 0, end; (end = rp_cursor_length(&cursor, &offset_size)) != 0;
         start = end) {
        read_unit_summary(&listing, &cursor, start, end, offset_size);
        cursor.offset = end;
        drop_repeats(&listing);
    }
    /* clang writes no .debug_aranges, so its units must each be asked. */
    for (size_t i = 0; i < file->units.count && file->context->steps_left > 0; i++) {
        struct rp_unit *unit = &file->units.items[i];
        struct rp_die first;
        if (!unit->is_summarized && rp_unit_prepare(unit, &first))
            rp_die_add_ranges(&first, i, ranges);
        rp_unit_forget_abbrevs(unit);
        drop_repeats(&listing);
    }
    rp_ranges_compact(ranges, true);
}
