/* This takes the functions from an ELF file's symbol tables. The ELF reader calls it. */
#ifndef RP_EXPORTER_SYMBOLIZER_ELF_SYMBOLS_H
#define RP_EXPORTER_SYMBOLIZER_ELF_SYMBOLS_H

#include "exporter/symbolizer/elf_file.h"

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The file may be closed. Returns whether it has that table. */
bool rp_elf_add_symbols(struct rp_binary *binary, struct rp_elf_file *file, GElf_Word type);

#endif
