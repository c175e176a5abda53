/* Hosts with many workers, as servers and builds have. */
#include <grp.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>

#include "host.h"

#define NOBODY 65534
#define MAX_WORKERS 200

static pid_t workers[MAX_WORKERS];
static int worker_count, lifeline[2];

static FRAME void idle(void)
{
    char byte;
    close(lifeline[1]);
    CHECK(read(lifeline[0], &byte, 1) == 0);
}

/* As many as may be. */
static void start_idle_workers(void)
{
    CHECK(pipe(lifeline) == 0);
    for (pid_t child; worker_count < MAX_WORKERS && (child = fork()) >= 0;) {
        if (child == 0) {
            idle();
            _exit(0);
        }
        workers[worker_count++] = child;
    }
    printf("%d\n", worker_count);
}

static void end_idle_workers(void)
{
    close(lifeline[1]);
    for (int i = 0; i < worker_count; i++)
        await_success(workers[i]);
}

static void fork_to_the_limit(void)
{
    start_idle_workers();
    CHECK(errno == EAGAIN);
    work();
    rest(300 * MS);
    end_idle_workers();
}

static int64_t workers_cpu_ns(void)
{
    int64_t total_ns = 0;
    for (int i = 0; i < worker_count; i++) {
        clockid_t clock;
        CHECK(clock_getcpuclockid(workers[i], &clock) == 0);
        total_ns += read_clock(clock);
    }
    return total_ns;
}

/* Once they have all begun to wait, a whole second must pass in which none of them runs. */
static void keep_idle_workers(void)
{
    start_idle_workers();
    for (int64_t before_ns = -1, tries = 0; before_ns != workers_cpu_ns(); rest(SECOND)) {
        CHECK(tries++ < 10);
        before_ns = workers_cpu_ns();
    }
    for (int i = 0; i < worker_count; i++) {
        char path[64];
        struct stat tasks;
        snprintf(path, sizeof path, "/proc/%d/task", workers[i]);
        CHECK(stat(path, &tasks) == 0 && tasks.st_nlink == 3);
    }
    work();
    end_idle_workers();
}

static void drop_root(void)
{
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

/* Until standard input ends. */
static FRAME void serve(void)
{
    do
        work();
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 100) == 0);
}

/* nginx's workers drop root after the fork, and those of other servers before it. */
static void drop_root_around_forks(void)
{
    for (int i = 0; i < 2; i++) {
        workers[i] = fork_child();
        if (i == 0)
            drop_root();
        if (workers[i] == 0) {
            serve();
            exit(0);
        }
    }
    printf("%d %d\n", workers[0], workers[1]);
    fflush(stdout);
    await_success(workers[0]);
    await_success(workers[1]);
}

static FRAME void work_briefly(void)
{
    while (thread_cpu_ns() < 15 * MS)
        count_to(200000);
    exit(0);
}

static void run_brief_jobs(void)
{
    char *command[] = {"workers", "work_briefly", NULL};
    for (long i = 0; i < number_argument(0); i++) {
        pid_t child;
        CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, command, environ) == 0);
        await_success(child);
    }
}

static FRAME void descend(int depth)
{
    volatile char frame[400];
    frame[0] = 0;
    if (depth > 0)
        descend(depth - 1);
    else
        work();
    (void)frame[0];
}

static void *work_deep_down(void *start)
{
    pthread_barrier_wait(start);
    descend(200);
    return NULL;
}

static void crowd_deep_down(void)
{
    pthread_t threads[64];
    pthread_barrier_t start;
    CHECK(pthread_barrier_init(&start, NULL, COUNT(threads)) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(work_deep_down, &start);
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

SCENARIOS(SCENARIO(fork_to_the_limit), SCENARIO(keep_idle_workers),
          SCENARIO(drop_root_around_forks), SCENARIO(work_briefly), SCENARIO(run_brief_jobs),
          SCENARIO(crowd_deep_down))
