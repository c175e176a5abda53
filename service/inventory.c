#include "service/inventory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* By the name before the suffix, which stays when a window is sealed. */
static int compare_stems(const void *a, const void *b)
{
    const char *first = ((const struct rp_inventory_item *)a)->name;
    const char *second = ((const struct rp_inventory_item *)b)->name;
    size_t first_length = strcspn(first, "."), second_length = strcspn(second, ".");
    int order = memcmp(first, second, RP_MIN(first_length, second_length));
    return order != 0 ? order : (first_length > second_length) - (first_length < second_length);
}

static struct rp_inventory_item recall(const rp_inventory *before, char *name)
{
    struct rp_inventory_item item = {.name = name};
    const struct rp_inventory_item *known =
        before->count ? bsearch(&item, before->items, before->count, sizeof item, compare_stems)
                      : NULL;
    if (known && known->state != RP_ITEM_GONE && strcmp(known->name, name) == 0)
        item = *known;
    item.name = name;
    item.shown = known && known->shown;
    return item;
}

int rp_inventory_refresh(rp_inventory *inventory, const char *folder, struct rp_error *error)
{
    rp_names names = {0};
    rp_inventory fresh = {0};
    int result = rp_spool_list(folder, &names, error);
    if (result == 0 && !rp_array_reserve(&fresh, names.count + 1))
        result = rp_fail(error, -ENOMEM, "out of memory while listing %s", folder);
    if (result != 0) {
        rp_names_free(&names);
        return result;
    }
    if (inventory->count > 1)
        qsort(inventory->items, inventory->count, sizeof *inventory->items, compare_stems);
    for (; fresh.count < names.count; fresh.count++)
        fresh.items[fresh.count] = recall(inventory, names.items[fresh.count]);
    free(names.items);
    rp_inventory_free(inventory);
    *inventory = fresh;
    return 0;
}

struct rp_inventory_item *rp_inventory_add(rp_inventory *inventory, const char *name)
{
    struct rp_inventory_item item = {.name = strdup(name)};
    if (item.name && rp_array_push(inventory, item))
        return &inventory->items[inventory->count - 1];
    free(item.name);
    return NULL;
}

void rp_inventory_free(rp_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        free(inventory->items[i].name);
    free(inventory->items);
    *inventory = (rp_inventory){0};
}
