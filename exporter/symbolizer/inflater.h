/*
 * An inflater reads a compressed section from any place, without holding it in memory. It leaves
 * checkpoints as it goes, and later starts from the nearest. lazy_files.c uses it, on the thread
 * that names frames.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_INFLATER_H
#define RP_EXPORTER_SYMBOLIZER_INFLATER_H

#include <stddef.h>
#include <stdint.h>

enum rp_packing { RP_PACKING_NONE, RP_PACKING_ZLIB, RP_PACKING_ZSTD };

/* Where a section lies in its file. */
struct rp_stored_section {
    uint64_t offset, stored_size;
    uint64_t size; /* once inflated */
    enum rp_packing packing;
};

struct rp_inflater;

/* NULL when memory ran out. */
struct rp_inflater *rp_inflater_create(const struct rp_stored_section *section);
void rp_inflater_destroy(struct rp_inflater *inflater);

/*
 * Moves as close to `position` as it can get without inflating, and returns where that is. zstd
 * can only start where a frame does, and most tools write a single one.
 */
uint64_t rp_inflater_approach(struct rp_inflater *inflater, uint64_t position);

/* Gives the next bytes. Returns 0, -ENOMEM, -EIO or -EBADMSG. */
int rp_inflater_read(struct rp_inflater *inflater, int fd, void *bytes, size_t size);

/* Frees all but the checkpoints. */
void rp_inflater_rest(struct rp_inflater *inflater);
size_t rp_inflater_memory(const struct rp_inflater *inflater);

#endif
