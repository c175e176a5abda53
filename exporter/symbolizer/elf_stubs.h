/* This names the stubs of an ELF file's PLT after their targets. The ELF reader calls it. */
#ifndef RP_EXPORTER_SYMBOLIZER_ELF_STUBS_H
#define RP_EXPORTER_SYMBOLIZER_ELF_STUBS_H

#include "exporter/symbolizer/elf_file.h"

/* Call it once the symbols are finished: the target of an indirect function is named from them. */
void rp_elf_add_stubs(struct rp_symbols *symbols, Elf *elf);

#endif
