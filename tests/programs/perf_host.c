/* Hosts that try the limits of perf: perf_host deep | system | exec PROGRAM | crowd THREADS. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noinline, noclone))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static long own_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static FRAME void compute(long us)
{
    for (long end = own_cpu_us() + us; own_cpu_us() < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static FRAME void descend(int levels)
{
    char filler[1000];
    memset(filler, 1, sizeof filler);
    if (levels > 0)
        descend(levels - 1);
    else
        compute(300000);
    __asm__ volatile("" : : "r"(filler) : "memory");
}

static FRAME void read_zeros(long us)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (long end = own_cpu_us() + us; own_cpu_us() < end;)
        if (read(fd, buffer, sizeof buffer) < 0)
            exit(1);
}

static FRAME void *dawdle(void *started)
{
    compute(1000);
    pthread_barrier_wait(started);
    for (;; usleep(100000))
        compute(200);
    return NULL;
}

static FRAME void *hurry(void *unused)
{
    compute(1000000);
    NO_TAIL_CALL();
    return unused;
}

/* The busy thread comes last, when the others have taken every ring. */
static void crowd(unsigned count)
{
    static pthread_barrier_t started;
    pthread_t thread;
    pthread_barrier_init(&started, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&thread, NULL, dawdle, &started);
    pthread_barrier_wait(&started);
    compute(100000);
    pthread_create(&thread, NULL, hurry, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "deep") == 0) {
        descend(100);
    } else if (argc == 2 && strcmp(argv[1], "system") == 0) {
        read_zeros(400000);
        compute(400000);
    } else if (argc == 3 && strcmp(argv[1], "exec") == 0) {
        compute(200000);
        execl(argv[2], argv[2], "400", (char *)NULL);
    } else if (argc == 3 && strcmp(argv[1], "crowd") == 0) {
        crowd((unsigned)strtol(argv[2], NULL, 10));
    } else {
        return 2;
    }
    return 0;
}
