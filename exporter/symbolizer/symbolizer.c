#include "exporter/symbolizer/symbolizer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/symbolizer/demangle.h"

struct name {
    uint32_t name, system_name;
};

struct rp_symbolizer {
    struct rp_binary binary;
    struct rp_profile resolved;       /* holds the functions and locations found so far */
    struct rp_intern_table addresses; /* id N has the location in locations.items[N - 1] */
    RP_ARRAY(uint32_t) locations;
    struct rp_intern_table
        symbol_keys; /* by the name's address; id N is symbol_names.items[N - 1] */
    RP_ARRAY(struct name) symbol_names;
};

static struct rp_symbolizer *open_once(const struct rp_module_record *record, uint64_t process_id,
                                       const struct rp_debug_search *search)
{
    struct rp_symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (!symbolizer)
        return NULL;
    static rp_binary_reader *const readers[] = {RP_BINARY_READERS};
    bool is_read = false;
    for (size_t i = 0; i < RP_COUNT(readers) && !is_read; i++)
        is_read = readers[i](&symbolizer->binary, record, process_id, search);
    if (!is_read)
        symbolizer->binary.state = RP_BINARY_MISSING;
    symbolizer->resolved.failed = symbolizer->binary.symbols.names.failed;
    return symbolizer;
}

/*
 * To libraries such as libdw, a failed read or allocation is a missing table, which would be
 * cached. A second failure is accepted: a file may never fit in memory, and its windows must still
 * go out.
 */
struct rp_symbolizer *rp_symbolizer_open(const struct rp_module_record *record, uint64_t process_id,
                                         const struct rp_debug_search *search)
{
    errno = 0;
    struct rp_symbolizer *symbolizer = open_once(record, process_id, search);
    if (!rp_failure_is_transient(errno))
        return symbolizer;
    rp_symbolizer_close(symbolizer);
    return open_once(record, process_id, search);
}

void rp_symbolizer_close(struct rp_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    rp_binary_free(&symbolizer->binary);
    rp_profile_free(&symbolizer->resolved);
    rp_intern_table_free(&symbolizer->addresses);
    rp_intern_table_free(&symbolizer->symbol_keys);
    free(symbolizer->locations.items);
    free(symbolizer->symbol_names.items);
    free(symbolizer);
}

const struct rp_binary *rp_symbolizer_binary(const struct rp_symbolizer *symbolizer)
{
    return &symbolizer->binary;
}

bool rp_symbolizer_failed(const struct rp_symbolizer *symbolizer)
{
    return symbolizer->resolved.failed;
}

static uint32_t take_text(struct rp_symbolizer *symbolizer, struct rp_buffer *text)
{
    symbolizer->resolved.failed |= text->failed;
    uint32_t id = rp_profile_add_bytes(&symbolizer->resolved, text->data, text->size);
    rp_buffer_free(text);
    return id;
}

/* Demangles each symbol once. */
static struct name name_symbol(struct rp_symbolizer *symbolizer, const char *symbol)
{
    uint32_t id = 0;
    if (rp_array_reserve(&symbolizer->symbol_names, 1))
        id = rp_intern_table_add(&symbolizer->symbol_keys, (const void *)&symbol, sizeof symbol);
    symbolizer->resolved.failed |= !id;
    if (id > symbolizer->symbol_names.count) {
        struct rp_buffer text = {0};
        rp_demangle(&text, symbol);
        struct name *name = &symbolizer->symbol_names.items[symbolizer->symbol_names.count++];
        name->name = take_text(symbolizer, &text);
        name->system_name = rp_profile_add_string(&symbolizer->resolved, symbol);
    }
    return id ? symbolizer->symbol_names.items[id - 1] : (struct name){0};
}

static uint32_t add_file(struct rp_symbolizer *symbolizer, const struct rp_source_frame *frame)
{
    if (!frame->file)
        return 0;
    if (frame->file[0] == '/' || !frame->folder || frame->folder[0] != '/')
        return rp_profile_add_string(&symbolizer->resolved, frame->file);
    struct rp_buffer path = {0};
    rp_buffer_printf(&path, "%s/%s", frame->folder, frame->file);
    return take_text(symbolizer, &path);
}

