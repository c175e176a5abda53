/*
 * What the hazard hosts share. Each runs the scenario that its first argument names, fails with a
 * message when it was disturbed, and prints only what must be the same with and without rumprof.
 */
#ifndef RP_TESTS_PROGRAMS_HAZARDS_HOST_H
#define RP_TESTS_PROGRAMS_HAZARDS_HOST_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define US INT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define WORK_NS (50 * MS)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* A function that keeps a frame and a name of its own, even beside one with the same code. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Those after the scenario's name. */
static char **arguments;

__attribute__((noreturn)) static inline void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

static inline long number_argument(int index)
{
    CHECK(arguments[index]);
    return strtol(arguments[index], NULL, 10);
}

static inline int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){ns / SECOND, ns % SECOND};
}

static inline void rest(int64_t ns)
{
    struct timespec time = to_timespec(ns);
    CHECK(nanosleep(&time, NULL) == 0);
}

__attribute__((always_inline)) static inline void count_to(long limit)
{
    for (volatile long i = 0; i < limit; i++) {
    }
}

/* The calling thread's CPU time as the kernel's ticks have counted it. */
static inline int64_t ticked_ns(void)
{
    struct timespec reading;
    clock_gettime((clockid_t)-4, &reading);
    return reading.tv_sec * 1000 * MS + reading.tv_nsec;
}

/*
 * Each reading of the precise clock lets the scheduler switch threads, so on a crowded machine a
 * thread could run between the ticks, unseen. Hence it first computes until they have counted it.
 */
__attribute__((always_inline)) static inline void burn(int64_t cpu_ns)
{
    int64_t end_ns = thread_cpu_ns() + cpu_ns;
    for (int64_t seen_ns = ticked_ns() + cpu_ns / 2; ticked_ns() < seen_ns;)
        count_to(400000);
    while (thread_cpu_ns() < end_ns)
        count_to(4000000);
}

/* Tests look for this function in the profile, as proof that the sampler was at work. */
__attribute__((noinline, unused)) static void work(void)
{
    burn(WORK_NS);
}

/* How often this thread has gone to sleep. Unlike a time, it does not grow with the load. */
static inline long sleep_count(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

/* Those whose lines in /proc hold the words. */
static inline int count_timers(const char *words)
{
    FILE *timers = fopen("/proc/self/timers", "r");
    CHECK(timers);
    int count = 0;
    for (char line[128]; fgets(line, sizeof line, timers);)
        count += strstr(line, words) != NULL;
    fclose(timers);
    return count;
}

static inline int timer_count(void)
{
    return count_timers("notify:");
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void join(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

static inline pid_t fork_child(void)
{
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    return child;
}

static inline void await_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    if (status != 0)
        fprintf(stderr, "a child's wait status is %#x\n", status);
    CHECK(status == 0);
}

static inline void set_handler(int signal, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

/* Calls the function before any library's constructor, and so before the sampler starts. */
#define BEFORE_LIBRARIES(function)                                                                 \
    __attribute__((section(".preinit_array"), used)) static void (*const early)(                   \
        int, char **, char **) = function

static inline const struct scenario *find_scenario(const struct scenario *scenarios, size_t count,
                                                   const char *name)
{
    size_t i = 0;
    while (i < count && strcmp(scenarios[i].name, name) != 0)
        i++;
    CHECK(i < count);
    return &scenarios[i];
}

static inline int run_scenario(char **argv, const struct scenario *scenarios, size_t count)
{
    CHECK(argv[1]);
    arguments = argv + 2;
    find_scenario(scenarios, count, argv[1])->run();
    puts("finished");
    return 0;
}

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }

#define SCENARIOS(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        (void)argc;                                                                                \
        static const struct scenario scenarios[] = {__VA_ARGS__};                                  \
        return run_scenario(argv, scenarios, COUNT(scenarios));                                    \
    }

#endif
