/* The files and locks of base/sys.h. What that header calls a descriptor is a handle here. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/darwin/call.h"
#include "base/darwin/descriptors.h"
#include "base/sys.h"

/* The kernel had these for years before Apple's SDK declared them. */
#ifndef F_OFD_SETLK
#define F_OFD_SETLK 90
#define F_OFD_GETLK 92
#endif

/* Above the standard three, which a daemon closes and expects to get back from its next opens. */
static int adopt_copy(int fd)
{
    int copy = (int)RP_CALL(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    return copy < 0 ? copy : (int)RP_CALL(rp_descriptor_adopt(copy));
}

int rp_sys_open(int folder, const char *path, int flags)
{
    int fd = (int)RP_CALL(openat(rp_descriptor_of(folder), path, flags | O_CLOEXEC, 0600));
    if (fd < 0 || fd > STDERR_FILENO)
        return fd < 0 ? fd : (int)RP_CALL(rp_descriptor_adopt(fd));
    int handle = adopt_copy(fd);
    RP_CALL(close(fd));
    return handle;
}

int rp_sys_reach_folder(int folder, const char *path)
{
    return rp_sys_open(folder, path, O_RDONLY | O_DIRECTORY);
}

void rp_sys_close(int fd)
{
    int saved_errno = errno;
    rp_descriptor_close(fd);
    errno = saved_errno;
}

long rp_sys_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return RP_CALL(pread(rp_descriptor_of(fd), bytes, size, (off_t)offset));
}

/* Darwin sends SIGXFSZ to the whole process, so it does not help that the writer blocks it. */
static bool passes_size_limit(uint64_t offset, size_t size)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    RP_CALL(getrlimit(RLIMIT_FSIZE, &limit));
    return offset + size > limit.rlim_cur;
}

int rp_sys_write_all(int fd, const void *bytes, size_t size)
{
    long offset = RP_CALL(lseek(rp_descriptor_of(fd), 0, SEEK_CUR));
    if (offset >= 0 && passes_size_limit((uint64_t)offset, size))
        return -EFBIG;
    for (const char *next = bytes; size > 0;) {
        long written = RP_CALL(write(rp_descriptor_of(fd), next, size));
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
    if (passes_size_limit(offset, size))
        return -EFBIG;
    long written = RP_CALL(pwrite(rp_descriptor_of(fd), bytes, size, (off_t)offset));
    if (written < 0)
        return (int)written;
    return (size_t)written == size ? 0 : -ENOSPC;
}

int rp_sys_rename(int folder, const char *from, const char *to)
{
    return (int)RP_CALL(renameat(rp_descriptor_of(folder), from, rp_descriptor_of(folder), to));
}

int rp_sys_move(int folder, const char *name, int new_folder)
{
    return (int)RP_CALL(
        renameat(rp_descriptor_of(folder), name, rp_descriptor_of(new_folder), name));
}

int rp_sys_remove(int folder, const char *path)
{
    struct rp_sys_status status;
    int result = (int)RP_CALL(unlinkat(rp_descriptor_of(folder), path, 0));
    bool is_folder =
        result == -EPERM && rp_sys_stat_link(folder, path, &status) == 0 && status.is_folder;
    return is_folder ? -EISDIR : result;
}

int rp_sys_remove_folder(int folder, const char *path)
{
    return (int)RP_CALL(unlinkat(rp_descriptor_of(folder), path, AT_REMOVEDIR));
}

int rp_sys_make_folder(int folder, const char *path)
{
    return (int)RP_CALL(mkdirat(rp_descriptor_of(folder), path, 0700));
}

/* Darwin's fsync leaves the data in the drive's cache, but is all that some file systems have. */
int rp_sys_sync(int fd)
{
    if (RP_CALL(fcntl(rp_descriptor_of(fd), F_FULLFSYNC)) == 0)
        return 0;
    return (int)RP_CALL(fsync(rp_descriptor_of(fd)));
}

static int stat_with(int folder, const char *path, int flags, struct rp_sys_status *status)
{
    struct stat raw = {0};
    int result = (int)RP_CALL(path[0] ? fstatat(rp_descriptor_of(folder), path, &raw, flags)
                                      : fstat(rp_descriptor_of(folder), &raw));
    *status = (struct rp_sys_status){
        .device = (uint64_t)raw.st_dev,
        .inode = raw.st_ino,
        .size = (uint64_t)raw.st_size,
        .links = raw.st_nlink,
        .modified_epoch_ns = raw.st_mtimespec.tv_sec * RP_SECOND + raw.st_mtimespec.tv_nsec,
        .changed_epoch_ns = raw.st_ctimespec.tv_sec * RP_SECOND + raw.st_ctimespec.tv_nsec,
        .owner = raw.st_uid,
        .is_regular = S_ISREG(raw.st_mode),
        .is_folder = S_ISDIR(raw.st_mode),
    };
    return result;
}

int rp_sys_stat(int folder, const char *path, struct rp_sys_status *status)
{
    return stat_with(folder, path, 0, status);
}

int rp_sys_stat_link(int folder, const char *path, struct rp_sys_status *status)
{
    return stat_with(folder, path, AT_SYMLINK_NOFOLLOW, status);
}

int rp_sys_disk_space(int fd, uint64_t *total, uint64_t *free)
{
    struct statfs disk = {0};
    int result = (int)RP_CALL(fstatfs(rp_descriptor_of(fd), &disk));
    *total = disk.f_blocks * (uint64_t)disk.f_bsize;
    *free = (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * (uint64_t)disk.f_bsize;
    return result;
}

int rp_sys_try_lock(int fd)
{
    return (int)RP_CALL(flock(rp_descriptor_to_lock(fd), LOCK_EX | LOCK_NB));
}

void rp_sys_unlock(int fd)
{
    RP_CALL(flock(rp_descriptor_of(fd), LOCK_UN));
}

static int lock_whole_file(int fd, int command, struct flock *lock)
{
    return (int)RP_CALL(fcntl(rp_descriptor_of(fd), command, lock));
}

int rp_sys_set_shared_lock(int fd, bool is_held)
{
    return lock_whole_file(fd, F_OFD_SETLK, &(struct flock){.l_type = is_held ? F_RDLCK : F_UNLCK});
}

/* A mapping does not keep an open file alive here, so the pin is a second handle. */
void *rp_sys_pin_shared_lock(int fd)
{
    int saved_errno = errno, pin = adopt_copy(rp_descriptor_of(fd));
    errno = saved_errno;
    if (pin >= 0 && rp_sys_set_shared_lock(pin, true) == 0)
        return (void *)(intptr_t)pin;
    rp_sys_close(pin);
    return NULL;
}

bool rp_sys_is_pinned(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return lock_whole_file(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void rp_sys_unpin(void *pin)
{
    if (!pin)
        return;
    rp_sys_set_shared_lock((int)(intptr_t)pin, false);
    rp_sys_close((int)(intptr_t)pin);
}
