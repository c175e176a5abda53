/* handover THREADS SECONDS: threads take turns at one lock, and print who held it from when to
 * when. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static long long epoch_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long end_ns;

/* An unlock wakes only the first waiter. The others sleep on while the holder changes. */
static void *take_turns(void *unused)
{
    while (epoch_ns() < end_ns) {
        pthread_mutex_lock(&lock);
        long long from_ns = epoch_ns();
        if (from_ns < end_ns)
            usleep(150000);
        printf("%d %lld %lld\n", gettid(), from_ns, epoch_ns());
        pthread_mutex_unlock(&lock);
        usleep(20000);
    }
    return unused;
}

int main(int argc, char **argv)
{
    static pthread_t threads[1000];
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > 1000)
        return 2;
    end_ns = epoch_ns() + strtol(argv[2], NULL, 10) * 1000000000LL;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, take_turns, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
