#include "exporter/symbolizer/elf_symbols.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern_table.h"

#define VERSION_HIDDEN 0x8000
#define MAX_KEPT_NAMES (16 * RP_MIB)

struct table {
    struct rp_symbols *symbols;
    Elf *elf;
    bool is_whole; /* it has more than the exports */
    uint64_t names, names_size;
    struct rp_buffer name;
    uint32_t source; /* of the local symbols that follow */
    struct rp_intern_table source_names;
    RP_ARRAY(uint32_t) source_counts;
};

static bool find_names(struct rp_binary *binary, struct rp_elf_file *file, size_t index,
                       struct table *table)
{
    Elf_Scn *section = elf_getscn(file->elf, index);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB ||
        header.sh_size >= RP_NAME_IN_FILE / 2)
        return false;
    table->names_size = header.sh_size;
    if (header.sh_size > MAX_KEPT_NAMES && file->path && !binary->symbols.names_in_file.section) {
        binary->symbols.names_in_file =
            rp_lazy_section_add(rp_elf_file_lazily(file, &binary->files),
                                (struct rp_stored_section){header.sh_offset, header.sh_size,
                                                           header.sh_size, RP_PACKING_NONE});
        table->names = RP_NAME_IN_FILE;
        return true;
    }
    Elf_Data *names = elf_getdata(section, NULL);
    if (names && names->d_buf)
        table->names = rp_symbols_add_names(&binary->symbols, names->d_buf, names->d_size);
    return names && names->d_buf && !binary->symbols.names.failed;
}

/* Valid until the next call. */
static const char *name_of(struct table *table, const GElf_Sym *symbol)
{
    table->name.size = 0;
    if (table->names == RP_NAME_IN_FILE)
        rp_span_append_text(table->symbols->names_in_file, symbol->st_name, &table->name);
    else
        rp_buffer_printf(&table->name, "%s",
                         table->symbols->names.data + table->names + symbol->st_name);
    return table->name.size > 0 ? table->name.data : "";
}

/* rustc and link-time optimization name their own pieces here, which differ from build to build. */
static uint32_t add_source(struct table *table, const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || !isalpha((unsigned char)dot[1]) || strlen(dot) > strlen(".swift") ||
        strcmp(dot, ".o") == 0)
        return 0;
    uint32_t id = rp_array_reserve(&table->source_counts, 1)
                      ? rp_intern_table_add(&table->source_names, name, strlen(name))
                      : 0;
    if (id > table->source_counts.count)
        table->source_counts.items[table->source_counts.count++] = 0;
    table->name.failed |= !id;
    /* The table has only base names, which two files may share. */
    if (id && ++table->source_counts.items[id - 1] > 1)
        rp_buffer_printf(&table->name, "#%u", table->source_counts.items[id - 1]);
    return table->name.failed ? 0 : rp_symbols_add_source(table->symbols, table->name.data);
}

/* Assemblers give symbols no type. nasm's foo.loop is a place inside foo, and arm64's $x a mark. */
static bool is_function(struct table *table, const GElf_Sym *symbol, const GElf_Shdr *section)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC;
    return (section->sh_flags & SHF_EXECINSTR) &&
           (symbol->st_size > 0 || GELF_ST_BIND(symbol->st_info) != STB_LOCAL ||
            !strpbrk(name_of(table, symbol), ".$"));
}

static void add_symbol(struct table *table, const GElf_Sym *symbol, bool is_hidden)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_name >= table->names_size)
        return;
    if (type == STT_FILE)
        table->source = add_source(table, name_of(table, symbol));
    GElf_Shdr section = {0};
    if (type == STT_NOTYPE || symbol->st_size == 0)
        gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name == 0 ||
        !is_function(table, symbol, &section))
        return;
    bool is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    bool is_static = is_local && GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
    /* Among exports alone, the next symbol may be many functions away. */
    rp_symbols_add(table->symbols,
                   (struct rp_symbol){table->names + symbol->st_name, symbol->st_value,
                                      symbol->st_size, is_local, is_hidden,
                                      is_static ? table->source : 0},
                   table->is_whole ? section.sh_addr + section.sh_size : 0);
}

bool rp_elf_add_symbols(struct rp_binary *binary, struct rp_elf_file *file, GElf_Word type)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header = {0};
    while (file->elf && (section = elf_nextscn(file->elf, section)) &&
           !(gelf_getshdr(section, &header) && header.sh_type == type))
        continue;
    struct table table = {&binary->symbols, file->elf, .is_whole = type == SHT_SYMTAB};
    if (!section || !find_names(binary, file, header.sh_link, &table))
        return false;
    Elf_Data *entries = elf_getdata(section, NULL);
    Elf_Data *versions =
        table.is_whole ? NULL : elf_getdata(rp_elf_section(file->elf, ".gnu.version"), NULL);
    GElf_Sym symbol;
    for (int i = 0; !table.name.failed && gelf_getsym(entries, i, &symbol); i++) {
        GElf_Versym version = 0;
        gelf_getversym(versions, i, &version);
        add_symbol(&table, &symbol, version & VERSION_HIDDEN);
    }
    binary->symbols.names.failed |= table.name.failed;
    rp_buffer_free(&table.name);
    rp_intern_table_free(&table.source_names);
    free(table.source_counts.items);
    return true;
}
