/*
 * A running program to attach to. It has a parked thread and a child, and prints "ready". Then, for
 * each line of its input, it computes, forks a child that computes and sleeps, and prints the CPU
 * time that each took, in microseconds. All end with the input. With an argument, the main thread
 * ends at once and another does its work.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define WORK_US 200000

static long own_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static FRAME void compute(void)
{
    for (long end_us = own_cpu_us() + WORK_US; own_cpu_us() < end_us;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static FRAME void *parked_thread(void *unused)
{
    pause();
    NO_TAIL_CALL();
    return unused;
}

static FRAME void early_child(int parent_pipe)
{
    char byte;
    _exit((int)read(parent_pipe, &byte, 1));
}

static FRAME void late_child(void)
{
    compute();
    _exit(usleep(WORK_US));
}

static FRAME void *serve(void *unused)
{
    puts("ready");
    for (char line[16]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        long start_us = own_cpu_us();
        compute();
        pid_t child = fork();
        if (child == 0)
            late_child();
        struct rusage used;
        wait4(child, NULL, 0, &used);
        printf("%ld %ld\n", own_cpu_us() - start_us,
               (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec +
                   used.ru_stime.tv_usec);
    }
    exit(unused != NULL);
}

int main(int count, char **arguments)
{
    (void)arguments;
    int ends[2];
    pthread_t thread;
    if (pipe(ends) != 0)
        return 1;
    if (fork() == 0 && close(ends[1]) == 0)
        early_child(ends[0]);
    pthread_create(&thread, NULL, parked_thread, NULL);
    if (count == 1)
        serve(NULL);
    pthread_create(&thread, NULL, serve, NULL);
    pthread_exit(NULL);
}
