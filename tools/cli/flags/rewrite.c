#include "tools/cli/flags/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "sdk/settings/paths.h"
#include "tools/cli/commands.h"
#include "tools/cli/local_files.h"

#define PATIENCE_SECONDS 30
#define NEW_FILE_MODE 0644
#define ACL_ATTRIBUTE "system.posix_acl_access"

static bool is_still_named(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && lstat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

/* Only the holder of a draft's lock may rename or remove it. -EAGAIN: try again. */
static int try_to_lock(struct rp_rewrite *rewrite, struct rp_error *error)
{
    const char *path = rewrite->draft_path;
    int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | flags, NEW_FILE_MODE);
    bool is_ours = fd >= 0;
    if (!is_ours && errno != EEXIST)
        return rp_fail_errno(error, "cannot write in the folder of %s", rewrite->path);
    /* NFS locks only what is open for writing, but another user's draft can only be read. */
    if (!is_ours && (fd = open(path, O_RDWR | flags)) < 0)
        fd = open(path, O_RDONLY | flags);
    if (fd < 0)
        return errno == ENOENT || errno == EACCES ? -EAGAIN
                                                  : rp_fail_errno(error, "cannot open %s", path);
    int result = -EAGAIN;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            result = rp_fail_errno(error, "cannot lock %s", path);
    } else if (is_still_named(fd, path)) {
        if (is_ours) {
            rewrite->draft = fd;
            return 0;
        }
        if (unlink(path) != 0)
            result = rp_fail_errno(error, "cannot remove %s, which another writer left", path);
    }
    close(fd);
    return result;
}

static int lock(struct rp_rewrite *rewrite, struct rp_error *error)
{
    int64_t deadline_ns = rp_monotonic_ns() + PATIENCE_SECONDS * RP_SECOND;
    int result;
    while ((result = try_to_lock(rewrite, error)) == -EAGAIN) {
        if (rp_monotonic_ns() > deadline_ns)
            return rp_fail(error, -ETIMEDOUT,
                           "another writer has held %s for %d s; if none is running, remove it",
                           rewrite->draft_path, PATIENCE_SECONDS);
        nanosleep(&(struct timespec){.tv_nsec = (long)(rp_random_seed() % (20 * RP_MS))}, NULL);
    }
    return result;
}

int rp_rewrite_begin(struct rp_rewrite *rewrite, const char *path, size_t max_size,
                     struct rp_error *error)
{
    *rewrite = (struct rp_rewrite){.draft = -1};
    snprintf(rewrite->path, PATH_MAX, "%s", path);
    if (!rp_cli_follow_links(rewrite->path, NULL))
        return rp_fail_errno(error, "cannot follow %s", path);
    path = rewrite->path;
    if (stat(path, &rewrite->status) == 0 && !S_ISREG(rewrite->status.st_mode))
        return rp_fail(error, -EINVAL, "%s is not a regular file", path);
    if (access(path, W_OK) != 0 && errno != ENOENT)
        return rp_fail_errno(error, "cannot change %s", path);
    const char *name = rp_path_base_name(path);
    if (snprintf(rewrite->draft_path, PATH_MAX, "%.*s.%s.new", (int)(name - path), path, name) >=
        PATH_MAX)
        return rp_fail(error, -ENAMETOOLONG, "the path %s is too long", path);
    int result = lock(rewrite, error);
    if (result != 0)
        return result;
    rewrite->exists = stat(path, &rewrite->status) == 0;
    if (!rewrite->exists)
        return errno == ENOENT ? 0 : rp_fail_errno(error, "cannot open %s", path);
    return rp_file_read(path, max_size, &rewrite->contents, error);
}

/* The access list and the security label are among them. */
static int copy_attributes(const struct rp_rewrite *rewrite, struct rp_error *error)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    fremovexattr(rewrite->draft, ACL_ATTRIBUTE); /* one that the folder handed down */
    ssize_t size = listxattr(rewrite->path, names, sizeof names);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        ssize_t length = getxattr(rewrite->path, name, value, sizeof value);
        if (length >= 0 && fsetxattr(rewrite->draft, name, value, (size_t)length, 0) == 0)
            continue;
        if (strcmp(name, ACL_ATTRIBUTE) == 0)
            return rp_fail_errno(error, "cannot keep the access list of %s", rewrite->path);
        rp_cli_say("%s loses its attribute %s: %s", rewrite->path, name, strerror(errno));
    }
    return 0;
}

static int copy_owner(const struct rp_rewrite *rewrite, struct rp_error *error)
{
    const struct stat *status = &rewrite->status;
    if (fchown(rewrite->draft, status->st_uid, status->st_gid) == 0)
        return 0;
    /* Its readers might be shut out, and would then miss a kill switch. */
    if (!(status->st_mode & S_IROTH))
        return rp_fail(error, -EPERM, "cannot keep the owner of %s; change it as root",
                       rewrite->path);
    bool keeps_group = fchown(rewrite->draft, (uid_t)-1, status->st_gid) == 0;
    rp_cli_say("%s now belongs to you%s, since only root can give a file away", rewrite->path,
               keeps_group ? "" : " and your group");
    return 0;
}

static int copy_permissions(const struct rp_rewrite *rewrite, struct rp_error *error)
{
    int result = rewrite->exists ? copy_owner(rewrite, error) : 0;
    if (result == 0 && rewrite->exists)
        result = copy_attributes(rewrite, error);
    mode_t mode = rewrite->exists ? rewrite->status.st_mode & ALLPERMS : NEW_FILE_MODE;
    if (result == 0 && fchmod(rewrite->draft, mode) != 0)
        return rp_fail_errno(error, "cannot keep the mode of %s", rewrite->path);
    return result;
}

int rp_rewrite_commit(struct rp_rewrite *rewrite, const struct rp_buffer *contents,
                      struct rp_error *error)
{
    /* First, so that the draft never shows more than the file does. */
    int result = copy_permissions(rewrite, error);
    if (result != 0)
        return result;
    if (rp_file_write_all(rewrite->draft, contents->data, contents->size) != 0 ||
        fsync(rewrite->draft) != 0)
        return rp_fail_errno(error, "cannot write %s", rewrite->path);
    if (rename(rewrite->draft_path, rewrite->path) != 0)
        return errno == EBUSY
                   ? rp_fail(
                         error, -EBUSY,
                         "%s is a mount point, which cannot be replaced; mount its folder instead",
                         rewrite->path)
                   : rp_fail_errno(error, "cannot replace %s", rewrite->path);
    close(rewrite->draft);
    rewrite->draft = -1;
    if (rewrite->exists && rewrite->status.st_nlink > 1)
        rp_cli_say("the other hard links to %s keep its old contents", rewrite->path);
    struct rp_error cause;
    if (rp_file_sync_parent(rewrite->path, &cause) != 0)
        rp_cli_say("a power cut may undo the change: %s", cause.message);
    return 0;
}

void rp_rewrite_end(struct rp_rewrite *rewrite)
{
    if (rewrite->draft >= 0) {
        unlink(rewrite->draft_path);
        close(rewrite->draft);
    }
    rp_buffer_free(&rewrite->contents);
}
