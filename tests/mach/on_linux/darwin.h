/* Put before Darwin's sources, so that they run on Linux. */
#ifndef RP_TESTS_MACH_ON_LINUX_DARWIN_H
#define RP_TESTS_MACH_ON_LINUX_DARWIN_H

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"

#define st_mtimespec st_mtim
#define st_ctimespec st_ctim
#define F_FULLFSYNC (-1) /* refused, as by a file system without it */
#define F_BARRIERFSYNC (-1)
#define O_EVTONLY O_RDONLY
#define section(name) unused /* ELF cannot have Mach-O's names */
#define pthread_setname_np(name) pthread_setname_np(pthread_self(), name)
#define pthread_attr_set_qos_class_np(...) ((void)0)
#define minherit(pages, size, how) madvise(pages, size, how)

static inline int unlink_as_darwin(int folder, const char *path, int flags)
{
    int result = unlinkat(folder, path, flags);
    if (result != 0 && errno == EISDIR)
        errno = EPERM;
    return result;
}
#define unlinkat unlink_as_darwin

static inline int pthread_cond_timedwait_relative_np(pthread_cond_t *condition,
                                                     pthread_mutex_t *lock,
                                                     const struct timespec *left)
{
    int64_t until_ns = rp_monotonic_ns() + left->tv_sec * RP_SECOND + left->tv_nsec;
    struct timespec until = {until_ns / RP_SECOND, until_ns % RP_SECOND};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}

#endif
