/* A job with idle workers. CHECKSUM_MS makes one of its steps slower. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#ifndef CHECKSUM_MS
#define CHECKSUM_MS 10
#endif

/* It counts CPU time, so that a busy machine does not change the work. */
static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define WORK_FOR(ms)                                                                               \
    for (long end = cpu_ms() + (ms); cpu_ms() < end;)                                              \
        for (volatile int i = 0; i < 100000; i++)                                                  \
    continue

static __attribute__((noinline)) void parse(void)
{
    WORK_FOR(50);
}

static __attribute__((noinline)) void checksum(void)
{
    WORK_FOR(CHECKSUM_MS);
}

static void *wait_for_work(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    pthread_t worker;
    for (int i = 0; i < 4; i++)
        pthread_create(&worker, NULL, wait_for_work, NULL);
    parse();
    checksum();
    return 0;
}
