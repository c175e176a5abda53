/*
 * An open ELF file, which may be replaced or cut short at any moment. It is read, never mapped,
 * since a mapped file that shrinks raises SIGBUS. The ELF and DWARF readers use it on the exporting
 * thread, and `rumprof run` looks up sections with it on its main thread.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_ELF_FILE_H
#define RP_EXPORTER_SYMBOLIZER_ELF_FILE_H

#include <gelf.h>

#include "exporter/symbolizer/binary.h"

/* A zeroed one is closed. */
struct rp_elf_file {
    Elf *elf;
    int fd; /* -1 when it has none */
    void *image;
};

/* Takes the descriptor, which may be -1. The file must have the build id, unless that is empty. */
bool rp_elf_file_adopt(struct rp_elf_file *file, int fd, const char *build_id);

/* Finds the very file that the process had loaded. */
bool rp_elf_file_open_module(struct rp_elf_file *file, const struct rp_module_record *module,
                             uint64_t process_id);

/* MiniDebugInfo: a symbol table that Fedora and others keep compressed in a stripped file. */
bool rp_elf_file_open_embedded(struct rp_elf_file *file, Elf *code);

/* Closes the descriptor. What has been read stays valid, and nothing more can be. */
void rp_elf_file_detach(struct rp_elf_file *file);
void rp_elf_file_close(struct rp_elf_file *file);

/* NULL when it is absent or has no contents in this file. */
Elf_Scn *rp_elf_section(Elf *elf, const char *name);

#endif
