#include "exporter/symbolizer/dwarf/functions.h"

#include <stdlib.h>

#include "base/intern_table.h"
#include "exporter/symbolizer/dwarf/addresses.h"

#define LARGE_SUBTREE RP_KIB

struct rp_functions {
    rp_ranges ranges; /* each value is the offset of an entry */
    bool is_thorough;
    /* clang and rustc do not say where an entry's children end, so that is kept for large ones. */
    struct rp_intern_table subtrees;
    RP_ARRAY(uint64_t) subtree_ends;
    rp_ranges scratch;
    size_t counted_bytes;
};

static void count_memory(struct rp_unit *unit)
{
    struct rp_functions *functions = unit->functions;
    size_t size = sizeof *functions + rp_ranges_memory(&functions->ranges) +
                  rp_ranges_memory(&functions->scratch) +
                  rp_intern_table_memory(&functions->subtrees) +
                  functions->subtree_ends.capacity * sizeof(uint64_t);
    unit->file->context->index_bytes += size - functions->counted_bytes;
    functions->counted_bytes = size;
}

void rp_functions_forget(struct rp_unit *unit)
{
    struct rp_functions *functions = unit->functions;
    if (!functions)
        return;
    unit->file->context->index_bytes -= functions->counted_bytes;
    rp_intern_table_free(&functions->subtrees);
    free(functions->subtree_ends.items);
    free(functions->ranges.items);
    free(functions->scratch.items);
    free(functions);
    unit->functions = NULL;
}

static bool list_functions(struct rp_unit *unit, bool is_thorough)
{
    rp_functions_forget(unit);
    struct rp_functions *functions = unit->functions = calloc(1, sizeof *functions);
    rp_dwarf_has_memory(unit, functions != NULL);
    if (!functions)
        return false;
    functions->is_thorough = is_thorough;
    struct rp_cursor cursor;
    struct rp_die die;
    rp_cursor_start(&cursor, rp_unit_span(unit), unit->first_die);
    while (rp_die_read_to_function(unit, &cursor, is_thorough, &die))
        rp_die_add_ranges(&die, die.offset, &functions->ranges);
    rp_ranges_sort(&functions->ranges);
    return true;
}

static const struct rp_range *find_function(struct rp_unit *unit, uint64_t address,
                                            uint64_t symbol_start)
{
    if (!unit->functions && !list_functions(unit, false))
        return NULL;
    const rp_ranges *ranges = &unit->functions->ranges;
    const struct rp_range *innermost = rp_ranges_find(ranges, address), *range = innermost;
    /* gold leaves a dropped function at its offset in its section, which can be in live code. */
    while (range && range->start != symbol_start)
        range = rp_ranges_find_next(ranges, range, address);
    if (!range && !unit->functions->is_thorough)
        return list_functions(unit, true) ? find_function(unit, address, symbol_start) : NULL;
    return range ? range : innermost;
}

static bool covers(const struct rp_die *die, uint64_t address)
{
    rp_ranges *ranges = &die->unit->functions->scratch;
    ranges->count = 0;
    rp_die_add_ranges(die, 0, ranges);
    for (size_t i = 0; i < ranges->count; i++)
        if (ranges->items[i].start <= address && address < ranges->items[i].end)
            return true;
    return false;
}

static void skip_children(struct rp_cursor *cursor, const struct rp_die *die)
{
    struct rp_functions *functions = die->unit->functions;
    uint64_t end = rp_die_sibling(die);
    uint32_t id = end ? 0 : rp_intern_table_find(&functions->subtrees, &die->end, sizeof die->end);
    if (end || id) {
        cursor->offset = end ? end : functions->subtree_ends.items[id - 1];
        return;
    }
    rp_die_skip_children(die->unit, cursor);
    if (cursor->offset - die->end >= LARGE_SUBTREE &&
        rp_dwarf_has_memory(
            die->unit, rp_array_reserve(&functions->subtree_ends, 1) &&
                           rp_intern_table_add(&functions->subtrees, &die->end, sizeof die->end)))
        functions->subtree_ends.items[functions->subtree_ends.count++] = cursor->offset;
}

size_t rp_functions_find(struct rp_unit *unit, uint64_t address, uint64_t symbol_start,
                         uint64_t *offsets, size_t capacity)
{
    const struct rp_range *function = find_function(unit, address, symbol_start);
    struct rp_cursor cursor;
    struct rp_die die;
    size_t count = 0, depth = 0; /* in the last that was found. Blocks are passed through. */
    rp_cursor_start(&cursor, rp_unit_span(unit), function ? function->value : unit->end);
    while (count < capacity && (count == 0 || depth > 0) && rp_die_read(unit, &cursor, &die)) {
        if (count == 0 || (die.tag == RP_TAG_INLINED_CALL && covers(&die, address))) {
            offsets[count++] = die.offset;
            depth = die.has_children;
        } else if (die.has_children &&
                   (die.tag == RP_TAG_INLINED_CALL || die.tag == RP_TAG_FUNCTION)) {
            skip_children(&cursor, &die);
        } else {
            depth += die.has_children;
            depth -= die.tag == 0;
        }
    }
    if (unit->functions)
        count_memory(unit);
    return count;
}
