#include "exporter/symbolizer/dwarf/sections.h"

#include <string.h>

#define MACHO_NAME_LENGTH 16 /* a longer name is cut */
#define OLD_HEADER_SIZE 12

static enum rp_dwarf_section kind_of(const char *name, bool is_split, bool *is_compressed)
{
    static const char *const names[RP_DWARF_SECTION_COUNT] = {
        "debug_info",     "debug_abbrev",   "debug_str",    "debug_str_offsets",
        "debug_line",     "debug_line_str", "debug_addr",   "debug_ranges",
        "debug_rnglists", "debug_cu_index", "debug_aranges"};
    bool is_cut = name[0] == '_' && strlen(name) == MACHO_NAME_LENGTH;
    name += strspn(name, "._");
    *is_compressed = *name == 'z';
    name += *is_compressed;
    size_t length = strcspn(name, ".");
    enum rp_dwarf_section kind = 0;
    while (kind < RP_DWARF_SECTION_COUNT &&
           (strncmp(name, names[kind], length) != 0 || (names[kind][length] && !is_cut)))
        kind++;
    const char *suffix = is_split && kind != RP_DWARF_CU_INDEX ? ".dwo" : "";
    return strcmp(name + length, suffix) == 0 ? kind : RP_DWARF_SECTION_COUNT;
}

/* The older way to compress: "ZLIB", and the inflated size with its highest byte first. */
static struct rp_span unpack(struct rp_lazy_file *file, struct rp_stored_section stored)
{
    uint8_t header[OLD_HEADER_SIZE];
    if (rp_span_read(rp_lazy_section_add(file, stored), 0, header, sizeof header) < sizeof header ||
        memcmp(header, "ZLIB", 4) != 0)
        return (struct rp_span){0};
    stored = (struct rp_stored_section){stored.offset + sizeof header,
                                        stored.stored_size - sizeof header, 0, RP_PACKING_ZLIB};
    for (size_t i = 4; i < sizeof header; i++)
        stored.size = stored.size << 8 | header[i];
    return rp_lazy_section_add(file, stored);
}

void rp_dwarf_sections_add(struct rp_dwarf_sections *sections, struct rp_lazy_file *file,
                           const char *name, struct rp_stored_section stored, bool is_split)
{
    bool is_compressed;
    enum rp_dwarf_section kind = kind_of(name, is_split, &is_compressed);
    if (kind == RP_DWARF_SECTION_COUNT)
        return;
    /* gcc gives each type unit a section of the same name, before the one that has the code. */
    sections->of[kind] = is_compressed ? unpack(file, stored) : rp_lazy_section_add(file, stored);
}
