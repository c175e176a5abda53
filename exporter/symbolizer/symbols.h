/*
 * A module's function symbols. The readers of binaries add them, and the symbolizer looks them up,
 * on the thread that names frames. A zeroed list is empty.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_SYMBOLS_H
#define RP_EXPORTER_SYMBOLIZER_SYMBOLS_H

#include "exporter/symbolizer/lazy_files.h"
#include "exporter/symbolizer/ranges.h"

/* Marks the offset of a name that is in `names_in_file`. */
#define RP_NAME_IN_FILE (UINT64_C(1) << 35)

struct rp_symbols {
    rp_ranges sized, stubs;
    rp_ranges unsized;            /* entry points in assembly, each as far as it may reach */
    struct rp_buffer names;       /* `failed` when memory ran out anywhere */
    struct rp_span names_in_file; /* a table that is too large to keep */
    RP_ARRAY(uint64_t) sources;   /* the names of source files, as offsets in `names` */
};

struct rp_symbol {
    uint64_t name; /* an offset */
    uint64_t start, size;
    /* Of several names for one function, a local one is chosen late, and a hidden one last. */
    bool is_local, is_hidden;
    uint32_t source; /* from rp_symbols_add_source, or 0 */
};

/* Copies text, such as a whole table of names, and returns its offset. */
uint64_t rp_symbols_add_names(struct rp_symbols *symbols, const char *text, size_t size);

uint32_t rp_symbols_add_source(struct rp_symbols *symbols, const char *name);

/* One without a size reaches no further than `limit`, which may be 0 for its first byte alone. */
void rp_symbols_add(struct rp_symbols *symbols, struct rp_symbol symbol, uint64_t limit);

/* Call it after the last symbol. */
void rp_symbols_finish(struct rp_symbols *symbols);

/* Adds NAME@plt. Sort `stubs` after the last. */
void rp_symbols_add_stub(struct rp_symbols *symbols, const char *name, uint64_t address,
                         size_t size);

/*
 * The symbol that holds `address`, or NULL. `function_start` is from the unwind tables, or 0 if
 * they have none. It tells a stripped function from the symbol without a size before it.
 */
const struct rp_range *rp_symbols_find(struct rp_symbols *symbols, uint64_t address,
                                       uint64_t function_start);

/* Appends the best of its aliases. Where all else is equal, that is `preferred`, unless NULL. */
void rp_symbols_append_name(struct rp_symbols *symbols, const struct rp_range *symbol,
                            const char *preferred, struct rp_buffer *out);

/* The source file of a static function, as far as the table says. Otherwise empty. */
const char *rp_symbols_source(const struct rp_symbols *symbols, const struct rp_range *symbol);

size_t rp_symbols_memory(const struct rp_symbols *symbols);
void rp_symbols_free(struct rp_symbols *symbols);

#endif
