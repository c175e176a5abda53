#include "exporter/symbolizer/symbols.h"

#include <stdlib.h>
#include <string.h>

/* A range's value holds its name's offset, these flags, and above them its source. */
#define IS_LOCAL (RP_NAME_IN_FILE << 1)
#define IS_HIDDEN (RP_NAME_IN_FILE << 2)
#define IS_STUB (RP_NAME_IN_FILE << 3)
#define IS_UNSIZED (RP_NAME_IN_FILE << 4)
#define SOURCE_SHIFT 40
#define MAX_SOURCES (UINT64_MAX >> SOURCE_SHIFT)
#define MAX_ALIASES 4096 /* a linker that folds identical code makes many */

uint64_t rp_symbols_add_names(struct rp_symbols *symbols, const char *text, size_t size)
{
    uint64_t offset = symbols->names.size;
    rp_buffer_append(&symbols->names, text, size);
    rp_buffer_append(&symbols->names, "", 1);
    return offset;
}

uint32_t rp_symbols_add_source(struct rp_symbols *symbols, const char *name)
{
    if (symbols->sources.count == MAX_SOURCES)
        return 0;
    uint64_t offset = rp_symbols_add_names(symbols, name, strlen(name));
    symbols->names.failed = symbols->names.failed || !rp_array_push(&symbols->sources, offset);
    return symbols->names.failed ? 0 : (uint32_t)symbols->sources.count;
}

void rp_symbols_add(struct rp_symbols *symbols, struct rp_symbol symbol, uint64_t limit)
{
    struct rp_range range = {
        .start = symbol.start,
        .end = symbol.size ? symbol.start + symbol.size : RP_MAX(limit, symbol.start + 1),
        .value = symbol.name | (symbol.is_local ? IS_LOCAL : 0) |
                 (symbol.is_hidden ? IS_HIDDEN : 0) | (symbol.size ? 0 : IS_UNSIZED) |
                 (uint64_t)symbol.source << SOURCE_SHIFT,
    };
    rp_ranges *ranges = symbol.size ? &symbols->sized : &symbols->unsized;
    symbols->names.failed = symbols->names.failed || !rp_array_push(ranges, range);
}

/* A symbol without a size ends at the next symbol of either kind, or with the function around it.
 */
void rp_symbols_finish(struct rp_symbols *symbols)
{
    const rp_ranges *sized = &symbols->sized;
    rp_ranges *unsized = &symbols->unsized;
    rp_ranges_sort(&symbols->sized);
    rp_ranges_sort(unsized);
    for (size_t first = 0, end = 0, next_sized = 0; first < unsized->count; first = end) {
        uint64_t start = unsized->items[first].start, limit = unsized->items[first].end;
        while (end < unsized->count && unsized->items[end].start == start)
            end++;
        while (next_sized < sized->count && sized->items[next_sized].start <= start)
            next_sized++;
        if (end < unsized->count)
            limit = RP_MIN(limit, unsized->items[end].start);
        if (next_sized < sized->count)
            limit = RP_MIN(limit, sized->items[next_sized].start);
        if (rp_ranges_find(sized, start))
            limit = start + 1;
        for (size_t i = first; i < end; i++)
            unsized->items[i].end = limit;
    }
    rp_ranges_sort(unsized);
}

void rp_symbols_add_stub(struct rp_symbols *symbols, const char *name, uint64_t address,
                         size_t size)
{
    struct rp_range range = {address, address + size, symbols->names.size | IS_STUB, 0};
    rp_buffer_printf(&symbols->names, "%s@plt%c", name, '\0');
    symbols->names.failed = symbols->names.failed || !rp_array_push(&symbols->stubs, range);
}

static void append_text(const struct rp_symbols *symbols, const struct rp_range *symbol,
                        struct rp_buffer *out)
{
    uint64_t offset = symbol->value & (RP_NAME_IN_FILE - 1);
    rp_buffer_append(out, "", 0);
    if (symbol->value & RP_NAME_IN_FILE)
        rp_span_append_text(symbols->names_in_file, offset, out);
    else if (offset < symbols->names.size)
        rp_buffer_printf(out, "%s", symbols->names.data + offset);
}

