#include "tools/why/model.h"

#include <stdlib.h>

const char *rp_activity_wait(enum rp_activity activity)
{
#define X(id, name) [RP_ACTIVITY_##id] = (name),
    static const char *const names[RP_ACTIVITY_COUNT] = {RP_WAITS(X)};
#undef X
    return names[activity] ? names[activity] : "";
}

const char *rp_activity_state(enum rp_activity activity)
{
    return activity == RP_ACTIVITY_RUNNING   ? RP_STATE_RUNNING
           : activity == RP_ACTIVITY_QUEUED  ? RP_STATE_QUEUED
           : activity <= RP_ACTIVITY_BLOCKED ? RP_STATE_BLOCKED
                                             : "";
}

uint32_t rp_why_intern(struct rp_why *why, struct rp_intern_table *table, const void *key,
                       size_t size)
{
    uint32_t id = rp_intern_table_add(table, key, size);
    why->text.failed |= !id;
    return id;
}

void *rp_why_allocate(struct rp_why *why, size_t count, size_t size)
{
    void *items = calloc(count + 1, size);
    why->text.failed |= !items;
    return items;
}
