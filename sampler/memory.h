/*
 * These reads of the host's memory cannot fault, and each OS implements them. The unwinder and the
 * table of modules call them on the sampler's thread.
 */
#ifndef RP_SAMPLER_MEMORY_H
#define RP_SAMPLER_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rp_memory {
    int task;   /* any live thread of the process */
    bool piped; /* a sandbox refused the direct way, so reads go through `pipe` */
    int pipe[2];
    /* On Linux, for memory that is not this process's. It then does all the reading. */
    size_t (*read)(struct rp_memory *memory, uint64_t address, void *bytes, size_t size);
};

/* Returns how many bytes, from the first on, could be read. */
size_t rp_memory_read(struct rp_memory *memory, uint64_t address, void *bytes, size_t size);

static inline bool rp_memory_read_all(struct rp_memory *memory, uint64_t address, void *bytes,
                                      size_t size)
{
    return rp_memory_read(memory, address, bytes, size) == size;
}

#endif
