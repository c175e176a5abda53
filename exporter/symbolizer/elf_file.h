/*
 * An open ELF file, which may be replaced or cut short at any moment. It is read, never mapped,
 * since a mapped file that shrinks raises SIGBUS. The ELF and DWARF readers use it on the thread
 * that names frames, and `rumprof run` looks up sections with it on its main thread.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_ELF_FILE_H
#define RP_EXPORTER_SYMBOLIZER_ELF_FILE_H

#include <gelf.h>

#include "exporter/symbolizer/binary.h"
#include "exporter/symbolizer/dwarf/sections.h"

/* A zeroed one is closed. */
struct rp_elf_file {
    Elf *elf;
    int fd;     /* -1 when it has none */
    char *path; /* by which it can be opened again, or NULL */
    void *image;
    struct rp_lazy_file *lazy;
};

/* The file must have the build id, unless that is empty. */
bool rp_elf_file_open(struct rp_elf_file *file, const char *path, const char *build_id);

/* Finds the very file that the process had loaded. */
bool rp_elf_file_open_module(struct rp_elf_file *file, const struct rp_module_record *module,
                             uint64_t process_id);

/* MiniDebugInfo: a symbol table that Fedora and others keep compressed in a stripped file. */
bool rp_elf_file_open_embedded(struct rp_elf_file *file, Elf *code);

void rp_elf_file_close(struct rp_elf_file *file);

/* The same file among `files`, which outlast it. It must have a path. NULL on failure. */
struct rp_lazy_file *rp_elf_file_lazily(struct rp_elf_file *file, struct rp_lazy_files *files);

/* Adds its DWARF sections. Returns NULL, or a problem as a binary has one. */
const char *rp_elf_file_add_dwarf(struct rp_elf_file *file, struct rp_lazy_files *files,
                                  struct rp_dwarf_sections *sections, bool is_split);

bool rp_elf_has_dwarf(Elf *elf);

/* False when it has none. */
bool rp_elf_build_id(Elf *elf, char build_id[RP_BUILD_ID_SIZE]);

/* NULL when it is absent or has no contents in this file. */
Elf_Scn *rp_elf_section(Elf *elf, const char *name);

#endif
