/*
 * With -gsplit-dwarf, a binary keeps only a skeleton of each unit. This finds the rest: in a
 * package of all units (.dwp), or in the file that the compiler wrote for that one (.dwo).
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_SPLIT_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_SPLIT_H

#include "exporter/symbolizer/dwarf/unit.h"

/* Set the first two, and zero the rest. */
struct rp_split_search {
    char *paths[2]; /* as in rp_dwarf_source */
    const struct rp_debug_search *search;
    bool has_sought_packages;
    RP_ARRAY(struct rp_dwarf_sections) packages;
};

/* Sets the skeleton's `split` and `split_file`, or reports that they are missing. */
void rp_split_find(struct rp_split_search *search, struct rp_unit *skeleton);

#endif
