#include "exporter/symbolizer/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void rp_binary_free(struct rp_binary *binary)
{
    rp_symbols_free(&binary->symbols);
    free(binary->functions.items);
    if (binary->debug_info)
        binary->debug_info->close(binary->debug_info);
}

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

void rp_format_build_id(const void *bytes, ssize_t size, char hex[RP_BUILD_ID_SIZE])
{
    hex[0] = '\0';
    for (ssize_t i = 0; size <= RP_BUILD_ID_SIZE / 2 && i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
}

bool rp_debug_file_path(char path[PATH_MAX], const struct rp_debug_search *search,
                        const char *build_id)
{
    return strlen(build_id) > 2 && snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s.debug",
                                            search->root, build_id, build_id + 2) < PATH_MAX;
}