/* The unwind rules of glibc's signal trampoline begin one byte early. */
static bool is_signal_trampoline(struct rp_symbols *symbols, const struct rp_range *symbol)
{
    struct rp_buffer name = {0};
    append_text(symbols, symbol, &name);
    bool is_it = !name.failed && strcmp(name.data, "__restore_rt") == 0;
    symbols->names.failed |= name.failed;
    rp_buffer_free(&name);
    return is_it;
}

const struct rp_range *rp_symbols_find(struct rp_symbols *symbols, uint64_t address,
                                       uint64_t function_start)
{
    const struct rp_range *symbol = rp_ranges_find(&symbols->sized, address);
    if (symbol || (symbol = rp_ranges_find(&symbols->stubs, address)))
        return symbol;
    if (function_start == 0)
        return rp_ranges_find(&symbols->unsized, address);
    symbol = rp_ranges_find(&symbols->unsized, function_start);
    if (symbol && symbol->start == function_start)
        return symbol;
    symbol = rp_ranges_find(&symbols->unsized, function_start + 1);
    return symbol && is_signal_trampoline(symbols, symbol) ? symbol : NULL;
}

/*
 * The lowest is what a programmer calls: poll before __poll, free before cfree, an export before a
 * local alias. Cuts the version off the name.
 */
static uint64_t rank(const struct rp_range *symbol, struct rp_buffer *name, const char *preferred)
{
    size_t length = symbol->value & IS_STUB ? name->size : strcspn(name->data, "@");
    bool is_hidden = symbol->value & IS_HIDDEN ||
                     (name->data[length] == '@' && name->data[length + 1] != '@') ||
                     strncmp(name->data, "__GI_", strlen("__GI_")) == 0; /* glibc's own aliases */
    name->data[name->size = length] = '\0';
    bool is_other = !preferred || strncmp(name->data, preferred, strlen(preferred)) != 0 ||
                    !strchr(".", name->data[strlen(preferred)]);
    /* Of C++ functions that the linker folded into one, the lines are those of `preferred`. */
    bool is_late = symbol->value & IS_LOCAL && (is_other || strncmp(name->data, "_Z", 2) != 0);
    uint64_t underscores = RP_MIN(strspn(name->data, "_"), 7);
    return (uint64_t)(length == 0) << 22 | (uint64_t)is_hidden << 21 | (uint64_t)is_late << 20 |
           underscores << 17 | (uint64_t)is_other << 16 | RP_MIN(length, 0xffff);
}

void rp_symbols_append_name(struct rp_symbols *symbols, const struct rp_range *symbol,
                            const char *preferred, struct rp_buffer *out)
{
    const rp_ranges *list = symbol->value & IS_STUB      ? &symbols->stubs
                            : symbol->value & IS_UNSIZED ? &symbols->unsized
                                                         : &symbols->sized;
    struct rp_buffer name = {0};
    size_t start = out->size, index = (size_t)(symbol - list->items);
    uint64_t best = UINT64_MAX;
    for (size_t i = 0; i <= index && i < MAX_ALIASES && !out->failed; i++) {
        const struct rp_range *alias = symbol - i;
        if (alias->start != symbol->start || alias->end != symbol->end)
            break;
        name.size = 0;
        append_text(symbols, alias, &name);
        out->failed |= name.failed;
        uint64_t own = name.failed ? best : rank(alias, &name, preferred);
        /* A tie goes by the text, so that a debug file gives the same name as the whole binary. */
        if (own < best ||
            (own == best && !out->failed && strcmp(name.data, out->data + start) < 0)) {
            best = own;
            out->size = start;
            rp_buffer_append(out, name.data, name.size);
        }
    }
    rp_buffer_free(&name);
}

const char *rp_symbols_source(const struct rp_symbols *symbols, const struct rp_range *symbol)
{
    uint64_t source = symbol->value >> SOURCE_SHIFT;
    return source ? symbols->names.data + symbols->sources.items[source - 1] : "";
}

size_t rp_symbols_memory(const struct rp_symbols *symbols)
{
    return rp_ranges_memory(&symbols->sized) + rp_ranges_memory(&symbols->unsized) +
           rp_ranges_memory(&symbols->stubs) + symbols->names.capacity +
           symbols->sources.capacity * sizeof *symbols->sources.items;
}

void rp_symbols_free(struct rp_symbols *symbols)
{
    free(symbols->sized.items);
    free(symbols->unsized.items);
    free(symbols->stubs.items);
    free(symbols->sources.items);
    rp_buffer_free(&symbols->names);
    *symbols = (struct rp_symbols){0};
}
