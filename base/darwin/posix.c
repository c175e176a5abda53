#include "base/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sys.h"

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * RP_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t rp_modified_epoch_ns(const struct stat *status)
{
    return to_ns(status->st_mtimespec);
}

uint64_t rp_changed_epoch_ns(const struct stat *status)
{
    return to_ns(status->st_ctimespec);
}

static bool is_plain_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size > 0;
}

/* Darwin cannot hold a path without opening its file, so this looks before and after. */
int rp_posix_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !is_plain_file(status))
        return -1;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || (fstat(fd, status) == 0 && is_plain_file(status)))
        return fd;
    close(fd);
    return -1;
}

ssize_t rp_posix_write(int fd, const void *bytes, size_t size)
{
    int result = rp_sys_write_all(fd, bytes, size);
    if (result == 0)
        return (ssize_t)size;
    errno = -result;
    return -1;
}

/* Darwin's fsync lets the drive reorder writes, but is all that some file systems have. */
int rp_posix_sync(int fd)
{
    return fcntl(fd, F_BARRIERFSYNC) == 0 ? 0 : fsync(fd);
}

int rp_posix_socket(int family, int type, int protocol)
{
    int fd = socket(family, type, protocol);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

int rp_posix_pipe(int ends[2])
{
    if (pipe(ends) != 0)
        return -1;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return 0;
}

struct start {
    const char *name;
    void *(*run)(void *);
    void *argument;
};

/* A thread can only name itself. */
static void *name_and_run(void *allocated)
{
    struct start start = *(struct start *)allocated;
    free(allocated);
    pthread_setname_np(start.name);
    return start.run(start.argument);
}

int rp_posix_thread_create(pthread_t *thread, pthread_attr_t *attributes, const char *name,
                           void *(*run)(void *), void *argument)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return ENOMEM;
    *start = (struct start){name, run, argument};
    /* Or it would have its creator's class, and compete with the app's interface. */
    pthread_attr_set_qos_class_np(attributes, QOS_CLASS_UTILITY, 0);
    int result = pthread_create(thread, attributes, name_and_run, start);
    if (result != 0)
        free(start);
    return result;
}

void rp_posix_condition_init(pthread_cond_t *condition)
{
    pthread_cond_init(condition, NULL);
}

/* Darwin's own deadlines are on the calendar's clock. A caller expects to be woken early. */
void rp_posix_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns)
{
    int64_t now_ns = rp_monotonic_ns(), left_ns = RP_MIN(deadline_ns - now_ns, 3600 * RP_SECOND);
    struct timespec left = {left_ns / RP_SECOND, left_ns % RP_SECOND};
    if (left_ns > 0)
        pthread_cond_timedwait_relative_np(condition, lock, &left);
}
