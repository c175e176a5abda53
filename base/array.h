/*
 * RP_ARRAY is a growable array on the heap, for any thread but the sampler's. A zeroed one is
 * empty, and free(array.items) releases it.
 */
#ifndef RP_BASE_ARRAY_H
#define RP_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#define RP_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `extra` more items. False when memory ran out; the array is then unchanged. */
#define rp_array_reserve(array, extra)                                                             \
    rp_array_grow(&(array)->items, &(array)->capacity, (array)->count, extra,                      \
                  sizeof *(array)->items)

/* Appends one item. False when memory ran out. */
#define rp_array_push(array, ...)                                                                  \
    (rp_array_reserve(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

bool rp_array_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra,
                   size_t item_size);

#endif
