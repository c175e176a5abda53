/*
 * Each OS implements this in its own folder: the calls of libc that POSIX leaves out, or that need
 * more care on some systems. The service and base/ call them on any thread. Unlike base/sys.h, they
 * take plain descriptors, and report a failure as libc does.
 */
#ifndef RP_BASE_POSIX_H
#define RP_BASE_POSIX_H

#include <pthread.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

uint64_t rp_modified_epoch_ns(const struct stat *status);
uint64_t rp_changed_epoch_ns(const struct stat *status);

/* Opens the path for reading only if it is a regular file, and not an empty one. */
int rp_posix_open_regular(const char *path, struct stat *status);

/* Past the limit on the size of files, it sends no signal to any other thread. */
ssize_t rp_posix_write(int fd, const void *bytes, size_t size);

/* What was written reaches the disk before anything that is done afterwards. */
int rp_posix_sync(int fd);

/* Their descriptors close on exec. */
int rp_posix_socket(int family, int type, int protocol);
int rp_posix_pipe(int ends[2]);

/* pthread_create for a named background thread. `name` must outlast the thread's start. */
int rp_posix_thread_create(pthread_t *thread, pthread_attr_t *attributes, const char *name,
                           void *(*run)(void *), void *argument);

/* A condition whose deadlines are on rp_monotonic_ns. */
void rp_posix_condition_init(pthread_cond_t *condition);
void rp_posix_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);

#endif
