/*
 * A module's function symbols, copied out of its files. The readers of binaries add them, and the
 * symbolizer looks them up, on the exporting thread. A zeroed list is empty.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_SYMBOLS_H
#define RP_EXPORTER_SYMBOLIZER_SYMBOLS_H

#include "base/buffer.h"
#include "exporter/symbolizer/ranges.h"

struct rp_symbols {
    rp_ranges sized;
    rp_ranges unsized;      /* entry points in assembly */
    struct rp_buffer names; /* `failed` when memory ran out anywhere */
};

/*
 * Of several names for one function, a `local` one is chosen late, and a `hidden` one, such as an
 * old version, last. Sort both lists of ranges after the last symbol.
 */
void rp_symbols_add(struct rp_symbols *symbols, const char *name, uint64_t start, uint64_t size,
                    bool local, bool hidden);

/* Adds NAME@plt, unless `name` is NULL. */
void rp_symbols_add_stub(struct rp_symbols *symbols, const char *name, uint64_t address,
                         size_t size);

/*
 * The symbol that holds `address`, or that has no size and stands at `function_start`. NULL
 * otherwise: the nearest symbol before a stripped function is some other function's name.
 */
const char *rp_symbols_find(const struct rp_symbols *symbols, uint64_t address,
                            uint64_t function_start);

size_t rp_symbols_memory(const struct rp_symbols *symbols);
void rp_symbols_free(struct rp_symbols *symbols);

#endif
