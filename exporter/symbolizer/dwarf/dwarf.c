#include "exporter/symbolizer/dwarf/dwarf.h"

#include <stdlib.h>
#include <string.h>

#include "exporter/symbolizer/dwarf/functions.h"
#include "exporter/symbolizer/dwarf/lines.h"
#include "exporter/symbolizer/dwarf/names.h"
#include "exporter/symbolizer/dwarf/split.h"
#include "exporter/symbolizer/dwarf/unit_ranges.h"
#include "exporter/symbolizer/swift.h"

#define MAX_INDEX_BYTES (72 * RP_MIB)
#define MAX_UNITS_TRIED 8
#define MAX_STEPS (32 << 20)

struct dwarf {
    struct rp_debug_info info; /* first */
    struct rp_dwarf_context context;
    struct rp_dwarf_file file, shared;
    struct rp_split_search split;
    rp_ranges unit_ranges; /* each value is an index in file.units */
    /* Of the last lookup. */
    struct rp_unit *unit;
    uint64_t offsets[RP_MAX_INLINE_DEPTH + 1];
    struct rp_source_frame frames[RP_MAX_INLINE_DEPTH];
    struct rp_buffer declared_file;
};

static void forget_indexes(struct rp_dwarf_file *file)
{
    for (size_t i = 0; i < file->units.count; i++) {
        struct rp_unit *unit = &file->units.items[i];
        rp_unit_forget_abbrevs(unit);
        rp_lines_forget(unit);
        rp_functions_forget(unit);
        if (unit->split_file)
            forget_indexes(unit->split_file);
    }
}

static void free_file(struct rp_dwarf_file *file)
{
    forget_indexes(file);
    for (size_t i = 0; i < file->units.count; i++) {
        if (file->units.items[i].split_file)
            free_file(file->units.items[i].split_file);
        free(file->units.items[i].split_file);
    }
    free(file->units.items);
}

static void close_dwarf(struct rp_debug_info *info)
{
    struct dwarf *dwarf = (struct dwarf *)info;
    free_file(&dwarf->file);
    free_file(&dwarf->shared);
    for (size_t i = 0; i < RP_MAX_INLINE_DEPTH; i++) {
        rp_buffer_free(&dwarf->frames[i].symbol);
        rp_buffer_free(&dwarf->frames[i].file);
    }
    rp_buffer_free(&dwarf->declared_file);
    free(dwarf->split.paths[0]);
    free(dwarf->split.paths[1]);
    free(dwarf->split.packages.items);
    free(dwarf->context.code.items);
    free(dwarf->unit_ranges.items);
    free(dwarf);
}

/* A unit whose dropped code seems to cover the address has no line for it. */
static struct rp_unit *find_unit(struct dwarf *dwarf, uint64_t address, struct rp_source_line *line)
{
    const struct rp_range *range = rp_ranges_find(&dwarf->unit_ranges, address);
    for (int tries = 0; range && tries < MAX_UNITS_TRIED; tries++) {
        struct rp_unit *unit = &dwarf->file.units.items[range->value];
        struct rp_die first;
        if ((unit->is_prepared || rp_unit_prepare(unit, &first)) &&
            rp_lines_find(unit, address, line))
            return unit;
        range = rp_ranges_find_next(&dwarf->unit_ranges, range, address);
    }
    return NULL;
}

static void clear(struct rp_buffer *text)
{
    text->size = 0;
    rp_buffer_append(text, "", 0);
}

/* In C, a linkage name is an assembler name, such as one of glibc's __GI_ aliases. */
static bool is_mangled(const char *name)
{
    return !strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2) || rp_symbol_is_swift(name);
}

/* The frame has its file already, which has that number in the unit of the lookup. */
static void describe_function(struct dwarf *dwarf, const struct rp_die *die, uint32_t file,
                              struct rp_source_frame *frame)
{
    struct rp_declaration declaration;
    rp_declaration_find(die, &declaration);
    rp_declaration_locate(&declaration);
    frame->function = (struct rp_function_key){declaration.die.unit, declaration.die.offset};
    frame->is_mangled = rp_inherited_append(declaration.linkage_name, &frame->symbol) &&
                        is_mangled(frame->symbol.data);
    frame->has_bare_name = declaration.name.unit != NULL;
    if (!frame->is_mangled) {
        clear(&frame->symbol);
        rp_inherited_append(declaration.name, &frame->symbol);
    }
    struct rp_buffer *declared = &dwarf->declared_file;
    clear(declared);
    struct rp_inherited home = declaration.file;
    if ((home.unit == dwarf->unit && home.value.number == file) ||
        (home.unit && rp_lines_append_file(home.unit, home.value.number, declared) &&
         !declared->failed && !frame->file.failed && strcmp(declared->data, frame->file.data) == 0))
        frame->start_line = (uint32_t)declaration.line.value.number;
}

