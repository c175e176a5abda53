#include "exporter/symbolizer/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

bool rp_failure_is_transient(int cause)
{
    return cause == ENOMEM || cause == EIO || cause == EMFILE || cause == ENFILE;
}

/* The files of /proc pass for regular ones, but are empty. */
static bool is_plain_file(int fd, struct stat *status)
{
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0;
}

/* Whoever named the path may point it at a device meanwhile, so it is followed only once. */
int rp_open_regular_file(const char *path, struct stat *status)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int earlier = errno, place = open(path, O_PATH | O_CLOEXEC), fd = -1;
    if (is_plain_file(place, status)) {
        char link[48];
        snprintf(link, sizeof link, "/proc/thread-self/fd/%d", place);
        if ((fd = open(link, flags)) < 0 && errno == ENOENT)
            fd = open(path, flags);
    }
    if (fd >= 0 && !is_plain_file(fd, status)) {
        close(fd);
        fd = -1;
    }
    if (place >= 0)
        close(place);
    if (rp_failure_is_transient(earlier))
        errno = earlier;
    return fd;
}

uint64_t rp_modified_epoch_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * RP_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

int rp_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}
