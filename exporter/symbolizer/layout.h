/*
 * A pprof mapping says where a part of a file was loaded, but not what the file's own addresses
 * are. A layout gives the rest, for naming a profile after its window is gone.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_LAYOUT_H
#define RP_EXPORTER_SYMBOLIZER_LAYOUT_H

#include "exporter/symbolizer/ranges.h"

struct rp_layout {
    uint64_t image_start; /* the address of the file's first byte */
    /* Those with code, in order, with their offsets as values. Without any, all is in one piece. */
    rp_ranges segments;
    bool has_offsets; /* a debug file's are not those of the file that ran */
    bool is_fixed;    /* it is always loaded at its own addresses */
};

/* What to subtract from the mapping's addresses. False when it fits no part of the file. */
bool rp_layout_find_bias(const struct rp_layout *layout, uint64_t start, uint64_t limit,
                         uint64_t file_offset, uint64_t *bias);

#endif
