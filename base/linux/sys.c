#include "base/sys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/linux/syscall.h"

int rp_sys_open(int folder, const char *path, int flags)
{
    return (int)rp_syscall(SYS_openat, folder, path, flags | O_CLOEXEC, 0600);
}

int rp_sys_reach_folder(int folder, const char *path)
{
    return rp_sys_open(folder, path, O_PATH | O_DIRECTORY);
}

void rp_sys_close(int fd)
{
    if (fd >= 0)
        rp_syscall(SYS_close, fd);
}

long rp_sys_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return rp_syscall(SYS_pread64, fd, bytes, size, offset);
}

int rp_sys_write_all(int fd, const void *bytes, size_t size)
{
    for (const char *next = bytes; size > 0;) {
        long written = rp_syscall(SYS_write, fd, next, size);
        if (written == -EINTR)
            continue;
        if (written < 0)
            return (int)written;
        next += written;
        size -= (size_t)written;
    }
    return 0;
}

int rp_sys_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    long written = rp_syscall(SYS_pwrite64, fd, bytes, size, offset);
    if (written < 0)
        return (int)written;
    return (size_t)written == size ? 0 : -ENOSPC;
}

int rp_sys_rename(int folder, const char *from, const char *to)
{
    return (int)rp_syscall(SYS_renameat, folder, from, folder, to);
}

int rp_sys_move(int folder, const char *name, int new_folder)
{
    return (int)rp_syscall(SYS_renameat, folder, name, new_folder, name);
}

int rp_sys_remove(int folder, const char *path)
{
    return (int)rp_syscall(SYS_unlinkat, folder, path, 0);
}

int rp_sys_remove_folder(int folder, const char *path)
{
    return (int)rp_syscall(SYS_unlinkat, folder, path, AT_REMOVEDIR);
}

int rp_sys_make_folder(int folder, const char *path)
{
    return (int)rp_syscall(SYS_mkdirat, folder, path, 0700);
}

int rp_sys_sync(int fd)
{
    return (int)rp_syscall(SYS_fsync, fd);
}

static int stat_with(int folder, const char *path, int flags, struct rp_sys_status *status)
{
    struct stat raw = {0};
    int result = (int)rp_syscall(SYS_newfstatat, folder, path, &raw, flags);
    *status = (struct rp_sys_status){
        .device = raw.st_dev,
        .inode = raw.st_ino,
        .size = (uint64_t)raw.st_size,
        .links = raw.st_nlink,
        .modified_epoch_ns = raw.st_mtim.tv_sec * RP_SECOND + raw.st_mtim.tv_nsec,
        .changed_epoch_ns = raw.st_ctim.tv_sec * RP_SECOND + raw.st_ctim.tv_nsec,
        .owner = raw.st_uid,
        .is_regular = S_ISREG(raw.st_mode),
        .is_folder = S_ISDIR(raw.st_mode),
    };
    return result;
}

int rp_sys_stat(int folder, const char *path, struct rp_sys_status *status)
{
    return stat_with(folder, path, AT_EMPTY_PATH, status);
}

int rp_sys_stat_link(int folder, const char *path, struct rp_sys_status *status)
{
    return stat_with(folder, path, AT_SYMLINK_NOFOLLOW, status);
}

int rp_sys_disk_space(int fd, uint64_t *total, uint64_t *free)
{
    struct statfs disk = {0};
    int result = (int)rp_syscall(SYS_fstatfs, fd, &disk);
    /* The unit of the counts. f_bsize is the best size for a transfer, which can be far more. */
    uint64_t unit = (uint64_t)disk.f_frsize;
    *total = disk.f_blocks * unit;
    *free = (rp_syscall(SYS_geteuid) == 0 ? disk.f_bfree : disk.f_bavail) * unit;
    return result;
}

int rp_sys_try_lock(int fd)
{
    return (int)rp_syscall(SYS_flock, fd, LOCK_EX | LOCK_NB);
}

void rp_sys_unlock(int fd)
{
    rp_syscall(SYS_flock, fd, LOCK_UN);
}

int rp_sys_set_shared_lock(int fd, bool is_held)
{
    struct flock lock = {.l_type = is_held ? F_RDLCK : F_UNLCK};
    return (int)rp_syscall(SYS_fcntl, fd, F_OFD_SETLK, &lock);
}

/* A mapping keeps the open file, and so its lock, alive. */
void *rp_sys_pin_shared_lock(int fd)
{
    long result = rp_sys_set_shared_lock(fd, true);
    long pin = result < 0 ? result : rp_syscall(SYS_mmap, 0, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (pin < 0)
        return NULL;
    rp_syscall(SYS_madvise, pin, 1, MADV_DONTFORK);
    return (void *)pin;
}

bool rp_sys_is_pinned(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return rp_syscall(SYS_fcntl, fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void rp_sys_unpin(void *pin)
{
    rp_sys_unmap(pin, 1);
}

int rp_sys_list_from(int folder, int64_t *position, bool (*visit)(void *context, const char *name),
                     void *context)
{
    _Alignas(struct dirent64) char entries[4096] = {0};
    long size = rp_syscall(SYS_lseek, folder, *position, SEEK_SET);
    while (size >= 0 && (size = rp_syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (entry->d_name[0] != '.' && !visit(context, entry->d_name))
                return 1;
            *position = entry->d_off;
            at += entry->d_reclen;
        }
    }
    return (int)size;
}

/*
 * The kernel may give one thread the addresses that another has just given up. This count shows
 * ThreadSanitizer, which sees no raw call, that the one came after the other.
 */
static _Atomic unsigned mapping_changes;

static void *take_pages(long pages)
{
    mapping_changes++;
    return pages < 0 ? NULL : (void *)pages;
}

static void *map_pages(size_t size, int flags)
{
    return take_pages(
        rp_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0));
}

void *rp_sys_map_inherited(size_t size)
{
    return map_pages(size, MAP_PRIVATE);
}

void *rp_sys_map_shared(size_t size)
{
    return map_pages(size, MAP_SHARED);
}

void *rp_sys_map(size_t size)
{
    void *pages = map_pages(size, MAP_PRIVATE | MAP_NORESERVE);
    if (!pages)
        return NULL;
    rp_syscall(SYS_madvise, pages, size, MADV_DONTFORK);
    rp_syscall(SYS_madvise, pages, size, MADV_NOHUGEPAGE);
    return pages;
}

void *rp_sys_remap(void *pages, size_t size, size_t new_size)
{
    if (!pages)
        return rp_sys_map(new_size);
    mapping_changes++;
    return take_pages(rp_syscall(SYS_mremap, pages, size, new_size, MREMAP_MAYMOVE));
}

void rp_sys_unmap(void *pages, size_t size)
{
    if (!pages)
        return;
    mapping_changes++;
    rp_syscall(SYS_munmap, pages, size);
}

void rp_sys_discard(void *pages, size_t size)
{
    rp_syscall(SYS_madvise, pages, size, MADV_DONTNEED);
}

int rp_sys_entropy(void *bytes, size_t size)
{
    return rp_syscall(SYS_getrandom, bytes, size, GRND_NONBLOCK) == (long)size ? 0 : -EAGAIN;
}

uint32_t rp_sys_process_id(void)
{
    return (uint32_t)rp_syscall(SYS_getpid);
}
