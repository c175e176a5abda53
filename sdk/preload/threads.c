/* Lets each new thread arm its own timer before it runs any of the host's code. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <threads.h>

#include "base/linux/syscall.h"
#include "sdk/preload/wrappers.h"

/* Threads that may be between pthread_create and their first instruction at one time. */
#define MAX_STARTING 4096

/* Not on the heap: a free would give a malloc arena to a thread that otherwise needs none. */
static struct start {
    _Atomic uintptr_t routine; /* 0 while the slot is free */
    void *argument;
    size_t stack_size;
} starts[MAX_STARTING];

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    size_t size = 0;
    pthread_attr_t defaults;
    if (attributes) {
        pthread_attr_getstacksize(attributes, &size);
    } else if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &size);
        pthread_attr_destroy(&defaults);
    }
    return size;
}

/* NULL for a thread that is not announced. It is still found, a tick or two later. */
static struct start *claim(uintptr_t routine, void *argument, const pthread_attr_t *attributes)
{
    rp_before_new_thread();
    const struct rp_preload_interface *profiler = rp_profiler;
    if (!profiler || routine == (uintptr_t)profiler->own_start_routine || !profiler->is_running())
        return NULL;
    for (struct start *start = starts; start < starts + MAX_STARTING; start++) {
        uintptr_t none = 0;
        if (start->routine || !atomic_compare_exchange_strong(&start->routine, &none, routine))
            continue;
        start->argument = argument;
        start->stack_size = stack_size_of(attributes);
        return start;
    }
    return NULL;
}

/* Frees the slot, and returns the routine's argument. */
static void *announce(struct start *start)
{
    void *argument = start->argument;
    size_t stack_size = start->stack_size;
    uintptr_t routine = atomic_exchange(&start->routine, 0);
    const struct rp_preload_interface *profiler = rp_profiler;
    if (profiler)
        profiler->thread_began(routine, stack_size);
    return argument;
}

/* Both end in a tail call, so that they are in no stack. */
static void *begin_thread(void *slot)
{
    void *(*routine)(void *) = (void *(*)(void *))((struct start *)slot)->routine;
    return routine(announce(slot));
}

static int begin_c11_thread(void *slot)
{
    thrd_start_t routine = (thrd_start_t)((struct start *)slot)->routine;
    return routine(announce(slot));
}

RP_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    struct start *start = claim((uintptr_t)routine, argument, attributes);
    if (!start)
        return RP_NEXT(pthread_create)(thread, attributes, routine, argument);
    int result = RP_NEXT(pthread_create)(thread, attributes, begin_thread, start);
    if (result != 0)
        start->routine = 0;
    return result;
}

RP_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    /* An older libc has none, and a host may have found ours by its name. */
    if (!RP_NEXT(thrd_create))
        return thrd_error;
    struct start *start = claim((uintptr_t)routine, argument, NULL);
    if (!start)
        return RP_NEXT(thrd_create)(thread, routine, argument);
    int result = RP_NEXT(thrd_create)(thread, begin_c11_thread, start);
    if (result != thrd_success)
        start->routine = 0;
    return result;
}

/* A host may carve a fibre's stack, with a guard page, out of its thread's. */
RP_EXPORT int mprotect(void *address, size_t size, int protection)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (profiler) {
        if (!(protection & PROT_READ))
            profiler->guard((uintptr_t)address);
        return RP_NEXT(mprotect)(address, size, protection);
    }
    /* An allocator may call this as it starts, when dlsym would call the allocator. */
    long result = rp_syscall(SYS_mprotect, address, size, protection);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : 0;
}
