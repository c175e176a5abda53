#include "base/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

uint64_t rp_modified_epoch_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * RP_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

uint64_t rp_changed_epoch_ns(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * RP_SECOND + (uint64_t)status->st_ctim.tv_nsec;
}

/* The files of /proc pass for regular ones, but are empty. */
static bool is_plain_file(int fd, struct stat *status)
{
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0;
}

/* Whoever named the path may point it at a device meanwhile, so it is followed only once. */
int rp_posix_open_regular(const char *path, struct stat *status)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int place = open(path, O_PATH | O_CLOEXEC), fd = -1;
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
    return fd;
}

ssize_t rp_posix_write(int fd, const void *bytes, size_t size)
{
    return write(fd, bytes, size);
}

int rp_posix_sync(int fd)
{
    return fsync(fd);
}

int rp_posix_socket(int family, int type, int protocol)
{
    return socket(family, type | SOCK_CLOEXEC, protocol);
}

int rp_posix_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC);
}

int rp_posix_thread_create(pthread_t *thread, pthread_attr_t *attributes, const char *name,
                           void *(*run)(void *), void *argument)
{
    int result = pthread_create(thread, attributes, run, argument);
    if (result == 0)
        pthread_setname_np(*thread, name);
    return result;
}

void rp_posix_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void rp_posix_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
    struct timespec until = {deadline_ns / RP_SECOND, deadline_ns % RP_SECOND};
    pthread_cond_timedwait(condition, lock, &until);
}
