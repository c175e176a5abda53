/* These functions read what /proc says of a whole process outside, on the observer's thread. */
#ifndef RP_SAMPLER_LINUX_REMOTE_PROCESS_FILES_H
#define RP_SAMPLER_LINUX_REMOTE_PROCESS_FILES_H

#include <stdint.h>

#include "base/buffer.h"

struct rp_process_stat {
    int parent;
    int64_t birth_ns; /* on the monotonic clock, and up to RP_PROCFS_TICK_NS early */
    bool is_copy;     /* of its parent: it has not called exec */
    bool is_exiting;  /* its main thread is, or is a zombie */
    size_t thread_count;
};

/* Its /proc/PID, which never comes to stand for a later process; or a negative errno value. */
int rp_process_open(int process);
/*
 * Once its main thread has ended, a process shows its memory, maps and root only in the folders of
 * its other threads. Opens one of those, or returns a negative number.
 */
int rp_process_open_live_thread(int folder);
/* False once it has been reaped. */
bool rp_process_read_stat(int folder, struct rp_process_stat *stat);
/* Appends at most `limit` bytes of one of its files. False if there were none. */
bool rp_process_read_file(int folder, const char *name, size_t limit, struct rp_buffer *contents);

bool rp_process_may_read(int folder, const char *name);

#endif
