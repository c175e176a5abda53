/* holders [protect]: the main thread takes many locks, and a thread named after each waits for it.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

static sem_t named;

struct waiter {
    const char *name;
    void (*wait)(void *lock);
    void *lock;
};

static void *run(void *argument)
{
    struct waiter waiter = *(struct waiter *)argument;
    pthread_setname_np(pthread_self(), waiter.name);
    sem_post(&named);
    waiter.wait(waiter.lock);
    return NULL;
}

static pthread_t start(const char *name, void (*wait)(void *lock), void *lock)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, &(struct waiter){name, wait, lock}) != 0)
        abort();
    sem_wait(&named);
    return thread;
}

static void lock_mutex(void *mutex)
{
    if (pthread_mutex_lock(mutex) != 0)
        abort();
}

static void lock_in_time(void *mutex)
{
    if (pthread_mutex_timedlock(mutex, &(struct timespec){time(NULL) + 100, 0}) != 0)
        abort();
}

static void lock_c11(void *mutex)
{
    if (mtx_lock(mutex) != thrd_success)
        abort();
}

static void read_lock(void *lock)
{
    if (pthread_rwlock_rdlock(lock) != 0)
        abort();
}

static void write_lock(void *lock)
{
    if (pthread_rwlock_wrlock(lock) != 0)
        abort();
}

static pthread_cond_t signalled = PTHREAD_COND_INITIALIZER, never = PTHREAD_COND_INITIALIZER;

static void await_condition(pthread_cond_t *condition, void *mutex)
{
    lock_mutex(mutex);
    sem_post(&named);
    for (;;)
        pthread_cond_wait(condition, mutex);
}

static void await_signal(void *mutex)
{
    await_condition(&signalled, mutex);
}

static void await_nothing(void *mutex)
{
    await_condition(&never, mutex);
}

static void print_to(void *stream)
{
    fputs("never", stream);
}

/* A lock of another library, whose memory happens to read as a held mutex. */
static void wait_on_word(void *word)
{
    while (syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, NULL) <= 0) {
    }
}

/* It prints while it holds an arena's lock. */
static void print_arenas(void *unused)
{
    (void)unused;
    malloc_stats();
}

static void count_arenas(void *unused)
{
    (void)unused;
    if (mallinfo2().arena == 0)
        abort();
}

static pthread_mutex_t *new_mutex(int type, int robustness, int protocol, int sharing)
{
    static pthread_mutex_t mutexes[32], *next = mutexes;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, type);
    pthread_mutexattr_setrobust(&kind, robustness);
    pthread_mutexattr_setprotocol(&kind, protocol);
    pthread_mutexattr_setpshared(&kind, sharing);
    pthread_mutex_init(next, &kind);
    return next++;
}

static void contend(const char *name, void (*wait)(void *lock), pthread_mutex_t *mutex)
{
    lock_mutex(mutex);
    start(name, wait, mutex);
}

static pthread_mutex_t *plain_mutex(int type)
{
    return new_mutex(type, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE, PTHREAD_PROCESS_PRIVATE);
}

static void start_with_holders(void)
{
    contend("normal", lock_mutex, plain_mutex(PTHREAD_MUTEX_NORMAL));
    contend("recursive", lock_mutex, plain_mutex(PTHREAD_MUTEX_RECURSIVE));
    contend("checking", lock_mutex, plain_mutex(PTHREAD_MUTEX_ERRORCHECK));
    contend("adaptive", lock_mutex, plain_mutex(PTHREAD_MUTEX_ADAPTIVE_NP));
    contend("timed", lock_in_time, plain_mutex(PTHREAD_MUTEX_NORMAL));
    contend("robust", lock_mutex, new_mutex(0, PTHREAD_MUTEX_ROBUST, 0, 0));
    contend("inheriting", lock_mutex, new_mutex(0, 0, PTHREAD_PRIO_INHERIT, 0));
    contend("shared", lock_mutex, new_mutex(0, 0, 0, PTHREAD_PROCESS_SHARED));
    static mtx_t c11;
    mtx_init(&c11, mtx_plain);
    lock_c11(&c11);
    start("c11", lock_c11, &c11);
    static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
    write_lock(&written);
    start("reader", read_lock, &written);
    start("writer", write_lock, &written);
    pthread_mutex_t *mutex = plain_mutex(PTHREAD_MUTEX_NORMAL);
    start("signalled", await_signal, mutex);
    sem_wait(&named);
    lock_mutex(mutex);
    pthread_cond_signal(&signalled);
}

static void start_without_holders(void)
{
    pthread_mutex_t *mutex = plain_mutex(PTHREAD_MUTEX_NORMAL);
    start("condition", await_nothing, mutex);
    sem_wait(&named);
    lock_mutex(mutex);
    static pthread_rwlock_t read = PTHREAD_RWLOCK_INITIALIZER;
    read_lock(&read);
    start("after_readers", write_lock, &read);
    mutex = plain_mutex(PTHREAD_MUTEX_NORMAL);
    pthread_join(start("leaver", lock_mutex, mutex), NULL);
    start("stale", lock_mutex, mutex);
    flockfile(stdout);
    start("stdio", print_to, stdout);
    static pthread_mutex_t lookalike = {.__data = {.__lock = 2, .__nusers = 1}};
    lookalike.__data.__owner = gettid();
    start("lookalike", wait_on_word, &lookalike);
}

/* The last, since nothing may allocate meanwhile. */
static void contend_for_an_arena(void)
{
    int full[2], error = dup(STDERR_FILENO);
    if (pipe2(full, O_NONBLOCK) != 0)
        abort();
    while (write(full[1], "", 1) > 0) {
    }
    fcntl(full[1], F_SETFL, 0);
    dup2(full[1], STDERR_FILENO);
    pthread_t printer = start("printer", print_arenas, NULL);
    usleep(500000);
    char bytes[4096];
    while (pthread_tryjoin_np(printer, NULL) != 0)
        if (read(full[0], bytes, sizeof bytes) < 0)
            usleep(1000);
    dup2(error, STDERR_FILENO);
}

static void count_arenas_later(void *unused)
{
    usleep(100000);
    for (;;) {
        count_arenas(unused);
        usleep(1000);
    }
}

int main(int argc, char **argv)
{
    sem_init(&named, 0, 0);
    if (argc == 2 && strcmp(argv[1], "protect") == 0) {
        if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1}) != 0)
            return 77;
        contend("protecting", lock_mutex, new_mutex(0, 0, PTHREAD_PRIO_PROTECT, 0));
        usleep(500000);
        return 0;
    }
    start_with_holders();
    start_without_holders();
    start("malloc", count_arenas_later, NULL);
    contend_for_an_arena();
    funlockfile(stdout);
    return 0;
}
