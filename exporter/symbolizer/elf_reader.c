/* Reads an ELF module and its debug file: the symbol tables, the PLT's stubs, and the DWARF. */
#include <string.h>

#include "base/a64.h"
#include "exporter/symbolizer/debug_file.h"
#include "exporter/symbolizer/dwarf_info.h"

#define VERSION_HIDDEN 0x8000

static bool is_code(Elf *elf, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF)
        return false;
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    GElf_Shdr section;
    return (symbol->st_size > 0 || GELF_ST_BIND(symbol->st_info) != STB_LOCAL) &&
           gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR);
}

static void add_tables(struct rp_symbols *symbols, Elf *elf)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *table = elf_getdata(section, NULL), *versions = NULL;
        if (header.sh_type == SHT_DYNSYM)
            versions = elf_getdata(rp_elf_section(elf, ".gnu.version"), NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            GElf_Versym version = 0;
            gelf_getversym(versions, i, &version);
            if (name && is_code(elf, &symbol))
                rp_symbols_add(symbols, name, symbol.st_value, symbol.st_size,
                               GELF_ST_BIND(symbol.st_info) == STB_LOCAL, version & VERSION_HIDDEN);
        }
    }
    rp_ranges_sort(&symbols->sized);
    rp_ranges_sort(&symbols->unsized);
}

/* Gives each slot of the global offset table the name of the function that it will point to. */
static void name_slots(struct rp_symbols *slots, const struct rp_symbols *symbols, Elf *elf,
                       Elf_Scn *relocations)
{
    GElf_Shdr header, table_header;
    if (!gelf_getshdr(relocations, &header))
        return;
    Elf_Scn *table = elf_getscn(elf, header.sh_link);
    Elf_Data *entries = elf_getdata(relocations, NULL), *table_data = elf_getdata(table, NULL);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
        const char *name = NULL;
        uint64_t type = GELF_R_TYPE(entry.r_info);
        GElf_Sym target;
        if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
            name = rp_symbols_find(symbols, (uint64_t)entry.r_addend, (uint64_t)entry.r_addend);
        else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                  type == R_AARCH64_JUMP_SLOT) &&
                 gelf_getshdr(table, &table_header) &&
                 gelf_getsym(table_data, (int)GELF_R_SYM(entry.r_info), &target))
            name = elf_strptr(elf, table_header.sh_link, target.st_name);
        if (name)
            rp_symbols_add(slots, name, entry.r_offset, 1, false, false);
    }
}

/* Returns the slot of a stub, `jmp *slot(%rip)` perhaps after endbr64 and a prefix, or 0. */
static uint64_t stub_slot(const char *code, size_t size, uint64_t address)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == '\xf2';
    int32_t distance;
    if (at + 6 > size || memcmp(code + at, "\xff\x25", 2) != 0)
        return 0;
    memcpy(&distance, code + at + 2, sizeof distance);
    return address + at + 6 + (uint64_t)(int64_t)distance;
}

static void add_x86_64_stubs(struct rp_symbols *symbols, const struct rp_symbols *slots,
                             const GElf_Shdr *header, const Elf_Data *code)
{
    size_t size = header->sh_entsize == 8 ? 8 : 16;
    for (size_t at = 0; at + size <= code->d_size; at += size) {
        uint64_t address = header->sh_addr + at;
        uint64_t slot = stub_slot((const char *)code->d_buf + at, size, address);
        rp_symbols_add_stub(symbols, rp_symbols_find(slots, slot, slot), address, size);
    }
}

/* Their length depends on the branch protection, so each is taken to end at its jump. */
static void add_arm64_stubs(struct rp_symbols *symbols, const struct rp_symbols *slots,
                            const GElf_Shdr *header, const Elf_Data *code)
{
    for (size_t at = 0, count; at < code->d_size; at += count * RP_A64_SIZE) {
        uint32_t stub[RP_A64_LONGEST_STUB] = {0};
        memcpy(stub, (const char *)code->d_buf + at, RP_MIN(sizeof stub, code->d_size - at));
        uint64_t slot = rp_a64_stub_slot(stub, header->sh_addr + at);
        for (count = 1; slot && !rp_a64_is_indirect_jump(stub[count - 1]);)
            count++;
        if (slot)
            rp_symbols_add_stub(symbols, rp_symbols_find(slots, slot, slot), header->sh_addr + at,
                                count * RP_A64_SIZE);
    }
}

static void add_stub_section(struct rp_symbols *symbols, const struct rp_symbols *slots,
                             Elf_Scn *section, unsigned machine)
{
    GElf_Shdr header;
    Elf_Data *code = elf_getdata(section, NULL);
    if (!code || !code->d_buf || !gelf_getshdr(section, &header))
        return;
    if (machine == EM_AARCH64)
        add_arm64_stubs(symbols, slots, &header, code);
    else
        add_x86_64_stubs(symbols, slots, &header, code);
}

/* Call it once the tables are in: the target of an indirect function is named from them. */
static void add_stubs(struct rp_symbols *symbols, Elf *elf)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return;
    struct rp_symbols slots = {0};
    name_slots(&slots, symbols, elf, rp_elf_section(elf, ".rela.plt"));
    name_slots(&slots, symbols, elf, rp_elf_section(elf, ".rela.dyn"));
    rp_ranges_sort(&slots.sized);
    for (size_t i = 0; i < RP_COUNT(sections); i++)
        add_stub_section(symbols, &slots, rp_elf_section(elf, sections[i]), header.e_machine);
    rp_ranges_sort(&symbols->sized);
    symbols->names.failed |= slots.names.failed;
    rp_symbols_free(&slots);
}

static bool has_dwarf(Elf *elf)
{
    return rp_elf_section(elf, ".debug_info") || rp_elf_section(elf, ".zdebug_info");
}

bool rp_elf_read(struct rp_binary *binary, const struct rp_module_record *module,
                 uint64_t process_id, const struct rp_debug_search *search)
{
    struct rp_elf_file code = {0}, debug = {0};
    char debug_path[PATH_MAX];
    rp_elf_file_open_module(&code, module, process_id);
    bool is_apart =
        !has_dwarf(code.elf) && rp_debug_file_open(&debug, search, module, code.elf, debug_path);
    if (!is_apart && !code.elf)
        return false;
    if (!is_apart)
        rp_elf_file_open_embedded(&debug, code.elf);
    add_tables(&binary->symbols, code.elf);
    add_tables(&binary->symbols, debug.elf);
    add_stubs(&binary->symbols, code.elf);

    struct rp_elf_file *dwarf = is_apart ? &debug : &code;
    if (has_dwarf(dwarf->elf)) {
        binary->debug_info = rp_dwarf_open(dwarf, is_apart ? debug_path : module->path, search);
        binary->state = binary->debug_info ? RP_BINARY_OPEN : RP_BINARY_BAD_DEBUG_INFO;
    }
    rp_elf_file_close(&debug);
    rp_elf_file_close(&code);
    return true;
}
