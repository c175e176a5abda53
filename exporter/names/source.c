/*
 * libdw's own lookups walk a whole unit for each address, and need .debug_aranges, which clang
 * leaves out. So this indexes the units at the start, and each unit's functions on first use.
 */
#include "exporter/names/source.h"

#include <dwarf.h>
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern_table.h"
#include "exporter/names/ranges.h"

#define MAX_NESTING 64
#define MAX_ORIGINS 8
#define LIBDW_LINE_SIZE 64 /* about what libdw keeps for each row of a line table */
#define LIBDW_UNIT_SIZE 1024

struct unit {
    Dwarf_Die die;
    bool has_functions, has_scopes;
    rp_ranges functions; /* the values are offsets of DIEs */
    rp_ranges scopes;    /* the same, over ranges of DIE offsets */
};

struct rp_source {
    struct rp_elf_file file, shared_file;
    Dwarf *dwarf, *shared;
    RP_ARRAY(struct unit) units;
    struct rp_intern_table
        unit_ids;          /* by the address of a unit's DIE; id N is units.items[N - 1] */
    rp_ranges unit_ranges; /* the values are those ids */
    size_t memory;
    bool failed;
};

/*
 * Left to itself, libdw ends the process when it has no memory, and its handler may not return.
 * So each function that is called from outside and lets libdw allocate sets this first.
 */
static _Thread_local jmp_buf without_memory;

__attribute__((noreturn)) static void leave_libdw(void)
{
    longjmp(without_memory, 1);
}

static Dwarf *begin_dwarf(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (dwarf)
        dwarf_new_oom_handler(dwarf, leave_libdw);
    return dwarf;
}

bool rp_source_is_in(Elf *elf)
{
    return rp_elf_section(elf, ".debug_info") || rp_elf_section(elf, ".zdebug_info");
}

static size_t inflated_size(Elf *elf)
{
    size_t size = 0, names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (!name || !strstr(name, "debug_") || strstr(name, "gdb_scripts"))
            continue;
        bool compressed = (header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression);
        size += RP_MIN(compressed ? compression.ch_size : header.sh_size, RP_SOURCE_MAX_SIZE + 1);
    }
    return size;
}

static void add_ranges(struct rp_source *source, rp_ranges *ranges, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) /* linkers put 0 or 1 where they dropped the code */
            source->failed |= !rp_array_push(ranges, (struct rp_range){start, end, value, 0});
}

/* Returns the unit's id, or 0. */
static uint32_t add_unit(struct rp_source *source, Dwarf_Die *die)
{
    uint32_t id = 0;
    if (rp_array_reserve(&source->units, 1))
        id = rp_intern_table_add(&source->unit_ids, &die->addr, sizeof die->addr);
    if (id > source->units.count)
        source->units.items[source->units.count++] = (struct unit){.die = *die};
    source->failed |= !id;
    return id;
}

static void index_units(struct rp_source *source)
{
    if (setjmp(without_memory) != 0) {
        source->failed = true;
        return;
    }
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         !dwarf_get_units(source->dwarf, unit, &unit, NULL, NULL, &die, NULL);)
        if (die.addr)
            add_ranges(source, &source->unit_ranges, &die, add_unit(source, &die));
    rp_ranges_sort(&source->unit_ranges);
}

/* Left to itself, libdw would open the shared file later, mapping it or waiting on a FIFO. */
static bool open_shared(struct rp_source *source, const char *path,
                        const struct rp_debug_search *search)
{
    if (!rp_elf_section(source->file.elf, ".gnu_debugaltlink"))
        return true;
    if (!rp_debug_file_open_shared(&source->shared_file, search, source->dwarf, path))
        return false;
    size_t size = inflated_size(source->shared_file.elf);
    if (size <= RP_SOURCE_MAX_SIZE)
        source->shared = begin_dwarf(source->shared_file.elf);
    source->memory += size;
    if (source->shared)
        dwarf_setalt(source->dwarf, source->shared);
    return source->shared != NULL;
}

