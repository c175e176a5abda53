#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/posix.h"
#include "base/random.h"

#define READ_CHUNK (64 * RP_KIB)

static int read_to_end(int fd, const char *path, size_t max_size, struct rp_buffer *contents,
                       struct rp_error *error)
{
    for (size_t total = 0; total <= max_size;) {
        char *end = rp_buffer_reserve(contents, READ_CHUNK);
        if (!end)
            return rp_fail(error, -ENOMEM, "out of memory while reading %s", path);
        ssize_t got = read(fd, end, READ_CHUNK);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return rp_fail_errno(error, "cannot read %s", path);
        rp_buffer_commit(contents, (size_t)got);
        if (got == 0)
            return 0;
        total += (size_t)got;
    }
    return rp_fail(error, -EFBIG, "%s is larger than the limit of %zu bytes", path, max_size);
}

int rp_file_read(const char *path, size_t max_size, struct rp_buffer *contents,
                 struct rp_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rp_fail_errno(error, "cannot open %s", path);
    int result = read_to_end(fd, path, max_size, contents, error);
    close(fd);
    return result;
}

int rp_file_write_all(int fd, const void *bytes, size_t size)
{
    for (const char *next = bytes; size > 0;) {
        ssize_t written = rp_posix_write(fd, next, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return -errno;
        next += written;
        size -= (size_t)written;
    }
    return 0;
}

int rp_file_sync_parent(const char *path, struct rp_error *error)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return rp_fail_errno(error, "cannot open the folder of %s", path);
    /* EINVAL: this file system cannot sync folders. */
    int result = rp_posix_sync(fd) == 0 || errno == EINVAL
                     ? 0
                     : rp_fail_errno(error, "cannot sync the folder of %s", path);
    close(fd);
    return result;
}

int rp_file_replace(const char *path, const void *bytes, size_t size, mode_t mode,
                    struct rp_error *error)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.%08" PRIx32 RP_FILE_TEMPORARY_SUFFIX, path,
                 (uint32_t)rp_random_seed()) >= (int)sizeof temporary)
        return rp_fail(error, -ENAMETOOLONG, "the path %s is too long", path);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return rp_fail_errno(error, "cannot write %s", path);
    int result = 0;
    if (rp_file_write_all(fd, bytes, size) != 0 || rp_posix_sync(fd) != 0 ||
        rename(temporary, path) != 0) {
        result = rp_fail_errno(error, "cannot write %s", path);
        unlink(temporary);
    }
    close(fd);
    return result != 0 ? result : rp_file_sync_parent(path, error);
}

int rp_file_make_folders(const char *path, mode_t mode, struct rp_error *error)
{
    char partial[PATH_MAX];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof partial)
        return rp_fail(error, -EINVAL, "'%s' cannot be a folder's path", path);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        memcpy(partial, path, end);
        partial[end] = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return rp_fail_errno(error, "cannot create the folder %s", partial);
    }
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return rp_fail(error, -ENOTDIR, "%s is not a folder", path);
    return 0;
}

int rp_path_make_absolute(char absolute[PATH_MAX], const char *path, struct rp_error *error)
{
    size_t used = 0;
    if (path[0] != '/') {
        if (!getcwd(absolute, PATH_MAX - 1))
            return rp_fail_errno(error, "cannot find the current folder, for %s", path);
        used = strlen(absolute);
        if (used > 1)
            absolute[used++] = '/';
    }
    if (used + strlen(path) >= PATH_MAX)
        return rp_fail(error, -ENAMETOOLONG, "the path %.60s... is too long", path);
    memcpy(absolute + used, path, strlen(path) + 1);
    return 0;
}
