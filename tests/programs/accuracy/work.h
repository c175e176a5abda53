/* Known amounts of work, for hosts whose profiles are compared with their own clocks. */
#ifndef TESTS_PROGRAMS_ACCURACY_WORK_H
#define TESTS_PROGRAMS_ACCURACY_WORK_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A function that keeps a frame and a name of its own. */
#ifdef __clang__
#define FRAME __attribute__((noinline, unused, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, unused))
#endif
/* After a last call, which would otherwise become a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define REQUIRE(condition) require(condition, #condition)

static inline void require(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s (errno: %s)\n", condition, strerror(errno));
    exit(1);
}

static inline int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    REQUIRE(clock_gettime(clock, &now) == 0);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static inline int64_t wall_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

/* About 0.1 ms in the function that names it, however that is compiled. */
#ifdef __aarch64__
#define COMPUTE() __asm__ volatile("mov w9, #20000\n1: subs w9, w9, #1\nb.ne 1b" ::: "x9", "cc")
#else
#define COMPUTE()                                                                                  \
    __asm__ volatile("mov $100000, %%ecx\n1: imul %%eax, %%eax\ndec %%ecx\njnz 1b"                 \
                     :                                                                             \
                     :                                                                             \
                     : "eax", "ecx", "cc")
#endif

/* The calling thread's CPU time as the kernel's ticks have counted it. */
#define TICK_CLOCK ((clockid_t)-4)

/*
 * On a crowded machine a thread can run between ticks, unseen. So the loop also waits for those,
 * and for those first: each read of the precise clock lets the scheduler end its turn before one.
 */
#define FOR_CPU_TIME(duration_ns)                                                                  \
    for (int64_t end_ns = cpu_ns() + (duration_ns),                                                \
                 seen_ns = read_clock(TICK_CLOCK) + (duration_ns)*3 / 4;                           \
         read_clock(TICK_CLOCK) < seen_ns || cpu_ns() < end_ns;)

static FRAME void spin(int64_t duration_ns)
{
    FOR_CPU_TIME (duration_ns)
        COMPUTE();
}

static FRAME void sleep_until(int64_t end_ns)
{
    struct timespec end = {end_ns / SECOND, end_ns % SECOND};
    REQUIRE(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == 0);
}

static FRAME void nap(int64_t duration_ns)
{
    sleep_until(wall_ns() + duration_ns);
    NO_TAIL_CALL();
}

static inline pthread_t start_thread_at(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void name_thread(const char *name)
{
    REQUIRE(pthread_setname_np(pthread_self(), name) == 0);
}

/* One line of JSON about the calling thread. */
static inline void report(const char *name, int64_t used_cpu_ns, int64_t used_wall_ns)
{
    printf("{\"name\": \"%s\", \"pid\": %d, \"tid\": %d, \"cpu\": %lld, \"wall\": %lld}\n", name,
           getpid(), gettid(), (long long)used_cpu_ns, (long long)used_wall_ns);
    fflush(stdout);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline const struct scenario *find_scenario(const struct scenario *scenarios, size_t count,
                                                   const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    fprintf(stderr, "no such scenario\n");
    exit(2);
}

#endif
