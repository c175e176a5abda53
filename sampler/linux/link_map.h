/*
 * This is a copy of the dynamic loader's list of libraries, taken without the loader's lock. The
 * table of modules keeps it, on the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_LINK_MAP_H
#define RP_SAMPLER_LINUX_LINK_MAP_H

#include <link.h>

#include "sampler/linux/elf_image.h"

struct rp_library {
    struct rp_listed_file file;
    uint64_t name;         /* the address of its path */
    uint64_t start, limit; /* of its code, once somebody has looked; else 0 */
    bool is_permanent;     /* it was loaded with the program */
};

struct rp_link_map {
    uint64_t loader_state, loader_base;
    int64_t read_ns;
    uint64_t last_address;
    struct link_map last;
    size_t count, capacity;
    struct rp_library *libraries; /* a refresh may move them */
};

/* Copies the list again if it seems to have changed, or has grown old. */
void rp_link_map_refresh(struct rp_link_map *map, struct rp_memory *memory, int64_t now_ns);

void rp_link_map_free(struct rp_link_map *map);

/* Makes the next refresh copy the list. */
void rp_link_map_expire(struct rp_link_map *map);

/* The library whose code spans `address`, or NULL. `image` may be NULL, which is cheaper. */
struct rp_library *rp_link_map_find(struct rp_link_map *map, struct rp_memory *memory,
                                    uint64_t address, struct rp_elf_image *image);

#endif
