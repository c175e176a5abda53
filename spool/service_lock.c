#include "spool/service_lock.h"

#include <fcntl.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int rp_service_lock_take(const char *spool)
{
    int fd = open(spool, OPEN_FLAGS);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0)
        return fd;
    close(fd);
    return -1;
}

void rp_service_lock_release(int fd)
{
    if (fd < 0)
        return;
    /* Closing is not enough when a forked child has a copy of the descriptor. */
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(fd);
}

bool rp_service_lock_is_held(const char *spool)
{
    int fd = open(spool, OPEN_FLAGS);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool is_held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return is_held;
}
