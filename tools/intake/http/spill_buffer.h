/*
 * A spill buffer holds the body of a request or a response. A large one moves to an unlinked file,
 * and so costs no memory. The server and its handlers use it on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_SPILL_BUFFER_H
#define RP_TOOLS_INTAKE_HTTP_SPILL_BUFFER_H

#include "base/buffer.h"
#include "base/error.h"

#define RP_SPILL_BUFFER_MEMORY_SIZE (64 * RP_KIB)

/* A zeroed one is empty. */
struct rp_spill_buffer {
    struct rp_buffer memory;
    size_t size;
    bool on_disk;
    int fd;
};

int rp_spill_buffer_append(struct rp_spill_buffer *buffer, const char *folder, const void *bytes,
                           size_t size, struct rp_error *error);

/* Appends all that it holds. */
int rp_spill_buffer_read(const struct rp_spill_buffer *buffer, struct rp_buffer *out,
                         struct rp_error *error);
void rp_spill_buffer_free(struct rp_spill_buffer *buffer);

#endif
