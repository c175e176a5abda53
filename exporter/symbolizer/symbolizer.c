#include "exporter/symbolizer/symbolizer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/symbolizer/demangle.h"
#include "exporter/symbolizer/swift.h"

#define LOST_FILE "could no longer be read"
/* What has been found is forgotten when it outgrows this, so that the symbols can stay. */
#define MAX_ANSWER_BYTES (32 * RP_MIB)

/* A number for each key. */
struct memo {
    struct rp_intern_table keys;
    RP_ARRAY(uint32_t) values;
};

struct rp_symbolizer {
    struct rp_binary *binary;
    const struct rp_debug_search *search;
    bool has_sought_files, has_told_problem; /* in this window */
    /* The memos give ids in `resolved`, which holds the functions and locations found so far. */
    struct rp_profile resolved;
    struct memo locations;    /* by address */
    struct memo symbol_names; /* by the symbol's id */
    struct memo scoped_names; /* by the function's key */
};

/* The key's value, which is UINT32_MAX for a new one. Valid until the memo's next use. */
static uint32_t *recall(struct rp_symbolizer *symbolizer, struct memo *memo, const void *key,
                        size_t size)
{
    uint32_t id =
        rp_array_reserve(&memo->values, 1) ? rp_intern_table_add(&memo->keys, key, size) : 0;
    if (id > memo->values.count)
        memo->values.items[memo->values.count++] = UINT32_MAX;
    symbolizer->resolved.failed |= !id;
    return id ? &memo->values.items[id - 1] : NULL;
}

static void forget_answers(struct rp_symbolizer *symbolizer)
{
    struct memo *memos[] = {&symbolizer->locations, &symbolizer->symbol_names,
                            &symbolizer->scoped_names};
    for (size_t i = 0; i < RP_COUNT(memos); i++) {
        rp_intern_table_free(&memos[i]->keys);
        free(memos[i]->values.items);
        *memos[i] = (struct memo){0};
    }
    rp_profile_free(&symbolizer->resolved);
}

static size_t answer_bytes(const struct rp_symbolizer *symbolizer)
{
    const struct rp_intern_table *tables[] = {
        &symbolizer->resolved.strings,   &symbolizer->resolved.functions,
        &symbolizer->resolved.locations, &symbolizer->locations.keys,
        &symbolizer->symbol_names.keys,  &symbolizer->scoped_names.keys};
    size_t size = symbolizer->locations.values.capacity * sizeof(uint32_t);
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        size += rp_intern_table_memory(tables[i]);
    return size;
}

static void close_binary(struct rp_binary *binary)
{
    if (binary)
        rp_binary_free(binary);
    free(binary);
}

static bool is_out_of_memory(const struct rp_binary *binary)
{
    return binary->files.is_out_of_memory || binary->symbols.names.failed;
}

/*
 * To libelf, a failed read or allocation is a missing table, which would be cached. A second
 * failure is accepted for this window: a file may never be readable, and its windows must still go
 * out.
 */
static struct rp_binary *open_binary(const struct rp_module_record *record, uint64_t process_id,
                                     const struct rp_debug_search *search)
{
    static rp_binary_reader *const readers[] = {RP_BINARY_READERS};
    struct rp_binary *binary = calloc(1, sizeof *binary);
    for (int tries = 0; binary && tries < 2; tries++) {
        rp_binary_free(binary);
        binary->files.pool = search->pool;
        errno = 0;
        bool is_read = false;
        for (size_t i = 0; i < RP_COUNT(readers) && !is_read; i++)
            is_read = readers[i](binary, record, process_id, search);
        binary->is_missing = !is_read;
        binary->may_be_incomplete = rp_failure_is_transient(errno) || binary->files.has_lost_file;
        if (!binary->may_be_incomplete)
            break;
    }
    return binary;
}

struct rp_symbolizer *rp_symbolizer_open(const struct rp_module_record *record, uint64_t process_id,
                                         const struct rp_debug_search *search)
{
    struct rp_symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (!symbolizer || !(symbolizer->binary = open_binary(record, process_id, search))) {
        free(symbolizer);
        return NULL;
    }
    symbolizer->search = search;
    return symbolizer;
}

