#include "sampler/mach/dyld.h"

#include "base/macros.h"
#include "sampler/mach/kernel.h"

#define OLDEST_VERSION 15

_Static_assert(offsetof(struct rp_dyld_state, dyld_header) == 32, "dyldImageLoadAddress");
_Static_assert(offsetof(struct rp_dyld_state, change_time) == 184, "infoArrayChangeTimestamp");

static bool read_state(struct rp_dyld_list *list, struct rp_memory *memory,
                       struct rp_dyld_state *state)
{
    if (list->address == 0)
        list->address = rp_mach_dyld_state();
    return rp_memory_read_all(memory, list->address, state, sizeof *state) &&
           state->version >= OLDEST_VERSION && state->images != 0;
}

static bool is_same(const struct rp_dyld_state *a, const struct rp_dyld_state *b)
{
    return a->change_time == b->change_time && a->images == b->images && a->count == b->count;
}

enum rp_dyld_change rp_dyld_refresh(struct rp_dyld_list *list, struct rp_memory *memory)
{
    struct rp_dyld_state before, after;
    if (!read_state(list, memory, &before))
        return RP_DYLD_BUSY;
    if (is_same(&before, &list->state))
        return RP_DYLD_SAME;
    size_t count = RP_MIN(before.count, RP_DYLD_MAX_IMAGES);
    list->count = 0;
    list->state.images = 0;
    if (!rp_memory_read_all(memory, before.images, list->images, count * sizeof *list->images) ||
        !read_state(list, memory, &after) || !is_same(&before, &after))
        return RP_DYLD_BUSY;
    for (size_t i = 0; i < count; i++)
        list->images[i].limit = 0;
    list->images[count] = (struct rp_dyld_image){before.dyld_header, before.dyld_path, 0};
    list->count = count + 1;
    list->state = before;
    return RP_DYLD_CHANGED;
}

struct rp_dyld_image *rp_dyld_nearest(struct rp_dyld_list *list, uint64_t address)
{
    struct rp_dyld_image *nearest = NULL;
    for (struct rp_dyld_image *image = list->images; image < list->images + list->count; image++)
        if (image->header <= address && (!nearest || image->header > nearest->header))
            nearest = image;
    return nearest;
}
