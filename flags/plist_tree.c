#include "flags/plist_tree.h"

#include <string.h>

#include "base/sys.h"

#define BLOCK_SIZE (64 * RP_KIB)

struct rp_plist_block {
    struct rp_plist_block *older;
    size_t size, used;
};

void *rp_plist_allocate(struct rp_plist *plist, size_t size)
{
    size = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    struct rp_plist_block *block = plist->blocks;
    if (!block || size > block->size - block->used) {
        size_t block_size = RP_MAX(BLOCK_SIZE, sizeof *block + size);
        block = rp_sys_map(block_size);
        if (!block)
            return NULL;
        *block = (struct rp_plist_block){plist->blocks, block_size, sizeof *block};
        plist->blocks = block;
    }
    block->used += size;
    return (char *)block + block->used - size;
}

void rp_plist_free(struct rp_plist *plist)
{
    for (struct rp_plist_block *block = plist->blocks, *older; block; block = older) {
        older = block->older;
        rp_sys_unmap(block, block->size);
    }
    *plist = (struct rp_plist){0};
}

bool rp_plist_is(const struct rp_plist_node *node, enum rp_plist_type type)
{
    return node && node->type == type;
}

const struct rp_plist_node *rp_plist_find(const struct rp_plist_node *dict, const char *key)
{
    const struct rp_plist_node *found = NULL;
    if (!rp_plist_is(dict, RP_PLIST_DICT))
        return NULL;
    for (const struct rp_plist_node *node = dict->first; node; node = node->next)
        if (strcmp(node->key, key) == 0)
            found = node;
    return found;
}