void rp_symbolizer_close(struct rp_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    close_binary(symbolizer->binary);
    forget_answers(symbolizer);
    free(symbolizer);
}

const struct rp_binary *rp_symbolizer_binary(const struct rp_symbolizer *symbolizer)
{
    return symbolizer->binary;
}

bool rp_symbolizer_failed(const struct rp_symbolizer *symbolizer)
{
    return symbolizer->resolved.failed || is_out_of_memory(symbolizer->binary);
}

static uint32_t add_text(struct rp_symbolizer *symbolizer, const struct rp_buffer *text)
{
    symbolizer->resolved.failed |= text->failed;
    return rp_profile_add_bytes(&symbolizer->resolved, text->data, text->size);
}

static uint32_t name_symbol(struct rp_symbolizer *symbolizer, uint32_t symbol)
{
    uint32_t *name = recall(symbolizer, &symbolizer->symbol_names, &symbol, sizeof symbol);
    if (name && *name == UINT32_MAX) {
        struct rp_buffer text = {0};
        rp_demangle(&text, rp_profile_string(&symbolizer->resolved, symbol));
        *name = add_text(symbolizer, &text);
        rp_buffer_free(&text);
    }
    return name ? *name : 0;
}

static uint32_t name_function(struct rp_symbolizer *symbolizer,
                              const struct rp_source_frame *frames, size_t index)
{
    struct rp_function_key key = frames[index].function;
    uint32_t *name = recall(symbolizer, &symbolizer->scoped_names, &key, sizeof key);
    if (name && *name == UINT32_MAX) {
        struct rp_debug_info *info = symbolizer->binary->debug_info;
        struct rp_buffer text = {0};
        info->append_name(info, index, &text);
        *name = add_text(symbolizer, &text);
        rp_buffer_free(&text);
    }
    return name ? *name : 0;
}

/* A symbol names the outermost function best. */
static struct rp_line add_line(struct rp_symbolizer *symbolizer,
                               const struct rp_source_frame *frames, size_t index,
                               const struct rp_range *symbol)
{
    const struct rp_source_frame *frame = &frames[index];
    struct rp_symbols *symbols = &symbolizer->binary->symbols;
    struct rp_function function = {.filename = add_text(symbolizer, &frame->file),
                                   .start_line = frame->start_line};
    if (symbol) {
        struct rp_buffer text = {0};
        rp_symbols_append_name(symbols, symbol, frame->symbol.size ? frame->symbol.data : NULL,
                               &text);
        function.system_name = add_text(symbolizer, &text);
        rp_buffer_free(&text);
    }
    if (symbol && !function.filename)
        function.filename =
            rp_profile_add_string(&symbolizer->resolved, rp_symbols_source(symbols, symbol));
    if (!function.system_name && frame->is_mangled)
        function.system_name = add_text(symbolizer, &frame->symbol);
    function.name = function.system_name ? name_symbol(symbolizer, function.system_name) : 0;
    bool is_unreadable =
        rp_symbol_is_swift(rp_profile_string(&symbolizer->resolved, function.name));
    if (frame->function.unit && (!function.name || (is_unreadable && frame->has_bare_name)))
        function.name = name_function(symbolizer, frames, index);
    return (struct rp_line){
        function.name ? rp_profile_add_function(&symbolizer->resolved, function) : 0, frame->line};
}

const char *rp_symbolizer_problem(const struct rp_symbolizer *symbolizer)
{
    const struct rp_binary *binary = symbolizer->binary;
    if (binary->files.has_lost_file)
        return LOST_FILE;
    if (binary->problem || binary->files.problem)
        return binary->problem ? binary->problem : binary->files.problem;
    return binary->debug_info ? binary->debug_info->problem : "";
}

