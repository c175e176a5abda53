/*
 * An intern table numbers each distinct run of bytes: 1, 2, 3 in order of arrival. The exporter and
 * the tools use it to find repeats. It allocates and has no lock. A zeroed one is empty.
 */
#ifndef RP_BASE_INTERN_TABLE_H
#define RP_BASE_INTERN_TABLE_H

#include <stdint.h>

#include "base/array.h"

struct rp_intern_table_entry {
    uint32_t offset; /* in words */
    uint32_t size, hash;
};

struct rp_intern_table {
    RP_ARRAY(uint64_t) words;
    RP_ARRAY(struct rp_intern_table_entry) entries;
    uint32_t *slots; /* an id, and above it the bits of its hash that do not choose the slot */
    size_t slot_count;
};

/* Returns the key's id, or 0 when memory ran out. A struct used as a key must have no padding. */
uint32_t rp_intern_table_add(struct rp_intern_table *table, const void *key, size_t size);

/* Returns the key's id, or 0. */
uint32_t rp_intern_table_find(const struct rp_intern_table *table, const void *key, size_t size);

struct rp_intern_key {
    const void *bytes;
    size_t size;
};

#define RP_INTERN_BATCH 32

/*
 * Adds up to RP_INTERN_BATCH keys in order, and sets their ids. In a table that has outgrown the
 * CPU's caches, their waits for memory overlap.
 */
void rp_intern_table_add_all(struct rp_intern_table *table, const struct rp_intern_key *keys,
                             size_t count, uint32_t *ids);

/* Only starts those waits, for keys that will soon be added or sought one by one. */
void rp_intern_table_expect(const struct rp_intern_table *table, const struct rp_intern_key *keys,
                            size_t count);

/* Aligned to 8 bytes. Valid until the next add. */
static inline const void *rp_intern_table_key(const struct rp_intern_table *table, uint32_t id)
{
    return table->words.items + table->entries.items[id - 1].offset;
}

static inline size_t rp_intern_table_key_size(const struct rp_intern_table *table, uint32_t id)
{
    return table->entries.items[id - 1].size;
}

static inline uint32_t rp_intern_table_count(const struct rp_intern_table *table)
{
    return (uint32_t)table->entries.count;
}

size_t rp_intern_table_memory(const struct rp_intern_table *table);
void rp_intern_table_free(struct rp_intern_table *table);

#endif
