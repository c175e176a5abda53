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

int rp_open_regular_file(const char *path, struct stat *status)
{
    int earlier = errno;
    if (stat(path, status) < 0 || !S_ISREG(status->st_mode)) {
        if (rp_failure_is_transient(earlier))
            errno = earlier;
        return -1;
    }
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, status) < 0 || !S_ISREG(status->st_mode))) {
        close(fd);
        return -1;
    }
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
