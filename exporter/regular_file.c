#include "exporter/regular_file.h"

#include <errno.h>
#include <string.h>

bool rp_failure_is_transient(int cause)
{
    return cause == ENOMEM || cause == EIO || cause == EMFILE || cause == ENFILE;
}

int rp_open_regular_file(const char *path, struct stat *status)
{
    int earlier = errno, fd = rp_posix_open_regular(path, status);
    if (rp_failure_is_transient(earlier))
        errno = earlier;
    return fd;
}

int rp_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}
