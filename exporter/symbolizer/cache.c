#include "exporter/symbolizer/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/symbolizer/debug_folders.h"

#define MAX_ENTRIES 512
#define MAX_MEMORY (128 * RP_MIB)
#define DEBUG_ROOT "/usr/lib/debug"

bool rp_symbolizer_cache_open(struct rp_symbolizer_cache *cache, const char *folders)
{
    cache->search.root = DEBUG_ROOT;
    cache->search.pool = &cache->pool;
    cache->search.folders = folders ? rp_debug_folders_create(folders) : NULL;
    cache->max_memory = MAX_MEMORY;
    return !folders || cache->search.folders;
}

void rp_symbolizer_cache_close(struct rp_symbolizer_cache *cache)
{
    rp_symbolizer_cache_clear(cache);
    rp_debug_folders_destroy(cache->search.folders);
}

static struct rp_cached_symbolizer *find_or_add(struct rp_symbolizer_cache *cache,
                                                const struct rp_module_record *record)
{
    /* The path counts: of two files with one build id, only one may be stripped. */
    struct rp_buffer identity = {0};
    rp_buffer_printf(&identity, "%s %" PRIu64 " %" PRIu64 " %s", record->build_id,
                     record->file_size, record->file_modified_epoch_ns, record->path);
    for (size_t i = 0; i < cache->entries.count && !identity.failed; i++) {
        if (strcmp(cache->entries.items[i].identity, identity.data) == 0) {
            rp_buffer_free(&identity);
            return &cache->entries.items[i];
        }
    }
    if (identity.failed ||
        !rp_array_push(&cache->entries, (struct rp_cached_symbolizer){.identity = identity.data})) {
        rp_buffer_free(&identity);
        return NULL;
    }
    return &cache->entries.items[cache->entries.count - 1];
}

/* A missing file may be back or within another process's reach. A .dwp has no build id to go by. */
static bool may_do_better(const struct rp_cached_symbolizer *entry, uint64_t own_stamp,
                          uint64_t folders_stamp)
{
    const struct rp_binary *binary = rp_symbolizer_binary(entry->symbolizer);
    return binary->is_missing || binary->may_be_incomplete || own_stamp != entry->own_stamp ||
           (folders_stamp != entry->folders_stamp && *rp_symbolizer_problem(entry->symbolizer));
}

struct rp_symbolizer *rp_symbolizer_cache_get(struct rp_symbolizer_cache *cache,
                                              const struct rp_module_record *record,
                                              uint64_t process_id)
{
    struct rp_cached_symbolizer *entry = find_or_add(cache, record);
    if (!entry)
        return NULL;
    bool is_new = !entry->symbolizer;
    char build_id[RP_BUILD_ID_SIZE];
    rp_normalize_build_id(record->build_id, build_id);
    uint64_t own_stamp = rp_debug_folders_stamp(cache->search.folders, build_id);
    uint64_t folders_stamp = rp_debug_folders_stamp(cache->search.folders, NULL);
    if (is_new ||
        (entry->last_used < cache->window && may_do_better(entry, own_stamp, folders_stamp))) {
        rp_symbolizer_close(entry->symbolizer);
        entry->symbolizer = rp_symbolizer_open(record, process_id, &cache->search);
        entry->own_stamp = own_stamp;
        entry->folders_stamp = folders_stamp;
    }
    if (is_new && entry->symbolizer && rp_symbolizer_binary(entry->symbolizer)->is_missing)
        rp_log(&cache->logger, RP_LOG_WARNING,
               "%s is gone, unreadable or not the file that ran: its frames lack lines or names",
               record->path);
    entry->last_used = cache->window;
    return entry->symbolizer;
}

static void remove_entry(struct rp_symbolizer_cache *cache, size_t index)
{
    free(cache->entries.items[index].identity);
    rp_symbolizer_close(cache->entries.items[index].symbolizer);
    cache->entries.items[index] = cache->entries.items[--cache->entries.count];
}

static bool goes_before(const struct rp_cached_symbolizer *a, const struct rp_cached_symbolizer *b)
{
    if (a->last_used != b->last_used)
        return a->last_used < b->last_used;
    return rp_symbolizer_memory(a->symbolizer) > rp_symbolizer_memory(b->symbolizer);
}

void rp_symbolizer_cache_trim(struct rp_symbolizer_cache *cache)
{
    size_t memory = 0;
    for (size_t i = cache->entries.count; i-- > 0;) {
        struct rp_symbolizer *symbolizer = cache->entries.items[i].symbolizer;
        if (symbolizer)
            rp_symbolizer_rest(symbolizer);
        if (!symbolizer || rp_symbolizer_failed(symbolizer) ||
            rp_symbolizer_memory(symbolizer) > cache->max_memory)
            remove_entry(cache, i);
        else
            memory += rp_symbolizer_memory(symbolizer);
    }
    while (memory > cache->max_memory || cache->entries.count > MAX_ENTRIES) {
        size_t first = 0;
        for (size_t i = 1; i < cache->entries.count; i++)
            if (goes_before(&cache->entries.items[i], &cache->entries.items[first]))
                first = i;
        memory -= rp_symbolizer_memory(cache->entries.items[first].symbolizer);
        remove_entry(cache, first);
    }
    cache->window++;
}

void rp_symbolizer_cache_clear(struct rp_symbolizer_cache *cache)
{
    while (cache->entries.count > 0)
        remove_entry(cache, cache->entries.count - 1);
    free(cache->entries.items);
    memset(&cache->entries, 0, sizeof cache->entries);
}
