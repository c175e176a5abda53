#include "exporter/symbolizer/symbols.h"

#include <stdlib.h>
#include <string.h>

/* A range's value is the name's offset, under a rank that picks among aliases. */
#define RANK_SHIFT 40

static const char *name_of(const struct rp_symbols *symbols, const struct rp_range *range)
{
    return symbols->names.data + (range->value & ((UINT64_C(1) << RANK_SHIFT) - 1));
}

/* Prefers what a programmer calls: poll to __poll, free to cfree, an export to a local alias. */
static uint64_t rank(const char *name, size_t length, bool hidden, bool local)
{
    uint64_t underscores = RP_MIN(strspn(name, "_"), 7);
    return (uint64_t)hidden << 20 | (uint64_t)local << 19 | underscores << 16 |
           RP_MIN(length, 0xffff);
}

void rp_symbols_add(struct rp_symbols *symbols, const char *name, uint64_t start, uint64_t size,
                    bool local, bool hidden)
{
    if (!*name || *name == '@')
        return;
    size_t length = strcspn(name, "@");
    hidden |= name[length] == '@' && name[length + 1] != '@';
    hidden |= strncmp(name, "__GI_", strlen("__GI_")) == 0; /* glibc's internal aliases */
    struct rp_range range = {
        .start = start,
        .end = start + RP_MAX(size, 1),
        .value = rank(name, length, hidden, local) << RANK_SHIFT | symbols->names.size,
    };
    rp_buffer_append(&symbols->names, name, length);
    rp_buffer_append(&symbols->names, "", 1);
    rp_ranges *ranges = size ? &symbols->sized : &symbols->unsized;
    symbols->names.failed = symbols->names.failed || !rp_array_push(ranges, range);
}

void rp_symbols_add_stub(struct rp_symbols *symbols, const char *name, uint64_t address,
                         size_t size)
{
    if (!name)
        return;
    struct rp_range range = {address, address + size, symbols->names.size, 0};
    rp_buffer_printf(&symbols->names, "%s@plt%c", name, '\0');
    symbols->names.failed = symbols->names.failed || !rp_array_push(&symbols->sized, range);
}

const char *rp_symbols_find(const struct rp_symbols *symbols, uint64_t address,
                            uint64_t function_start)
{
    const struct rp_range *range = rp_ranges_find(&symbols->sized, address);
    if (!range)
        range = rp_ranges_find(&symbols->unsized, function_start);
    if (range)
        return name_of(symbols, range);
    /* The unwind rules of glibc's signal trampoline begin one byte early. */
    range = rp_ranges_find(&symbols->unsized, function_start + 1);
    return range && !strcmp(name_of(symbols, range), "__restore_rt") ? "__restore_rt" : NULL;
}

size_t rp_symbols_memory(const struct rp_symbols *symbols)
{
    return (symbols->sized.capacity + symbols->unsized.capacity) * sizeof(struct rp_range) +
           symbols->names.capacity;
}

void rp_symbols_free(struct rp_symbols *symbols)
{
    free(symbols->sized.items);
    free(symbols->unsized.items);
    rp_buffer_free(&symbols->names);
    *symbols = (struct rp_symbols){0};
}
