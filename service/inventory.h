/*
 * Lists the files in the windows folder, each with what the scanner learned at earlier looks, such
 * as a failure and the time to try again. Only the scanner uses it, on the service's thread.
 */
#ifndef RP_SERVICE_INVENTORY_H
#define RP_SERVICE_INVENTORY_H

#include "service/batch_policy.h"
#include "spool/files.h"

enum rp_inventory_state {
    RP_ITEM_NEW,
    RP_ITEM_BUSY,         /* its writer or another service has the lock */
    RP_ITEM_AWAITS_BATCH, /* waits for its batch */
    RP_ITEM_RESERVED,     /* belongs to another run; looked at again at retry_ns */
    RP_ITEM_FAILED,       /* tried again at retry_ns */
    RP_ITEM_GONE,
};

struct rp_inventory_item {
    char *name;
    enum rp_inventory_state state;
    bool shown; /* the callback has had it, under this name or before it was sealed */
    int64_t retry_ns;
    struct rp_batch_member member;
};

typedef RP_ARRAY(struct rp_inventory_item) rp_inventory;

/* Lists the folder anew, oldest first. After a failure the inventory is as it was. */
int rp_inventory_refresh(rp_inventory *inventory, const char *folder, struct rp_error *error);

/* Adds an item until the next refresh. Pointers to items are then stale. NULL without memory. */
struct rp_inventory_item *rp_inventory_add(rp_inventory *inventory, const char *name);

void rp_inventory_free(rp_inventory *inventory);

#endif
