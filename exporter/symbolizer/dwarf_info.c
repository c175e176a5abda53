/*
 * libdw's own lookups walk a whole unit for each address, and need .debug_aranges, which clang
 * leaves out. So this indexes the units at the start, and each unit's functions on first use.
 */
#include "exporter/symbolizer/dwarf_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern_table.h"
#include "exporter/symbolizer/debug_file.h"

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

struct source {
    struct rp_debug_info info;
    struct rp_elf_file file, shared_file;
    Dwarf *dwarf, *shared;
    RP_ARRAY(struct unit) units;
    struct rp_intern_table
        unit_ids;          /* by the address of a unit's DIE; id N is units.items[N - 1] */
    rp_ranges unit_ranges; /* the values are those ids */
    Dwarf_Die found[RP_MAX_INLINE_DEPTH]; /* the function of each frame that was last found */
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
        size +=
            RP_MIN(compressed ? compression.ch_size : header.sh_size, RP_DEBUG_INFO_MAX_SIZE + 1);
    }
    return size;
}

static void add_ranges(struct source *source, rp_ranges *ranges, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) /* linkers put 0 or 1 where they dropped the code */
            source->failed |= !rp_array_push(ranges, (struct rp_range){start, end, value, 0});
}

/* Returns the unit's id, or 0. */
static uint32_t add_unit(struct source *source, Dwarf_Die *die)
{
    uint32_t id = 0;
    if (rp_array_reserve(&source->units, 1))
        id = rp_intern_table_add(&source->unit_ids, &die->addr, sizeof die->addr);
    if (id > source->units.count)
        source->units.items[source->units.count++] = (struct unit){.die = *die};
    source->failed |= !id;
    return id;
}

static void index_units(struct source *source)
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
static bool open_shared(struct source *source, const char *path,
                        const struct rp_debug_search *search)
{
    if (!rp_elf_section(source->file.elf, ".gnu_debugaltlink"))
        return true;
    const char *link = NULL;
    const void *bytes = NULL;
    char build_id[RP_BUILD_ID_SIZE];
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(source->dwarf, &link, &bytes);
    rp_format_build_id(bytes, id_size, build_id);
    if (!rp_debug_file_open_shared(&source->shared_file, search, build_id, link, path))
        return false;
    size_t size = inflated_size(source->shared_file.elf);
    if (size <= RP_DEBUG_INFO_MAX_SIZE)
        source->shared = begin_dwarf(source->shared_file.elf);
    source->memory += size;
    if (source->shared)
        dwarf_setalt(source->dwarf, source->shared);
    return source->shared != NULL;
}

static void close_source(struct rp_debug_info *info)
{
    struct source *source = (struct source *)info;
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

static void index_functions(struct source *source, struct unit *unit, Dwarf_Die *parent, int depth)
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

static struct unit *find_unit(struct source *source, uint64_t address)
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
    return (struct rp_source_frame){.has_function = true,
                                    .folder = folder,
                                    .start_line = (uint32_t)start_line,
                                    .linkage_name = find_linkage_name(function)};
}

static int look_up(struct source *source, uint64_t address, struct rp_source_frame *frames)
{
    struct unit *unit = find_unit(source, address);
    if (!unit || source->failed)
        return source->failed ? -ENOMEM : 0;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    const struct rp_range *function = rp_ranges_find(&unit->functions, address);
    struct rp_source_frame *last = frames;
    *last = (struct rp_source_frame){.folder = folder};
    Dwarf_Die *die = source->found;
    *die = (Dwarf_Die){0};
    if (function && dwarf_offdie(source->dwarf, function->value, die)) {
        *last = describe_function(die, folder);
        while (last + 1 < frames + RP_MAX_INLINE_DEPTH && find_inlined(die, address, die + 1, 0)) {
            set_call_site(last, ++die, unit);
            *++last = describe_function(die, folder);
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

static int find_frames(struct rp_debug_info *info, uint64_t address,
                       struct rp_source_frame frames[RP_MAX_INLINE_DEPTH])
{
    struct source *source = (struct source *)info;
    if (setjmp(without_memory) == 0)
        return look_up(source, address, frames);
    source->failed = true;
    return -ENOMEM;
}

static void index_scopes(struct source *source, rp_ranges *scopes, Dwarf_Die *parent,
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

static bool find_scope(struct source *source, Dwarf_Die *die, Dwarf_Die *scope)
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

static void append_scoped_name(struct source *source, Dwarf_Die die, struct rp_buffer *out,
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

static void append_name(struct source *source, Dwarf_Die *function, struct rp_buffer *out)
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

static void append_frame_name(struct rp_debug_info *info, int frame, struct rp_buffer *out)
{
    struct source *source = (struct source *)info;
    if (setjmp(without_memory) != 0)
        source->failed = true;
    if (!source->failed)
        append_name(source, &source->found[frame], out);
    out->failed |= source->failed;
}

static size_t memory_of(const struct rp_debug_info *info)
{
    const struct source *source = (const struct source *)info;
    return source->memory + source->units.capacity * LIBDW_UNIT_SIZE;
}

struct rp_debug_info *rp_dwarf_open(struct rp_elf_file *file, const char *path,
                                    const struct rp_debug_search *search)
{
    struct source *source = calloc(1, sizeof *source);
    if (!source) {
        rp_elf_file_close(file);
        return NULL;
    }
    source->info = (struct rp_debug_info){find_frames, append_frame_name, memory_of, close_source};
    source->file = *file;
    *file = (struct rp_elf_file){0};
    source->memory = inflated_size(source->file.elf);
    if (source->memory <= RP_DEBUG_INFO_MAX_SIZE)
        source->dwarf = begin_dwarf(source->file.elf);
    if (!source->dwarf || !open_shared(source, path, search)) {
        close_source(&source->info);
        return NULL;
    }
    rp_elf_file_detach(&source->file);
    rp_elf_file_detach(&source->shared_file);
    index_units(source);
    return &source->info;
}
