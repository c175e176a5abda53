#include "exporter/symbolizer/ranges.h"

#include <stdlib.h>

#include "base/macros.h"

/* The search goes backwards, so the best of those with one start comes last. */
static int compare(const void *left, const void *right)
{
    const struct rp_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value < b->value) - (a->value > b->value);
}

static void set_reaches(rp_ranges *ranges)
{
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->count; i++)
        reach = ranges->items[i].reach = RP_MAX(reach, ranges->items[i].end);
}

void rp_ranges_sort(rp_ranges *ranges)
{
    size_t sorted = 1;
    while (sorted < ranges->count &&
           compare(&ranges->items[sorted - 1], &ranges->items[sorted]) <= 0)
        sorted++;
    if (sorted < ranges->count)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, compare);
    set_reaches(ranges);
}

void rp_ranges_compact(rp_ranges *ranges, bool may_join)
{
    rp_ranges_sort(ranges);
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct rp_range range = ranges->items[i];
        const struct rp_range *next = i + 1 < ranges->count ? &ranges->items[i + 1] : NULL;
        if (next && next->start == range.start && next->end == range.end)
            continue;
        if (may_join && kept > 0 && ranges->items[kept - 1].value == range.value)
            ranges->items[kept - 1].end = RP_MAX(ranges->items[kept - 1].end, range.end);
        else
            ranges->items[kept++] = range;
    }
    ranges->count = kept;
    set_reaches(ranges);
    struct rp_range *fewer = kept > 0 ? realloc(ranges->items, kept * sizeof *fewer) : NULL;
    if (fewer) {
        ranges->items = fewer;
        ranges->capacity = kept;
    }
}

static const struct rp_range *find_before(const rp_ranges *ranges, size_t index, uint64_t address)
{
    while (index-- > 0 && ranges->items[index].reach > address)
        if (ranges->items[index].end > address)
            return &ranges->items[index];
    return NULL;
}

const struct rp_range *rp_ranges_find(const rp_ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return find_before(ranges, low, address);
}

const struct rp_range *rp_ranges_find_next(const rp_ranges *ranges, const struct rp_range *found,
                                           uint64_t address)
{
    return find_before(ranges, (size_t)(found - ranges->items), address);
}

size_t rp_ranges_memory(const rp_ranges *ranges)
{
    return ranges->capacity * sizeof *ranges->items;
}
