/*
 * These are the bytes of a file that may lose its path: either the file itself, held open, or a
 * copy of some of them in memory. They are used on the sampler's thread, and need no malloc.
 */
#ifndef RP_SAMPLER_LINUX_KEPT_BYTES_H
#define RP_SAMPLER_LINUX_KEPT_BYTES_H

#include "base/macros.h"
#include "base/sys.h"
#include "sampler/memory.h"

#define RP_MAX_COPY_SIZE (8 * RP_MIB)
#define RP_MAX_COPIES_SIZE (32 * RP_MIB) /* of all in this process */

struct rp_kept_bytes {
    struct rp_memory memory; /* first: reads them by their offset */
    int fd;                  /* or negative */
    uint8_t *copy;
    size_t copy_size;
};

/* Takes the descriptor, which may be negative. */
struct rp_kept_bytes rp_kept_bytes_of(int fd);
/* Leaves them empty. */
void rp_kept_bytes_free(struct rp_kept_bytes *bytes);

/* Adds to the copy. False, with nothing added, past a limit or if they cannot be read. */
bool rp_kept_bytes_append(struct rp_kept_bytes *bytes, struct rp_memory *from, uint64_t address,
                          uint64_t size);

/* A forked child has none of its parent's copies. */
void rp_kept_bytes_forget_parent(void);

/* Whether nothing has changed the file between the two. */
bool rp_file_is_same(const struct rp_sys_status *one, const struct rp_sys_status *other);

/* Opens a regular file for reading with our own rights, and never waits for a pipe. */
int rp_file_open_plain(int folder, const char *path, struct rp_sys_status *status);

#endif