struct rp_source *rp_source_open(struct rp_elf_file *file, const char *path,
                                 const struct rp_debug_search *search)
{
    struct rp_source *source = calloc(1, sizeof *source);
    if (!source) {
        rp_elf_file_close(file);
        return NULL;
    }
    source->file = *file;
    *file = (struct rp_elf_file){0};
    source->memory = inflated_size(source->file.elf);
    if (source->memory <= RP_SOURCE_MAX_SIZE)
        source->dwarf = begin_dwarf(source->file.elf);
    if (!source->dwarf || !open_shared(source, path, search)) {
        rp_source_close(source);
        return NULL;
    }
    rp_elf_file_detach(&source->file);
    rp_elf_file_detach(&source->shared_file);
    index_units(source);
    return source;
}

void rp_source_close(struct rp_source *source)
{
    if (!source)
        return;
    for (size_t i = 0; i < source->units.count; i++) {
        free(source->units.items[i].functions.items);
        free(source->units.items[i].scopes.items);
    }
    free(source->units.items);
    free(source->unit_ranges.items);
    rp_intern_table_free(&source->unit_ids);
    dwarf_end(source->dwarf);
    dwarf_end(source->shared);
    rp_elf_file_close(&source->file);
    rp_elf_file_close(&source->shared_file);
    free(source);
}

static bool is_named_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type;
}

static void index_functions(struct rp_source *source, struct unit *unit, Dwarf_Die *parent,
                            int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(source, &unit->functions, &die, dwarf_dieoffset(&die));
        if (depth < MAX_NESTING && (is_named_scope(tag) || tag == DW_TAG_subprogram ||
                                    tag == DW_TAG_lexical_block || tag == DW_TAG_module))
            index_functions(source, unit, &die, depth + 1);
    }
}

static struct unit *find_unit(struct rp_source *source, uint64_t address)
{
    const struct rp_range *range = rp_ranges_find(&source->unit_ranges, address);
    if (!range || source->failed)
        return NULL;
    struct unit *unit = &source->units.items[range->value - 1];
    if (!unit->has_functions) {
        unit->has_functions = true;
        index_functions(source, unit, &unit->die, 0);
        rp_ranges_sort(&unit->functions);
        Dwarf_Lines *lines;
        size_t line_count = 0;
        dwarf_getsrclines(&unit->die, &lines, &line_count);
        source->memory +=
            line_count * LIBDW_LINE_SIZE + unit->functions.capacity * sizeof(struct rp_range);
    }
    return unit;
}

/* Finds the inlined call at the address, directly in `parent` or in its blocks. */
static bool find_inlined(Dwarf_Die *parent, uint64_t address, Dwarf_Die *die, int depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *die = child;
            return true;
        }
        if (tag != DW_TAG_lexical_block || depth == MAX_NESTING)
            continue;
        bool bounded = dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges);
        if ((!bounded || dwarf_haspc(&child, address) > 0) &&
            find_inlined(&child, address, die, depth + 1))
            return true;
    }
    return false;
}

static void set_call_site(struct rp_source_frame *caller, Dwarf_Die *call, struct unit *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    Dwarf_Files *files;
    if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value))
        caller->line = (uint32_t)value;
    if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) &&
        !dwarf_getsrcfiles(&unit->die, &files, NULL))
        caller->file = dwarf_filesrc(files, value, NULL, NULL);
}

static const char *find_linkage_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute) &&
        !dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute))
        return NULL;
    /* In C it is an assembler name, such as glibc's __GI_ aliases. */
    const char *name = dwarf_formstring(&attribute);
    return name && (!strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2)) ? name : NULL;
}

static struct rp_source_frame describe_function(Dwarf_Die *function, const char *folder)
{
    int start_line = 0;
    dwarf_decl_line(function, &start_line);
    return (struct rp_source_frame){.function = *function,
                                    .folder = folder,
                                    .start_line = (uint32_t)start_line,
                                    .linkage_name = find_linkage_name(function)};
}

static int find_frames(struct rp_source *source, uint64_t address, struct rp_source_frame *frames)
{
    struct unit *unit = find_unit(source, address);
    if (!unit || source->failed)
        return source->failed ? -ENOMEM : 0;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    const struct rp_range *function = rp_ranges_find(&unit->functions, address);
    struct rp_source_frame *last = frames;
    *last = (struct rp_source_frame){.folder = folder};
    Dwarf_Die outermost, call;
    if (function && dwarf_offdie(source->dwarf, function->value, &outermost)) {
        *last = describe_function(&outermost, folder);
        while (last + 1 < frames + RP_SOURCE_MAX_DEPTH &&
               find_inlined(&last->function, address, &call, 0)) {
            set_call_site(last, &call, unit);
            *++last = describe_function(&call, folder);
        }
    }
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line;
    if (dwarf_lineno(row, &line) == 0) {
        last->line = (uint32_t)line;
        last->file = dwarf_linesrc(row, NULL, NULL);
    }
    return (int)(last - frames) + 1;
}

