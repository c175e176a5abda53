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

/* The slot that holds the key's id, or the empty one where it belongs. */
static uint32_t *find_slot(const struct rp_intern_table *table, const void *key, size_t size,
                           uint32_t hash)
{
    for (size_t at = hash;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const struct rp_intern_table_entry *entry = &table->entries.items[*slot - 1];
        if (entry->hash == hash && entry->size == size &&
            memcmp(rp_intern_table_key(table, *slot), key, size) == 0)
            return slot;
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
        slots[at & (count - 1)] = i + 1;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

uint32_t rp_intern_table_add(struct rp_intern_table *table, const void *key, size_t size)
{
    if (table->entries.count >= table->slot_count / 2 && !grow_slots(table))
        return 0;
    uint32_t hash = hash_key(key, size);
    uint32_t *slot = find_slot(table, key, size, hash);
    if (*slot)
        return *slot;
    size_t words = size == 0 ? 1 : (size + 7) / 8;
    struct rp_intern_table_entry entry = {(uint32_t)table->words.count, (uint32_t)size, hash};
    if (size > UINT32_MAX || table->words.count > UINT32_MAX ||
        table->entries.count >= MAX_ENTRIES || !rp_array_reserve(&table->words, words) ||
        !rp_array_push(&table->entries, entry))
        return 0;
    memcpy(table->words.items + entry.offset, key, size);
    table->words.count += words;
    return *slot = rp_intern_table_count(table);
}

uint32_t rp_intern_table_find(const struct rp_intern_table *table, const void *key, size_t size)
{
    return table->slots ? *find_slot(table, key, size, hash_key(key, size)) : 0;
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