/* From the innermost outwards: an inlined call's entry says where in its caller it stands. */
static size_t describe_frames(struct dwarf *dwarf, size_t functions, struct rp_source_line line)
{
    struct rp_unit *unit = dwarf->unit;
    size_t count = RP_MAX(RP_MIN(functions, RP_MAX_INLINE_DEPTH), 1);
    for (size_t i = RP_MAX(RP_MIN(functions, RP_COUNT(dwarf->offsets)), 1); i-- > 0;) {
        struct rp_die die = {0};
        bool has_function = i < functions && rp_die_at(unit, dwarf->offsets[i], &die);
        if (i < count) {
            struct rp_source_frame *frame = &dwarf->frames[i];
            *frame = (struct rp_source_frame){
                .symbol = frame->symbol, .file = frame->file, .line = line.line};
            clear(&frame->symbol);
            clear(&frame->file);
            rp_lines_append_file(unit, line.file, &frame->file);
            if (has_function)
                describe_function(dwarf, &die, line.file, frame);
            rp_dwarf_has_memory(unit, !frame->symbol.failed && !frame->file.failed &&
                                          !dwarf->declared_file.failed);
        }
        line.file = rp_die_has(&die, RP_AT_CALL_FILE) ? (uint32_t)die.values[RP_AT_CALL_FILE].number
                                                      : UINT32_MAX;
        line.line = (uint32_t)rp_die_value(&die, RP_AT_CALL_LINE).number;
    }
    return count;
}

static size_t find_frames(struct rp_debug_info *info, uint64_t address, uint64_t symbol_start,
                          const struct rp_source_frame **frames)
{
    struct dwarf *dwarf = (struct dwarf *)info;
    if (dwarf->context.steps_left == 0)
        return 0;
    dwarf->context.steps_left = MAX_STEPS;
    if (dwarf->context.index_bytes > MAX_INDEX_BYTES) {
        forget_indexes(&dwarf->file);
        forget_indexes(&dwarf->shared);
    }
    struct rp_source_line line;
    struct rp_unit *unit = find_unit(dwarf, address, &line);
    if (!unit)
        return 0;
    if (unit->split_name.kind != RP_VALUE_ABSENT && !unit->has_sought_split)
        rp_split_find(&dwarf->split, unit);
    dwarf->unit = unit->split ? unit->split : unit;
    size_t functions = rp_functions_find(dwarf->unit, address, symbol_start, dwarf->offsets,
                                         RP_COUNT(dwarf->offsets));
    if (dwarf->context.steps_left == 0) {
        forget_indexes(&dwarf->file);
        return 0;
    }
    *frames = dwarf->frames;
    return describe_frames(dwarf, functions, line);
}

static void append_name(struct rp_debug_info *info, size_t frame, struct rp_buffer *out)
{
    struct dwarf *dwarf = (struct dwarf *)info;
    struct rp_die die;
    if (rp_die_at(dwarf->unit, dwarf->offsets[frame], &die))
        rp_die_append_full_name(&die, out);
}

static size_t memory_of(const struct rp_debug_info *info)
{
    const struct dwarf *dwarf = (const struct dwarf *)info;
    return sizeof *dwarf + dwarf->context.index_bytes + rp_ranges_memory(&dwarf->unit_ranges) +
           (dwarf->file.units.capacity + dwarf->shared.units.capacity) * sizeof(struct rp_unit);
}

void rp_dwarf_open(struct rp_binary *binary, const struct rp_dwarf_source *source)
{
    struct dwarf *dwarf = calloc(1, sizeof *dwarf);
    binary->files.is_out_of_memory |= !dwarf;
    if (!dwarf)
        return;
    struct rp_dwarf_context *context = &dwarf->context;
    dwarf->info =
        (struct rp_debug_info){find_frames, append_name, memory_of, close_dwarf, context->problem};
    binary->debug_info = &dwarf->info;
    context->files = &binary->files;
    context->steps_left = MAX_STEPS;
    dwarf->file = (struct rp_dwarf_file){context, source->sections, .shared = &dwarf->shared};
    dwarf->shared = (struct rp_dwarf_file){context, source->shared, .shared = NULL};
    dwarf->split = (struct rp_split_search){{strdup(source->paths[0]), strdup(source->paths[1])},
                                            .search = source->search};
    bool is_whole = dwarf->split.paths[0] && dwarf->split.paths[1];
    for (size_t i = 0; is_whole && i < source->code->count; i++)
        is_whole = rp_array_push(&context->code, source->code->items[i]);
    binary->files.is_out_of_memory |= !is_whole;
    if (!is_whole)
        return;
    rp_dwarf_list_units(&dwarf->shared);
    rp_dwarf_list_units(&dwarf->file);
    rp_dwarf_list_unit_ranges(&dwarf->file, &dwarf->unit_ranges);
}