int rp_source_find(struct rp_source *source, uint64_t address,
                   struct rp_source_frame frames[RP_SOURCE_MAX_DEPTH])
{
    if (setjmp(without_memory) == 0)
        return find_frames(source, address, frames);
    source->failed = true;
    return -ENOMEM;
}

static void index_scopes(struct rp_source *source, rp_ranges *scopes, Dwarf_Die *parent,
                         uint64_t parent_end, int depth)
{
    Dwarf_Die next;
    for (int end = dwarf_child(parent, &next); !end;) {
        Dwarf_Die die = next;
        end = dwarf_siblingof(&die, &next);
        int tag = dwarf_tag(&die);
        uint64_t offset = dwarf_dieoffset(&die);
        struct rp_range inside = {offset + 1, end ? parent_end : dwarf_dieoffset(&next), offset, 0};
        bool named = is_named_scope(tag) || tag == DW_TAG_subprogram;
        if (depth == MAX_NESTING || dwarf_haschildren(&die) <= 0 ||
            (!named && tag != DW_TAG_lexical_block))
            continue;
        size_t before = scopes->count;
        index_scopes(source, scopes, &die, inside.end, depth + 1);
        /* A function matters only as the home of a class, such as a lambda's. */
        if (named && (tag != DW_TAG_subprogram || scopes->count > before))
            source->failed |= !rp_array_push(scopes, inside);
    }
}

static bool find_scope(struct rp_source *source, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die top;
    uint32_t id = dwarf_diecu(die, &top, NULL, NULL) ? add_unit(source, &top) : 0;
    if (!id)
        return false;
    struct unit *unit = &source->units.items[id - 1];
    if (!unit->has_scopes) {
        unit->has_scopes = true;
        index_scopes(source, &unit->scopes, &top, UINT64_MAX, 0);
        rp_ranges_sort(&unit->scopes);
        source->memory += unit->scopes.capacity * sizeof(struct rp_range);
    }
    const struct rp_range *range = rp_ranges_find(&unit->scopes, dwarf_dieoffset(die));
    return range && dwarf_offdie(dwarf_cu_getdwarf(die->cu), range->value, scope);
}

static void append_scoped_name(struct rp_source *source, Dwarf_Die die, struct rp_buffer *out,
                               int depth)
{
    Dwarf_Attribute attribute;
    Dwarf_Die scope;
    for (int i = 0; i < MAX_ORIGINS; i++) /* only the declaration stands in its scope */
        if (dwarf_attr(&die, DW_AT_abstract_origin, &attribute) ||
            dwarf_attr(&die, DW_AT_specification, &attribute))
            die = dwarf_formref_die(&attribute, &scope) ? scope : die;
    if (depth < MAX_NESTING && find_scope(source, &die, &scope)) {
        append_scoped_name(source, scope, out, depth + 1);
        rp_buffer_append(out, "::", 2);
    }
    const char *name = dwarf_diename(&die);
    if (!name)
        name = dwarf_tag(&die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
    rp_buffer_append(out, name, strlen(name));
}

static void append_name(struct rp_source *source, Dwarf_Die *function, struct rp_buffer *out)
{
    Dwarf_Die top;
    int language = dwarf_diecu(function, &top, NULL, NULL) ? dwarf_srclang(&top) : -1;
    const char *name = dwarf_diename(function);
    if (name && (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
                 language == DW_LANG_C))
        rp_buffer_append(out, name, strlen(name));
    else
        append_scoped_name(source, *function, out, 0);
}

void rp_source_append_name(struct rp_source *source, Dwarf_Die *function, struct rp_buffer *out)
{
    if (setjmp(without_memory) != 0)
        source->failed = true;
    if (!source->failed)
        append_name(source, function, out);
    out->failed |= source->failed;
}

size_t rp_source_memory(const struct rp_source *source)
{
    return source ? source->memory + source->units.capacity * LIBDW_UNIT_SIZE : 0;
}
