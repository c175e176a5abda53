/* Moves what cannot be used out of the way, and counts it. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "spool/counters.h"
#include "spool/files.h"
#include "spool/format/entry.h"
#include "spool/format/window_format.h"

static enum rp_counter diagnose(const char *path)
{
    bool is_entry = rp_name_ends_with(path, RP_ENTRY_SUFFIX);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(is_entry || rp_name_ends_with(path, RP_WINDOW_SEALED_SUFFIX) ||
          rp_name_ends_with(path, RP_WINDOW_OPEN_SUFFIX)))
        return RP_COUNTER_FOREIGN;
    struct {
        char magic[RP_WINDOW_MAGIC_SIZE];
        uint8_t version[4];
    } header = {0};
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, &header, sizeof header);
    if (fd >= 0)
        close(fd);
    if (size < 0 || memcmp(header.magic, is_entry ? RP_ENTRY_MAGIC : RP_WINDOW_MAGIC,
                           RP_MIN((size_t)size, sizeof header.magic)) != 0)
        return RP_COUNTER_FOREIGN;
    static const uint32_t known[] = {[false] = RP_WINDOW_VERSION, [true] = RP_ENTRY_VERSION};
    uint32_t version = 0;
    for (size_t i = 0; i < sizeof header.version; i++)
        version |= (uint32_t)header.version[i] << 8 * i;
    return version > known[is_entry] ? RP_COUNTER_NEWER : RP_COUNTER_DAMAGED;
}

static int move_aside(const char *spool, const char *path, enum rp_counter counter,
                      const char *reason, const struct rp_logger *logger, struct rp_error *error)
{
    const char *name = strrchr(path, '/') + 1;
    char target[PATH_MAX];
    snprintf(target, sizeof target, "%s/" RP_ASIDE_FOLDER "/%s", spool, name);
    struct stat status;
    if (lstat(target, &status) == 0)
        snprintf(target, sizeof target, "%s/" RP_ASIDE_FOLDER "/%.200s.%016" PRIx64, spool, name,
                 rp_random_seed());
    if (rename(path, target) != 0)
        return rp_fail_errno(error, "cannot move %s to %s", path, target);
    rp_log(logger, RP_LOG_WARNING, "%s; it is kept as %s", reason, target);
    struct rp_counts counts = {0};
    struct rp_error uncounted;
    counts.spool[counter] = 1;
    if (rp_counters_add(spool, &counts, &uncounted) != 0)
        rp_log(logger, RP_LOG_WARNING, "%s", uncounted.message);
    return 0;
}

int rp_spool_set_aside(const char *spool, const char *path, const char *reason,
                       const struct rp_logger *logger, struct rp_error *error)
{
    return move_aside(spool, path, diagnose(path), reason, logger, error);
}

int rp_spool_set_aside_refused(const char *spool, const char *path, const char *reason,
                               const struct rp_logger *logger, struct rp_error *error)
{
    return move_aside(spool, path, RP_COUNTER_REFUSED, reason, logger, error);
}
