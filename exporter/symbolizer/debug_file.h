/*
 * This finds the ELF file with the symbols and DWARF that were stripped from a module. The ELF and
 * DWARF readers call it on the exporting thread, which a debuginfod server can hold up.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DEBUG_FILE_H
#define RP_EXPORTER_SYMBOLIZER_DEBUG_FILE_H

#include "exporter/symbolizer/elf_file.h"

/* By build id, then by debug link, then by debuginfod. `code` may be NULL. Sets `path`. */
bool rp_debug_file_open(struct rp_elf_file *file, const struct rp_debug_search *search,
                        const struct rp_module_record *module, Elf *code, char path[PATH_MAX]);

/* The file that dwz made of what several files share, as the file at `path` links to it. */
bool rp_debug_file_open_shared(struct rp_elf_file *file, const struct rp_debug_search *search,
                               const char *build_id, const char *link, const char *path);

#endif
