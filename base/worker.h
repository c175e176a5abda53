/*
 * A worker is a background thread, with the lock and the condition that others use to talk to it.
 * The service's threads are workers. The sampler's thread is not, and sampler/os.h starts that.
 */
#ifndef RP_BASE_WORKER_H
#define RP_BASE_WORKER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The service's threads. They are known by these names, which on Linux their threads inherit. */
#define RP_EXPORT_THREAD_NAME "rumprof-export"
#define RP_UPLOAD_THREAD_NAME "rumprof-upload"
#define RP_FLAGS_THREAD_NAME "rumprof-flags"
/* No worker, but as little the host's: see sampler/linux/musl/heir.h. */
#define RP_EXIT_THREAD_NAME "rumprof-exit"

static inline bool rp_is_service_thread(const char *name)
{
    return strcmp(name, RP_EXPORT_THREAD_NAME) == 0 || strcmp(name, RP_UPLOAD_THREAD_NAME) == 0 ||
           strcmp(name, RP_FLAGS_THREAD_NAME) == 0 || strcmp(name, RP_EXIT_THREAD_NAME) == 0;
}

struct rp_worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* The thread blocks every signal. Returns 0, or a negative errno value with nothing to release. */
int rp_worker_start(struct rp_worker *worker, const char *name, void *(*run)(void *),
                    void *argument);

/* Waits for `changed`, with the lock held. False once the deadline on rp_monotonic_ns is past. */
bool rp_worker_wait(struct rp_worker *worker, int64_t deadline_ns);

/* Waits for the thread's end, and releases the lock and the condition. */
void rp_worker_join(struct rp_worker *worker);

#endif
