/*
 * A list of address ranges, which may nest, with a value for each. The readers of binaries fill and
 * sort it, and lookups search it, on the thread that names frames. A zeroed list is empty.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_RANGES_H
#define RP_EXPORTER_SYMBOLIZER_RANGES_H

#include <stdint.h>

#include "base/array.h"

struct rp_range {
    uint64_t start, end;
    uint64_t value; /* of ranges that are the same, the lowest value is found */
    uint64_t reach; /* set by sorting: the highest end so far */
};

typedef RP_ARRAY(struct rp_range) rp_ranges;

void rp_ranges_sort(rp_ranges *ranges);

/* Sorts, and keeps one of each set of equal ranges. `may_join` makes neighbours of one value one.
 */
void rp_ranges_compact(rp_ranges *ranges, bool may_join);

/* The innermost range that holds the address, or NULL. */
const struct rp_range *rp_ranges_find(const rp_ranges *ranges, uint64_t address);

/* Another that holds it, after one that was found. */
const struct rp_range *rp_ranges_find_next(const rp_ranges *ranges, const struct rp_range *found,
                                           uint64_t address);

size_t rp_ranges_memory(const rp_ranges *ranges);

#endif
