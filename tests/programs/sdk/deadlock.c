/* deadlock WINDOW_SECONDS IDLE_THREADS: a watched thread and another take two locks in opposite
 * orders. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rumprof.h"

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER, database = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static inline __attribute__((always_inline)) void take_both(pthread_mutex_t *first,
                                                            pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(second);
    abort();
}

static __attribute__((noinline)) void update_cache(void)
{
    take_both(&cache, &database);
}

static __attribute__((noinline)) void save_database(void)
{
    take_both(&database, &cache);
}

static void *draw(void *unused)
{
    pthread_setname_np(pthread_self(), "ui");
    if (rumprof_watch_thread(100) == 0 && rumprof_thread_busy() == 0)
        update_cache();
    return unused;
}

static void *save(void *unused)
{
    pthread_setname_np(pthread_self(), "saver");
    save_database();
    return unused;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    struct rumprof_options options = {.size = sizeof options};
    options.window_seconds = argc == 3 ? strtod(argv[1], NULL) : -1;
    if (rumprof_enable(RUMPROF_CONSENT_GRANTED, &options) != 0)
        return 1;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    pthread_barrier_init(&both, NULL, 2);
    pthread_create(&(pthread_t){0}, NULL, draw, NULL);
    pthread_create(&(pthread_t){0}, NULL, save, NULL);
    usleep(1200000);
    puts("stuck");
    fflush(stdout);
    pause();
}
