/*
 * This is a copy of the list of images that dyld publishes for debuggers, which the table of
 * modules keeps on the sampler's thread. dyld's own functions would take its lock, and its
 * callbacks can never be removed.
 */
#ifndef RP_SAMPLER_MACH_DYLD_H
#define RP_SAMPLER_MACH_DYLD_H

#include "sampler/memory.h"

#define RP_DYLD_MAX_IMAGES 4096

/* The start of dyld_all_image_infos, in version 15 and later, as <mach-o/dyld_images.h> has it. */
struct rp_dyld_state {
    uint32_t version, count;
    uint64_t images; /* 0 while the list is being changed */
    uint64_t unused_1[2];
    uint64_t dyld_header;
    uint64_t unused_2[18];
    uint64_t change_time, dyld_path;
};

/* dyld_image_info. */
struct rp_dyld_image {
    uint64_t header, path;
    uint64_t limit; /* dyld's field is a file time; in our copy, where __TEXT ends, or 0 */
};

/* Zeroed at first. */
struct rp_dyld_list {
    uint64_t address;
    struct rp_dyld_state state; /* that the copy was made in */
    size_t count;
    struct rp_dyld_image images[RP_DYLD_MAX_IMAGES + 1]; /* dyld itself is last */
};

enum rp_dyld_change { RP_DYLD_SAME, RP_DYLD_CHANGED, RP_DYLD_BUSY };

/* After RP_DYLD_BUSY the copy may be stale or empty. */
enum rp_dyld_change rp_dyld_refresh(struct rp_dyld_list *list, struct rp_memory *memory);

/* The image that starts closest below `address`, or at it; or NULL. */
struct rp_dyld_image *rp_dyld_nearest(struct rp_dyld_list *list, uint64_t address);

#endif
