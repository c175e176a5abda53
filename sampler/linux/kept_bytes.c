#include "sampler/linux/kept_bytes.h"

#include <fcntl.h>
#include <string.h>

#include "sampler/linux/headroom.h"

static size_t copies_size;

static size_t read_kept(struct rp_memory *memory, uint64_t offset, void *to, size_t size)
{
    const struct rp_kept_bytes *bytes = (const struct rp_kept_bytes *)memory;
    if (bytes->fd >= 0) {
        long got = rp_sys_read_at(bytes->fd, to, size, offset);
        return got > 0 ? (size_t)got : 0;
    }
    if (offset >= bytes->copy_size)
        return 0;
    size = RP_MIN(size, bytes->copy_size - offset);
    memcpy(to, bytes->copy + offset, size);
    return size;
}

struct rp_kept_bytes rp_kept_bytes_of(int fd)
{
    return (struct rp_kept_bytes){.memory.read = read_kept, .fd = fd};
}

void rp_kept_bytes_free(struct rp_kept_bytes *bytes)
{
    rp_sys_close(bytes->fd);
    rp_sys_unmap(bytes->copy, bytes->copy_size);
    copies_size -= bytes->copy_size;
    *bytes = rp_kept_bytes_of(-1);
}

bool rp_kept_bytes_append(struct rp_kept_bytes *bytes, struct rp_memory *from, uint64_t address,
                          uint64_t size)
{
    size_t before = bytes->copy_size;
    if (size == 0 || size > RP_MAX_COPY_SIZE - before || size > RP_MAX_COPIES_SIZE - copies_size ||
        !rp_headroom_allows(size))
        return false;
    uint8_t *copy = rp_sys_remap(bytes->copy, before, before + size);
    if (!copy)
        return false;
    bool is_read = rp_memory_read_all(from, address, copy + before, size);
    if (is_read) {
        bytes->copy = copy;
        bytes->copy_size += size;
        copies_size += size;
    } else if (before == 0) {
        rp_sys_unmap(copy, size);
    } else {
        uint8_t *shorter = rp_sys_remap(copy, before + size, before);
        bytes->copy = shorter ? shorter : copy;
    }
    return is_read;
}

void rp_kept_bytes_forget_parent(void)
{
    copies_size = 0;
}

bool rp_file_is_same(const struct rp_sys_status *one, const struct rp_sys_status *other)
{
    return one->device == other->device && one->inode == other->inode && one->size == other->size &&
           one->modified_epoch_ns == other->modified_epoch_ns;
}

int rp_file_open_plain(int folder, const char *path, struct rp_sys_status *status)
{
    if (!path[0] || rp_sys_stat(folder, path, status) != 0 || !status->is_regular)
        return -1;
    int fd = rp_sys_open(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && rp_sys_stat(fd, "", status) == 0 && status->is_regular)
        return fd;
    rp_sys_close(fd);
    return -1;
}
