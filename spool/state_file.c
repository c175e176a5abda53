#include "spool/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/posix.h"
#include "spool/files.h"

int rp_state_file_read(const char *spool, const char *name, size_t max_size,
                       struct rp_buffer *contents, struct rp_error *error)
{
    char path[PATH_MAX];
    rp_spool_join(path, spool, name);
    int result = rp_spool_check_regular(path, error);
    return result != 0 ? result : rp_file_read(path, max_size, contents, error);
}

/* For uploads.json and "lock", SPOOL/.uploads.lock. */
static void name_companion(char path[PATH_MAX], const char *spool, const char *name,
                           const char *suffix)
{
    snprintf(path, PATH_MAX, "%s/.%.*s.%s", spool, (int)strcspn(name, "."), name, suffix);
}

int rp_state_file_lock(const char *spool, const char *name, int patience_ms, struct rp_error *error)
{
    char path[PATH_MAX];
    name_companion(path, spool, name, "lock");
    return rp_spool_lock(path, patience_ms, error);
}

int rp_state_file_replace(const char *spool, const char *name, const void *bytes, size_t size,
                          bool is_synced, struct rp_error *error)
{
    char draft[PATH_MAX], path[PATH_MAX];
    name_companion(draft, spool, name, "draft");
    rp_spool_join(path, spool, name);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : rp_file_write_all(fd, bytes, size);
    if (result == 0 && is_synced && rp_posix_sync(fd) != 0)
        result = -errno;
    if (fd >= 0 && close(fd) != 0 && result == 0)
        result = -errno;
    if (result == 0 && rename(draft, path) != 0)
        result = -errno;
    if (result != 0)
        return rp_fail(error, result, "cannot write %s: %s", path, strerror(-result));
    return is_synced ? rp_file_sync_parent(path, error) : 0;
}
