/*
 * The cache keeps symbolizers from one window to the next, within a bound on memory. Each exporter
 * has one, which exporter/stacks.c uses on the thread that exports a window.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_CACHE_H
#define RP_EXPORTER_SYMBOLIZER_CACHE_H

#include "base/log.h"
#include "exporter/symbolizer/symbolizer.h"

struct rp_cached_symbolizer {
    char *identity;
    struct rp_symbolizer *symbolizer;
    uint64_t last_used; /* a count of windows */
    /* Of its own files in the user's folders, and of all there, when it was opened. */
    uint64_t own_stamp, folders_stamp;
};

/* The first three may be changed once it is open. It must not move after that. */
struct rp_symbolizer_cache {
    struct rp_debug_search search;
    struct rp_logger logger;
    size_t max_memory;
    uint64_t window;
    struct rp_lazy_pool pool;
    RP_ARRAY(struct rp_cached_symbolizer) entries;
};

/* Takes a zeroed one. `folders` has one on each line, or is NULL. False when memory ran out. */
bool rp_symbolizer_cache_open(struct rp_symbolizer_cache *cache, const char *folders);
void rp_symbolizer_cache_close(struct rp_symbolizer_cache *cache);

/* Valid until the cache is trimmed. NULL when memory ran out. */
struct rp_symbolizer *rp_symbolizer_cache_get(struct rp_symbolizer_cache *cache,
                                              const struct rp_module_record *record,
                                              uint64_t process_id);

/* Ends a window: closes all files, and the symbolizers unused for longest until the rest fit. */
void rp_symbolizer_cache_trim(struct rp_symbolizer_cache *cache);

/* Leaves it empty, and fit for use. */
void rp_symbolizer_cache_clear(struct rp_symbolizer_cache *cache);

#endif
