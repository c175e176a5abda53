#include "base/worker.h"

#include <signal.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/posix.h"

/* A host may have made the default tiny, and the DWARF reader and the demangler keep large arrays
 * there. */
#define LEAST_STACK_SIZE (4 * RP_MIB)

static int create_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    size_t stack_size = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_size);
    pthread_attr_setstacksize(&attributes, RP_MAX(stack_size, LEAST_STACK_SIZE));
    int result = rp_posix_thread_create(thread, &attributes, name, run, argument);
    pthread_attr_destroy(&attributes);
    return result;
}

static void release(struct rp_worker *worker)
{
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
}

int rp_worker_start(struct rp_worker *worker, const char *name, void *(*run)(void *),
                    void *argument)
{
    rp_posix_condition_init(&worker->changed);
    pthread_mutex_init(&worker->lock, NULL);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = create_thread(&worker->thread, name, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result != 0)
        release(worker);
    return -result;
}

bool rp_worker_wait(struct rp_worker *worker, int64_t deadline_ns)
{
    if (rp_monotonic_ns() >= deadline_ns)
        return false;
    rp_posix_condition_wait(&worker->changed, &worker->lock, deadline_ns);
    return true;
}

void rp_worker_join(struct rp_worker *worker)
{
    pthread_join(worker->thread, NULL);
    release(worker);
}
