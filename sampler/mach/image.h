/*
 * These functions describe a loaded Mach-O image, with reads that cannot fault. The table of
 * modules calls them on the sampler's thread.
 */
#ifndef RP_SAMPLER_MACH_IMAGE_H
#define RP_SAMPLER_MACH_IMAGE_H

#include "sampler/memory.h"

#define RP_MACH_UUID_SIZE 16
#define RP_MACH_BOOKMARKS 256

struct rp_mach_image {
    uint64_t start, limit; /* of __TEXT, which begins with the header */
    uint64_t slide;
    uint64_t code_limit; /* of the section __text; stubs follow it */
    uint64_t function_starts, function_starts_size;
    uint8_t uuid[RP_MACH_UUID_SIZE];
    bool has_uuid, is_executable, is_permanent;
};

bool rp_mach_image_read(struct rp_memory *memory, uint64_t header, struct rp_mach_image *image);

/* Places in an image's list of functions, which can only be read forwards. Zeroed at first. */
struct rp_mach_bookmarks {
    size_t count;
    struct rp_mach_bookmark {
        uint32_t position, offset; /* in the list; of the function before it, from the header */
    } items[RP_MACH_BOOKMARKS];
};

/* The start of the function that holds `address`, or 0. A stub counts as starting there. */
uint64_t rp_mach_image_function(struct rp_memory *memory, const struct rp_mach_image *image,
                                struct rp_mach_bookmarks *bookmarks, uint64_t address);

#endif
