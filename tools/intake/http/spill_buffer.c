#include "tools/intake/http/spill_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "spool/spool.h"

static int move_to_disk(struct rp_spill_buffer *buffer, const char *folder)
{
    char path[PATH_MAX];
    if (rp_spool_join(path, folder, "body-XXXXXX") != 0)
        return -ENAMETOOLONG;
    buffer->fd = mkostemp(path, O_CLOEXEC);
    if (buffer->fd < 0)
        return -errno;
    unlink(path);
    buffer->on_disk = true;
    int result = rp_file_write_all(buffer->fd, buffer->memory.data, buffer->memory.size);
    rp_buffer_free(&buffer->memory);
    return result;
}

int rp_spill_buffer_append(struct rp_spill_buffer *buffer, const char *folder, const void *bytes,
                           size_t size, struct rp_error *error)
{
    buffer->size += size;
    if (buffer->size <= RP_SPILL_BUFFER_MEMORY_SIZE) {
        if (size > 0)
            rp_buffer_append(&buffer->memory, bytes, size);
        return buffer->memory.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
    }
    int result = buffer->on_disk ? 0 : move_to_disk(buffer, folder);
    if (result == 0)
        result = rp_file_write_all(buffer->fd, bytes, size);
    return result == 0 ? 0
                       : rp_fail(error, -EIO, "cannot write in %s: %s", folder, strerror(-result));
}

int rp_spill_buffer_read(const struct rp_spill_buffer *buffer, struct rp_buffer *out,
                         struct rp_error *error)
{
    char *room = rp_buffer_reserve(out, buffer->size + 1);
    if (!room)
        return rp_fail(error, -ENOMEM, "out of memory");
    if (buffer->on_disk && pread(buffer->fd, room, buffer->size, 0) != (ssize_t)buffer->size)
        return rp_fail(error, -EIO, "cannot read the body back from the disk");
    if (!buffer->on_disk && buffer->size > 0)
        memcpy(room, buffer->memory.data, buffer->size);
    rp_buffer_commit(out, buffer->size);
    return 0;
}

void rp_spill_buffer_free(struct rp_spill_buffer *buffer)
{
    if (buffer->on_disk)
        close(buffer->fd);
    rp_buffer_free(&buffer->memory);
    *buffer = (struct rp_spill_buffer){0};
}
