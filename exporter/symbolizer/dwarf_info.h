/*
 * Debug information from the DWARF in an ELF file, through libdw. The ELF reader opens it, and the
 * symbolizer then asks it through struct rp_debug_info, all on the exporting thread.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_INFO_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_INFO_H

#include "exporter/symbolizer/elf_file.h"

/* Takes the file, whatever the result. NULL when its DWARF cannot be used. */
struct rp_debug_info *rp_dwarf_open(struct rp_elf_file *file, const char *path,
                                    const struct rp_debug_search *search);

#endif
