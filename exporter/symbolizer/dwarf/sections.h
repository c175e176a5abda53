/*
 * These are the sections that the DWARF reader uses. The reader of each kind of binary finds them
 * in its files, and hands them over.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_SECTIONS_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_SECTIONS_H

#include "exporter/symbolizer/lazy_files.h"

enum rp_dwarf_section {
    RP_DWARF_INFO,
    RP_DWARF_ABBREV,
    RP_DWARF_STR,
    RP_DWARF_STR_OFFSETS,
    RP_DWARF_LINE,
    RP_DWARF_LINE_STR,
    RP_DWARF_ADDR,
    RP_DWARF_RANGES,
    RP_DWARF_RNGLISTS,
    RP_DWARF_CU_INDEX,
    RP_DWARF_ARANGES,
    RP_DWARF_SECTION_COUNT,
};

struct rp_dwarf_sections {
    struct rp_span of[RP_DWARF_SECTION_COUNT];
};

/*
 * Adds a section if its name is one of these, however a kind of file spells it: .debug_info,
 * .zdebug_info, .debug_info.dwo or __debug_info. Only a `split` file has those that end in .dwo.
 */
void rp_dwarf_sections_add(struct rp_dwarf_sections *sections, struct rp_lazy_file *file,
                           const char *name, struct rp_stored_section stored, bool is_split);

#endif
