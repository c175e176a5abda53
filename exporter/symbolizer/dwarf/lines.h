/*
 * A unit's line table gives the file and line of each address. Its rows come from running a small
 * program. That is run once, and then only from the checkpoint before an address.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_LINES_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_LINES_H

#include "exporter/symbolizer/dwarf/unit.h"

struct rp_source_line {
    uint32_t file, line; /* the file is a number in the unit's table */
};

bool rp_lines_find(struct rp_unit *unit, uint64_t address, struct rp_source_line *found);

/* Appends the path of the file with that number. False, with nothing added, when there is none. */
bool rp_lines_append_file(struct rp_unit *unit, uint64_t number, struct rp_buffer *out);

void rp_lines_forget(struct rp_unit *unit);

#endif