/* Returns a location in `resolved`, which may have no lines. */
static uint32_t look_up(struct rp_symbolizer *symbolizer, const struct rp_symbolizer_query *query)
{
    struct rp_binary *binary = symbolizer->binary;
    const struct rp_range *symbol =
        rp_symbols_find(&binary->symbols, query->address, query->function_start);
    const struct rp_source_frame *frames = &(struct rp_source_frame){0};
    struct rp_debug_info *info = binary->files.has_lost_file ? NULL : binary->debug_info;
    size_t count =
        info ? info->find_frames(info, query->address, symbol ? symbol->start : 0, &frames) : 0;
    struct rp_line lines[RP_MAX_INLINE_DEPTH];
    struct rp_location location = {.lines = lines};
    for (size_t i = RP_MAX(count, 1); i-- > 0;) {
        lines[location.line_count] = add_line(symbolizer, frames, i, i == 0 ? symbol : NULL);
        location.line_count += lines[location.line_count].function != 0;
    }
    return rp_profile_add_location(&symbolizer->resolved, location);
}

/* A path may lead nowhere by the next window, as one through /proc does once its process ends. */
static bool find_files_anew(struct rp_symbolizer *symbolizer,
                            const struct rp_symbolizer_query *query)
{
    if (symbolizer->has_sought_files || rp_symbolizer_failed(symbolizer))
        return false;
    symbolizer->has_sought_files = true;
    struct rp_binary *binary = open_binary(query->record, query->process_id, symbolizer->search);
    symbolizer->resolved.failed |= !binary;
    if (!binary || binary->is_missing || (symbolizer->binary->debug_info && !binary->debug_info)) {
        close_binary(binary);
        return false;
    }
    close_binary(symbolizer->binary);
    symbolizer->binary = binary;
    forget_answers(symbolizer);
    return true;
}

/* An answer is kept only if all that it came from could be read. */
static uint32_t find_location(struct rp_symbolizer *symbolizer,
                              const struct rp_symbolizer_query *query)
{
    uint64_t key[] = {query->address, query->function_start};
    uint32_t *kept = recall(symbolizer, &symbolizer->locations, key, sizeof key);
    if (!kept || *kept != UINT32_MAX)
        return kept ? *kept : 0;
    uint32_t location = look_up(symbolizer, query);
    if (!symbolizer->binary->files.has_lost_file)
        return *kept = location;
    /* The first try may have ended half-way. */
    return find_files_anew(symbolizer, query) ? find_location(symbolizer, query)
                                              : look_up(symbolizer, query);
}

static uint32_t copy_string(struct rp_profile *profile, const struct rp_symbolizer *symbolizer,
                            uint32_t id)
{
    return rp_profile_add_string(profile, rp_profile_string(&symbolizer->resolved, id));
}

uint32_t rp_symbolizer_describe(struct rp_symbolizer *symbolizer,
                                const struct rp_symbolizer_query *query, struct rp_profile *profile,
                                struct rp_line lines[RP_MAX_INLINE_DEPTH])
{
    uint32_t location = rp_symbolizer_failed(symbolizer) ? 0 : find_location(symbolizer, query);
    if (!location || rp_symbolizer_failed(symbolizer)) {
        profile->failed = true;
        return 0;
    }
    const char *problem = rp_symbolizer_problem(symbolizer);
    if (*problem && !symbolizer->has_told_problem)
        rp_profile_add_comment(
            profile, RP_NOTE_ON_DEBUG_INFO "%s %s, so frames may lack lines or inlined functions.",
            query->shown_path, problem);
    symbolizer->has_told_problem |= *problem != '\0';
    struct rp_location found = rp_profile_location(&symbolizer->resolved, location);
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

void rp_symbolizer_rest(struct rp_symbolizer *symbolizer)
{
    rp_lazy_files_rest(&symbolizer->binary->files);
    symbolizer->has_sought_files = symbolizer->has_told_problem = false;
    if (!rp_symbolizer_failed(symbolizer) && answer_bytes(symbolizer) > MAX_ANSWER_BYTES)
        forget_answers(symbolizer);
}

size_t rp_symbolizer_memory(const struct rp_symbolizer *symbolizer)
{
    const struct rp_binary *binary = symbolizer->binary;
    const struct rp_debug_info *info = binary->debug_info;
    return sizeof *symbolizer + answer_bytes(symbolizer) + rp_symbols_memory(&binary->symbols) +
           rp_lazy_files_memory(&binary->files) + rp_ranges_memory(&binary->functions) +
           (info ? info->memory(info) : 0);
}
