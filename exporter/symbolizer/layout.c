#include "exporter/symbolizer/layout.h"

#include "base/macros.h"

static const uint64_t page_sizes[] = {4 * RP_KIB, 16 * RP_KIB, 64 * RP_KIB};

/* Whether those pages are as large as the mapping. Gives the address of the first. `edges` has the
 * bits of its start and offset, which rule out larger pages. */
static bool has_size(uint64_t start, uint64_t end, uint64_t size, uint64_t edges,
                     uint64_t *first_page)
{
    for (size_t i = 0; i < RP_COUNT(page_sizes); i++) {
        uint64_t mask = page_sizes[i] - 1;
        *first_page = start & ~mask;
        if ((edges & mask) == 0 && ((end + mask) & ~mask) - *first_page == size)
            return true;
    }
    return false;
}

/* rumprof's mappings span all the code, and other tools' one segment. */
static bool find_by_size(const rp_ranges *segments, uint64_t size, uint64_t edges,
                         uint64_t *address)
{
    if (has_size(segments->items[0].start, segments->items[segments->count - 1].end, size, edges,
                 address))
        return true;
    size_t matches = 0;
    for (size_t i = 0; i < segments->count; i++) {
        uint64_t first_page;
        if (has_size(segments->items[i].start, segments->items[i].end, size, edges, &first_page)) {
            *address = first_page;
            matches++;
        }
    }
    return matches == 1;
}

static bool find_by_offset(const rp_ranges *segments, uint64_t offset, uint64_t *address)
{
    for (size_t page = 0; page < RP_COUNT(page_sizes); page++) {
        for (size_t i = 0; i < segments->count; i++) {
            const struct rp_range *segment = &segments->items[i];
            *address = segment->start - segment->value + offset;
            if (offset >= (segment->value & ~(page_sizes[page] - 1)) && *address < segment->end)
                return true;
        }
    }
    return false;
}

bool rp_layout_find_bias(const struct rp_layout *layout, uint64_t start, uint64_t limit,
                         uint64_t file_offset, uint64_t *bias)
{
    const rp_ranges *segments = &layout->segments;
    uint64_t address = layout->is_fixed ? start : layout->image_start + file_offset, found = 0;
    bool fits = layout->is_fixed || segments->count == 0;
    if (!fits && (layout->has_offsets && file_offset > 0
                      ? find_by_offset(segments, file_offset, &found)
                      : find_by_size(segments, limit - start, start | file_offset, &found))) {
        address = found;
        fits = true;
    } else if (!fits) { /* the whole image, from its first byte */
        fits = file_offset == 0 &&
               limit - start >= segments->items[segments->count - 1].end - layout->image_start;
    }
    *bias = start - address;
    return fits;
}
