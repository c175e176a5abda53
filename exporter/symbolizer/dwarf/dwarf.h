/*
 * Debug information from DWARF 2 to 5, read unit by unit as addresses ask for it. The readers of
 * binaries open it, and the symbolizer then asks it through struct rp_debug_info, all on the thread
 * that names frames.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_DWARF_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_DWARF_H

#include "exporter/symbolizer/binary.h"
#include "exporter/symbolizer/dwarf/sections.h"

struct rp_dwarf_source {
    struct rp_dwarf_sections sections;
    struct rp_dwarf_sections shared; /* of the file that dwz made, if there is one */
    const rp_ranges *code;           /* the sections that hold instructions, sorted */
    /* For split DWARF: files that it may lie beside, which may be empty, and where else to look. */
    const char *paths[2];
    const struct rp_debug_search *search; /* must outlive the result */
};

/* Sets binary->debug_info, unless memory runs out. The sections must be of binary->files. */
void rp_dwarf_open(struct rp_binary *binary, const struct rp_dwarf_source *source);

#endif
