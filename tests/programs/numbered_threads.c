/* Starts worker-1 to worker-50. Each computes for 5 ms and sleeps for 100 ms. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define WORKERS 50

static void *work(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (struct timespec used = {0}; used.tv_sec == 0 && used.tv_nsec < 5000000;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return NULL;
}

int main(void)
{
    static char names[WORKERS][16];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        snprintf(names[i], sizeof names[i], "worker-%d", i + 1);
        if (pthread_create(&threads[i], NULL, work, names[i]) != 0)
            return 1;
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
