/*
 * This reads which addresses an entry covers. A linker that drops code keeps its debug information,
 * at an address such as 0 that can reach into live code, so whatever starts outside the code is
 * left out.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_ADDRESSES_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_ADDRESSES_H

#include "exporter/symbolizer/dwarf/unit.h"

bool rp_unit_is_live(const struct rp_unit *unit, uint64_t address);

/* Adds each of its ranges, with that value. Returns whether it added any. */
bool rp_die_add_ranges(const struct rp_die *die, uint64_t value, rp_ranges *ranges);

#endif