static struct rp_line add_line(struct rp_symbolizer *symbolizer,
                               const struct rp_source_frame *frames, int index, const char *symbol)
{
    const struct rp_source_frame *frame = &frames[index];
    struct name name = {0};
    symbol = symbol ? symbol : frame->linkage_name;
    if (symbol) {
        name = name_symbol(symbolizer, symbol);
    } else {
        struct rp_buffer text = {0};
        symbolizer->binary.debug_info->append_name(symbolizer->binary.debug_info, index, &text);
        name.name = take_text(symbolizer, &text);
    }
    struct rp_function function = {name.name, name.system_name, add_file(symbolizer, frame),
                                   frame->start_line};
    return (struct rp_line){rp_profile_add_function(&symbolizer->resolved, function), frame->line};
}

/* Returns a location in `resolved`, or 0. A symbol names the outermost function best. */
static uint32_t look_up(struct rp_symbolizer *symbolizer, uint64_t address, uint64_t function_start)
{
    struct rp_source_frame frames[RP_MAX_INLINE_DEPTH];
    struct rp_line lines[RP_MAX_INLINE_DEPTH];
    struct rp_debug_info *info = symbolizer->binary.debug_info;
    errno = 0;
    int count = info ? info->find_frames(info, address, frames) : 0;
    symbolizer->resolved.failed |= count < 0 || errno == ENOMEM;
    if (count <= 0) {
        frames[0] = (struct rp_source_frame){0};
        count = 1;
    }
    const char *symbol = rp_symbols_find(&symbolizer->binary.symbols, address, function_start);
    if (!symbol && !frames[0].has_function)
        return 0;
    struct rp_location location = {.lines = lines};
    while (count-- > 0)
        lines[location.line_count++] = add_line(symbolizer, frames, count, count ? NULL : symbol);
    return rp_profile_add_location(&symbolizer->resolved, location);
}

static uint32_t copy_string(struct rp_profile *profile, const struct rp_symbolizer *symbolizer,
                            uint32_t id)
{
    return rp_profile_add_string(profile, rp_profile_string(&symbolizer->resolved, id));
}

uint32_t rp_symbolizer_describe(struct rp_symbolizer *symbolizer, uint64_t address,
                                uint64_t function_start, struct rp_profile *profile,
                                struct rp_line lines[RP_MAX_INLINE_DEPTH])
{
    uint64_t key[] = {address, function_start};
    uint32_t id = 0;
    if (rp_array_reserve(&symbolizer->locations, 1))
        id = rp_intern_table_add(&symbolizer->addresses, key, sizeof key);
    if (id > symbolizer->locations.count)
        symbolizer->locations.items[symbolizer->locations.count++] =
            look_up(symbolizer, address, function_start);
    if (!id || symbolizer->resolved.failed) {
        symbolizer->resolved.failed = profile->failed = true;
        return 0;
    }
    if (!symbolizer->locations.items[id - 1])
        return 0;
    struct rp_location found =
        rp_profile_location(&symbolizer->resolved, symbolizer->locations.items[id - 1]);
    for (size_t i = 0; i < found.line_count; i++) {
        struct rp_function function =
            rp_profile_function(&symbolizer->resolved, found.lines[i].function);
        function.name = copy_string(profile, symbolizer, function.name);
        function.system_name = copy_string(profile, symbolizer, function.system_name);
        function.filename = copy_string(profile, symbolizer, function.filename);
        lines[i] =
            (struct rp_line){rp_profile_add_function(profile, function), found.lines[i].line};
    }
    return found.line_count;
}

size_t rp_symbolizer_memory(const struct rp_symbolizer *symbolizer)
{
    const struct rp_intern_table *tables[] = {
        &symbolizer->resolved.strings, &symbolizer->resolved.functions,
        &symbolizer->resolved.locations, &symbolizer->addresses, &symbolizer->symbol_keys};
    const struct rp_debug_info *info = symbolizer->binary.debug_info;
    size_t size =
        sizeof *symbolizer + rp_symbols_memory(&symbolizer->binary.symbols) +
        (info ? info->memory(info) : 0) +
        symbolizer->binary.functions.capacity * sizeof *symbolizer->binary.functions.items +
        symbolizer->locations.capacity * sizeof *symbolizer->locations.items +
        symbolizer->symbol_names.capacity * sizeof *symbolizer->symbol_names.items;
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        size += rp_intern_table_memory(tables[i]);
    return size;
}
