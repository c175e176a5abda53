/* The main thread takes each of musl's locks, and a thread named after it waits for it. */
#include <semaphore.h>

#include "../hazards/host.h"

static sem_t named, never;
static const char *next_name;

static void take_name(void)
{
    pthread_setname_np(pthread_self(), next_name);
    sem_post(&named);
}

#define WAITER(function, call)                                                                     \
    static void *function(void *lock)                                                              \
    {                                                                                              \
        take_name();                                                                               \
        CHECK((call) == 0);                                                                        \
        return lock;                                                                               \
    }

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
WAITER(lock_mutex, pthread_mutex_lock(lock))
WAITER(read_lock, pthread_rwlock_rdlock(lock))
WAITER(await_semaphore, sem_wait(lock))
WAITER(await_condition, pthread_mutex_lock(lock) || pthread_cond_wait(&condition, lock))
WAITER(await_thread, pthread_join(*(pthread_t *)lock, NULL))

static pthread_t start(const char *name, void *(*wait)(void *), void *lock)
{
    next_name = name;
    pthread_t thread = start_thread(wait, lock);
    sem_wait(&named);
    return thread;
}

static void contend(const char *name, int (*set)(pthread_mutexattr_t *, int), int value)
{
    static pthread_mutex_t mutexes[8], *next = mutexes;
    pthread_mutexattr_t kind;
    CHECK(pthread_mutexattr_init(&kind) == 0 && set(&kind, value) == 0);
    CHECK(pthread_mutex_init(next, &kind) == 0 && pthread_mutex_lock(next) == 0);
    start(name, lock_mutex, next++);
}

static void wait_in_each(void)
{
    static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_t endless;
    CHECK(sem_init(&named, 0, 0) == 0 && sem_init(&never, 0, 0) == 0);
    contend("normal", pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL);
    contend("shared", pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    contend("recursive", pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    contend("checking", pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    contend("robust", pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    contend("inheriting", pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    CHECK(pthread_rwlock_wrlock(&written) == 0);
    start("reader", read_lock, &written);
    start("semaphore", await_semaphore, &never);
    endless = start("condition", await_condition, &mutex);
    start("joiner", await_thread, &endless);
    rest(500 * MS);
}

SCENARIOS(SCENARIO(wait_in_each))
