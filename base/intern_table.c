#include "base/intern_table.h"

#include <stdlib.h>
#include <string.h>

#define MAX_ENTRIES (UINT32_MAX / 4)

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint32_t hash_key(const char *key, size_t size)
{
    uint64_t hash = size, word;
    for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)*key++;
    return (uint32_t)mix(mix(hash, word), 0);
}

static uint32_t id_in(const struct rp_intern_table *table, uint32_t slot)
{
    return slot & (uint32_t)(table->slot_count - 1);
}

static uint32_t make_slot(size_t slot_count, uint32_t hash, uint32_t id)
{
    return (hash & ~(uint32_t)(slot_count - 1)) | id;
}

/* From `at` on, the first slot that is empty or may hold a key with that hash. */
static uint32_t *next_slot(const struct rp_intern_table *table, size_t at, uint32_t hash)
{
    for (;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == 0 || (*slot ^ hash) < table->slot_count)
            return slot;
    }
}

/* The slot that holds the key's id, or the empty one where it belongs. */
static uint32_t *find_slot(const struct rp_intern_table *table, const void *key, size_t size,
                           uint32_t hash)
{
    for (size_t at = hash;;) {
        uint32_t *slot = next_slot(table, at, hash), id = id_in(table, *slot);
        if (id == 0 || (rp_intern_table_key_size(table, id) == size &&
                        memcmp(rp_intern_table_key(table, id), key, size) == 0))
            return slot;
        at = (size_t)(slot - table->slots) + 1;
    }
}

static bool grow_slots(struct rp_intern_table *table)
{
    size_t count = table->slot_count ? table->slot_count * 2 : 64;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < table->entries.count; i++) {
        size_t at = table->entries.items[i].hash;
        while (slots[at & (count - 1)])
            at++;
        slots[at & (count - 1)] = make_slot(count, table->entries.items[i].hash, i + 1);
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

static uint32_t add(struct rp_intern_table *table, const void *key, size_t size, uint32_t hash)
{
    if (table->entries.count >= table->slot_count / 2 && !grow_slots(table))
        return 0;
    uint32_t *slot = find_slot(table, key, size, hash);
    if (*slot)
        return id_in(table, *slot);
    size_t words = size == 0 ? 1 : (size + 7) / 8;
    struct rp_intern_table_entry entry = {(uint32_t)table->words.count, (uint32_t)size, hash};
    if (size > UINT32_MAX || table->words.count > UINT32_MAX ||
        table->entries.count >= MAX_ENTRIES || !rp_array_reserve(&table->words, words) ||
        !rp_array_push(&table->entries, entry))
        return 0;
    memcpy(table->words.items + entry.offset, key, size);
    table->words.count += words;
    *slot = make_slot(table->slot_count, hash, rp_intern_table_count(table));
    return rp_intern_table_count(table);
}

uint32_t rp_intern_table_add(struct rp_intern_table *table, const void *key, size_t size)
{
    return add(table, key, size, hash_key(key, size));
}

/* A key is reached through its slot and its entry, so each is fetched in a round of its own. */
static void prefetch(const struct rp_intern_table *table, const struct rp_intern_key *keys,
                     size_t count, uint32_t *hashes)
{
    uint32_t likely[RP_INTERN_BATCH];
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_key(keys[i].bytes, keys[i].size);
    if (!table->slots)
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&table->slots[hashes[i] & (table->slot_count - 1)]);
    for (size_t i = 0; i < count; i++)
        if ((likely[i] = id_in(table, *next_slot(table, hashes[i], hashes[i]))))
            __builtin_prefetch(&table->entries.items[likely[i] - 1]);
    for (size_t i = 0; i < count; i++) {
        const char *key = likely[i] ? rp_intern_table_key(table, likely[i]) : NULL;
        if (key) {
            __builtin_prefetch(key);
            __builtin_prefetch(key + rp_intern_table_key_size(table, likely[i]));
        }
    }
}

void rp_intern_table_add_all(struct rp_intern_table *table, const struct rp_intern_key *keys,
                             size_t count, uint32_t *ids)
{
    uint32_t hashes[RP_INTERN_BATCH];
    prefetch(table, keys, count, hashes);
    for (size_t i = 0; i < count; i++)
        ids[i] = add(table, keys[i].bytes, keys[i].size, hashes[i]);
}

void rp_intern_table_expect(const struct rp_intern_table *table, const struct rp_intern_key *keys,
                            size_t count)
{
    uint32_t hashes[RP_INTERN_BATCH];
    prefetch(table, keys, count, hashes);
}

uint32_t rp_intern_table_find(const struct rp_intern_table *table, const void *key, size_t size)
{
    return table->slots ? id_in(table, *find_slot(table, key, size, hash_key(key, size))) : 0;
}

size_t rp_intern_table_memory(const struct rp_intern_table *table)
{
    return table->words.capacity * sizeof *table->words.items +
           table->entries.capacity * sizeof *table->entries.items +
           table->slot_count * sizeof *table->slots;
}

void rp_intern_table_free(struct rp_intern_table *table)
{
    free(table->words.items);
    free(table->entries.items);
    free(table->slots);
    *table = (struct rp_intern_table){0};
}
