#include "spool/service_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/sys.h"

#define OPEN_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int rp_service_lock_take(const char *spool)
{
    int fd = open(spool, OPEN_FLAGS);
    if (fd < 0 || rp_sys_set_shared_lock(fd, true) == 0)
        return fd;
    close(fd);
    return -1;
}

void rp_service_lock_release(int fd)
{
    if (fd < 0)
        return;
    /* Closing is not enough when a forked child has a copy of the descriptor. */
    rp_sys_set_shared_lock(fd, false);
    close(fd);
}

bool rp_service_lock_is_held(const char *spool)
{
    int fd = open(spool, OPEN_FLAGS);
    if (fd < 0)
        return false;
    bool is_held = rp_sys_is_pinned(fd);
    close(fd);
    return is_held;
}
