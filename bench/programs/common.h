/* Shared by the benchmark's programs. Clocks are read without the code that is being measured. */
#ifndef RP_BENCH_PROGRAMS_COMMON_H
#define RP_BENCH_PROGRAMS_COMMON_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
#define THREAD_STACK_SIZE ((size_t)256 * 1024)

static inline void require(bool holds, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", complaint);
    exit(1);
}

static inline int64_t now(clockid_t clock)
{
    struct timespec reading;
    clock_gettime(clock, &reading);
    return reading.tv_sec * SECOND + reading.tv_nsec;
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    require(pthread_create(&thread, &attributes, routine, argument) == 0,
            "cannot start a thread: see ulimit -u");
    pthread_attr_destroy(&attributes);
    return thread;
}

/* The value of a line such as "Rss:  120 kB". */
static inline int64_t proc_bytes(const char *path, const char *key)
{
    FILE *file = fopen(path, "re");
    require(file != NULL, "cannot read /proc");
    int64_t kib = -1;
    for (char line[256]; kib < 0 && fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtoll(line + strlen(key), NULL, 10);
    fclose(file);
    require(kib >= 0, "/proc does not give the memory in use");
    return kib * 1024;
}

#endif
