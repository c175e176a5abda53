/*
 * This finds the ELF file with the symbols and DWARF that were stripped from a module. The ELF
 * reader calls it on the thread that names frames, which a debuginfod server can hold up.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DEBUG_FILE_H
#define RP_EXPORTER_SYMBOLIZER_DEBUG_FILE_H

#include "exporter/symbolizer/elf_file.h"

/* By build id, then by debug link, then by debuginfod. `code` is the module at `path`, or NULL. */
bool rp_debug_file_open(struct rp_elf_file *file, const struct rp_debug_search *search,
                        const char *build_id, Elf *code, const char *path);

/* A copy of the module itself, stripped or not, from the user's folders. */
bool rp_debug_file_open_copy(struct rp_elf_file *file, const struct rp_debug_search *search,
                             const char *build_id);

/* The file that dwz made of what several files share. True, with none open, if `debug` needs none.
 */
bool rp_debug_file_open_shared(struct rp_elf_file *file, const struct rp_debug_search *search,
                               Elf *debug, const char *debug_path);

#endif
