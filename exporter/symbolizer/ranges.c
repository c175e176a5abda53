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

void rp_ranges_sort(rp_ranges *ranges)
{
    if (ranges->count > 0)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, compare);
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->count; i++)
        reach = ranges->items[i].reach = RP_MAX(reach, ranges->items[i].end);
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
    while (low-- > 0 && ranges->items[low].reach > address)
        if (ranges->items[low].end > address)
            return &ranges->items[low];
    return NULL;
}
