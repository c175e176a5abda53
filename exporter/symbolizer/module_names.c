#include "exporter/module_names.h"

#include <stdlib.h>

#include "exporter/symbolizer/cache.h"
#include "exporter/symbolizer/debug_folders.h"

const bool rp_module_names_are_deferred = false;

struct rp_module_names {
    struct rp_symbolizer_cache cache;
};

struct rp_module_names *rp_module_names_create(const char *debug_root, const char *debug_folders,
                                               bool debuginfod, struct rp_logger logger)
{
    const char *obstacle = debuginfod ? rp_debuginfod_obstacle() : NULL;
    if (obstacle)
        rp_log(&logger, RP_LOG_WARNING, "no debuginfod server is asked: %s", obstacle);
    struct rp_module_names *names = calloc(1, sizeof *names);
    if (!names || !rp_symbolizer_cache_open(&names->cache, debug_folders)) {
        free(names);
        return NULL;
    }
    if (debug_root)
        names->cache.search.root = debug_root;
    names->cache.search.debuginfod = debuginfod;
    names->cache.logger = logger;
    return names;
}

void rp_module_names_destroy(struct rp_module_names *names)
{
    rp_symbolizer_cache_close(&names->cache);
    free(names);
}

void rp_module_names_set_debuginfod(struct rp_module_names *names, bool is_on)
{
    /* The modules that were opened meanwhile may lack their debug files. */
    if (is_on && !names->cache.search.debuginfod)
        rp_symbolizer_cache_clear(&names->cache);
    names->cache.search.debuginfod = is_on;
}

bool rp_module_names_begin_window(struct rp_module_names *names)
{
    return rp_debug_folders_refresh(names->cache.search.folders);
}

void rp_module_names_end_window(struct rp_module_names *names)
{
    rp_symbolizer_cache_trim(&names->cache);
}

bool rp_module_names_open(struct rp_module_names *names, const struct rp_module_record *record,
                          uint64_t process_id, struct rp_named_module *module)
{
    module->symbolizer = rp_symbolizer_cache_get(&names->cache, record, process_id);
    module->is_missing = module->symbolizer && rp_symbolizer_binary(module->symbolizer)->is_missing;
    return module->symbolizer != NULL;
}

uint32_t rp_named_module_describe(struct rp_named_module *module, struct rp_symbolizer_query *query,
                                  struct rp_profile *profile,
                                  struct rp_line lines[RP_MAX_INLINE_DEPTH])
{
    const struct rp_range *function =
        rp_ranges_find(&rp_symbolizer_binary(module->symbolizer)->functions, query->address);
    if (function)
        query->function_start = function->start;
    uint32_t count = rp_symbolizer_describe(module->symbolizer, query, profile, lines);
    module->has_debug_info = rp_symbolizer_binary(module->symbolizer)->debug_info != NULL;
    return count;
}
