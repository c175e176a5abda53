#include "spool/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define CLAIM_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
#define LOCK_PAUSE_MS 5

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void rp_names_sort(rp_names *names)
{
    if (names->count > 1)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
}

bool rp_names_add(rp_names *names, const char *name)
{
    char *copy = strdup(name);
    if (copy && rp_array_push(names, copy))
        return true;
    free(copy);
    errno = ENOMEM;
    return false;
}

int rp_spool_list(const char *folder, rp_names *names, struct rp_error *error)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return rp_fail_errno(error, "cannot list %s", folder);
    for (const struct dirent *entry; errno = 0, (entry = readdir(stream));)
        if (entry->d_name[0] != '.' && !rp_names_add(names, entry->d_name))
            break;
    int result = errno ? rp_fail_errno(error, "cannot list %s", folder) : 0;
    closedir(stream);
    rp_names_sort(names);
    return result;
}

void rp_names_free(rp_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (rp_names){0};
}

int rp_spool_check_regular(const char *path, struct rp_error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return rp_fail_errno(error, "cannot open %s", path);
    return S_ISREG(status.st_mode) ? 0 : rp_fail(error, -EBADMSG, "%s is not a regular file", path);
}

/* Whoever held the lock before may have removed or renamed the file since it was opened. */
static bool is_still_at(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino &&
           opened.st_dev == named.st_dev;
}

/* NFS locks only what is open for writing. Elsewhere, closing such a file would wake services. */
static bool try_lock(int *fd, const char *path)
{
    if (flock(*fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    int writable = errno == EBADF ? open(path, O_RDWR | CLAIM_FLAGS) : -1;
    if (writable < 0)
        return false;
    close(*fd);
    *fd = writable;
    return flock(*fd, LOCK_EX | LOCK_NB) == 0;
}

int rp_spool_claim(const char *path, enum rp_claim_type type, struct rp_error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return rp_fail_errno(error, "cannot open %s", path);
    if ((status.st_mode & S_IFMT) != (type == RP_CLAIM_FOLDER ? S_IFDIR : S_IFREG))
        return rp_fail(error, -EBADMSG, "%s is not a %s", path,
                       type == RP_CLAIM_FOLDER ? "folder" : "regular file");
    int fd = open(path, O_RDONLY | CLAIM_FLAGS);
    if (fd < 0) {
        int result = rp_fail_errno(error, "cannot open %s", path);
        return result == -EACCES ? -EBADMSG : result;
    }
    int result = 0;
    if (!try_lock(&fd, path))
        result = rp_fail_errno(error, "cannot lock %s", path);
    else if (!is_still_at(fd, path))
        result = rp_fail(error, -ENOENT, "%s is gone", path);
    if (result == 0)
        return fd;
    close(fd);
    return result;
}

int rp_spool_lock(const char *path, int patience_ms, struct rp_error *error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return rp_fail_errno(error, "cannot open %s", path);
    for (; flock(fd, LOCK_EX | LOCK_NB) != 0; patience_ms -= LOCK_PAUSE_MS) {
        if (errno != EWOULDBLOCK || patience_ms <= 0) {
            int result = rp_fail_errno(error, "cannot lock %s", path);
            close(fd);
            return result;
        }
        usleep(LOCK_PAUSE_MS * 1000);
    }
    return fd;
}

void rp_spool_release(int claim)
{
    /* Closing is not enough when a forked child has a copy of the descriptor. */
    flock(claim, LOCK_UN);
    close(claim);
}

void rp_spool_remove_if_stale(const char *path, int64_t age_ns)
{
    struct stat status;
    if (lstat(path, &status) != 0 || (rp_epoch_ns() - age_ns) / RP_SECOND <= status.st_mtime)
        return;
    int claim = rp_spool_claim(path, RP_CLAIM_FILE, NULL);
    if (claim < 0)
        return;
    struct stat locked;
    if (fstat(claim, &locked) == 0 && locked.st_size == status.st_size)
        unlink(path);
    rp_spool_release(claim);
}
