/* Reads an ELF module and its debug file: the symbol tables, the PLT's stubs, and the DWARF. */
#include <stdlib.h>
#include <unistd.h>

#include "exporter/symbolizer/debug_file.h"
#include "exporter/symbolizer/dwarf/dwarf.h"
#include "exporter/symbolizer/elf_stubs.h"
#include "exporter/symbolizer/elf_symbols.h"

static void read_layout(struct rp_binary *binary, Elf *elf)
{
    struct rp_layout *layout = &binary->layout;
    GElf_Ehdr header;
    GElf_Phdr segment;
    layout->is_fixed = gelf_getehdr(elf, &header) && header.e_type == ET_EXEC;
    layout->has_offsets = rp_elf_section(elf, ".text") != NULL;
    for (int i = 0, loads = 0; gelf_getphdr(elf, i, &segment); i++) {
        struct rp_range range = {segment.p_vaddr, segment.p_vaddr + segment.p_memsz,
                                 segment.p_offset, 0};
        if (segment.p_type == PT_LOAD && loads++ == 0)
            layout->image_start = segment.p_vaddr - segment.p_offset;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            binary->files.is_out_of_memory |= !rp_array_push(&layout->segments, range);
    }
}

static rp_ranges list_code(struct rp_binary *binary, Elf *elf)
{
    rp_ranges code = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            binary->files.is_out_of_memory |= !rp_array_push(
                &code, (struct rp_range){header.sh_addr, header.sh_addr + header.sh_size, 0, 0});
    }
    rp_ranges_sort(&code);
    return code;
}

static void read_dwarf(struct rp_binary *binary, struct rp_elf_file *file, bool is_apart,
                       const char *module_path, const struct rp_debug_search *search)
{
    struct rp_elf_file shared = {0};
    rp_ranges code = list_code(binary, file->elf);
    const char *path = is_apart ? file->path : module_path; /* a module may be open through /proc */
    struct rp_dwarf_source source = {
        .code = &code, .paths = {module_path, is_apart ? path : ""}, .search = search};
    binary->problem = rp_elf_file_add_dwarf(file, &binary->files, &source.sections, false);
    if (!binary->problem && !rp_debug_file_open_shared(&shared, search, file->elf, path))
        binary->problem = "needs a file that dwz made, which was not found";
    if (!binary->problem && shared.elf)
        binary->problem = rp_elf_file_add_dwarf(&shared, &binary->files, &source.shared, false);
    if (!binary->problem)
        rp_dwarf_open(binary, &source);
    rp_elf_file_close(&shared);
    free(code.items);
}

bool rp_elf_read(struct rp_binary *binary, const struct rp_module_record *module,
                 uint64_t process_id, const struct rp_debug_search *search)
{
    struct rp_elf_file code = {0}, debug = {0};
    const char *path = module->real_path && *module->real_path ? module->real_path : module->path;
    if (!rp_elf_file_open_module(&code, module, process_id))
        rp_debug_file_open_copy(&code, search, module->build_id);
    bool is_apart = !rp_elf_has_dwarf(code.elf) &&
                    rp_debug_file_open(&debug, search, module->build_id, code.elf, path);
    if (!is_apart && !code.elf)
        return false;
    /* MiniDebugInfo leaves out the exports, and a whole table has them without their versions. */
    if (!rp_elf_add_symbols(binary, &debug, SHT_SYMTAB) &&
        !rp_elf_add_symbols(binary, &code, SHT_SYMTAB) && !is_apart &&
        rp_elf_file_open_embedded(&debug, code.elf))
        rp_elf_add_symbols(binary, &debug, SHT_SYMTAB);
    rp_elf_add_symbols(binary, &code, SHT_DYNSYM);
    rp_symbols_finish(&binary->symbols);
    rp_elf_add_stubs(&binary->symbols, code.elf);
    read_layout(binary, code.elf ? code.elf : debug.elf);

    struct rp_elf_file *dwarf = is_apart ? &debug : &code;
    if (dwarf->path && rp_elf_has_dwarf(dwarf->elf))
        read_dwarf(binary, dwarf, is_apart, path, search);
    rp_elf_file_close(&debug);
    rp_elf_file_close(&code);
    return true;
}

bool rp_elf_identify(int fd, uint64_t size, struct rp_buffer *build_ids)
{
    (void)size;
    char build_id[RP_BUILD_ID_SIZE];
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_elf = elf_kind(elf) == ELF_K_ELF;
    if (is_elf && rp_elf_build_id(elf, build_id))
        rp_buffer_printf(build_ids, "%s%c", build_id, '\0');
    elf_end(elf);
    return is_elf;
}
