/*
 * This finds the function at an address, and the calls that were inlined into it there. A unit's
 * functions are listed on its first use.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_FUNCTIONS_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_FUNCTIONS_H

#include "exporter/symbolizer/dwarf/unit.h"

/*
 * Gives the offsets of their entries, the outermost first, and returns how many. Of functions that
 * overlap, it takes the one at `symbol_start`.
 */
size_t rp_functions_find(struct rp_unit *unit, uint64_t address, uint64_t symbol_start,
                         uint64_t *offsets, size_t capacity);

void rp_functions_forget(struct rp_unit *unit);

#endif
