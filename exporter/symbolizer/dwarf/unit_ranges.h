/* This lists which unit covers which addresses, when a binary's DWARF is opened. */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_UNIT_RANGES_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_UNIT_RANGES_H

#include "exporter/symbolizer/dwarf/unit.h"

/* Each value is an index among the file's units. */
void rp_dwarf_list_unit_ranges(struct rp_dwarf_file *file, rp_ranges *ranges);

#endif
