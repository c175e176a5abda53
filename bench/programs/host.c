/* The programs that the benchmark profiles. Each prints what it measured as one JSON object. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench/programs/common.h"

#define FLOOR_PERIOD_NS (SECOND / 101)
#define WAITING_THREADS 16
#define SHORT_WAIT_NS 50000
#define UNEVEN_THREADS 4
#define MIN_GAP_NS 500 /* between two readings of the clock, for something to have come between */
#define INPUT_INTERVAL_NS (5 * MS)

static const char *program;

static __attribute__((noinline)) void compute(int64_t steps)
{
    volatile uint64_t state = 1;
    while (steps-- > 0)
        state = state * 6364136223846793005u + 1;
}

static void spin(int64_t ns)
{
    for (int64_t end = now(CLOCK_MONOTONIC) + ns; now(CLOCK_MONOTONIC) < end;)
        compute(1000);
}

static void sleep_until(int64_t ns)
{
    struct timespec end = {ns / SECOND, ns % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
    }
}

static void rest(int64_t ns)
{
    sleep_until(now(CLOCK_MONOTONIC) + ns);
}

static void *stay_parked(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *only_wake(void *unused)
{
    for (;;)
        rest(FLOOR_PERIOD_NS);
    return unused;
}

static void park_threads(int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        start_thread(stay_parked, NULL);
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* The benchmark ends each phase with a byte of input, or by closing it. */
static bool take_input(int timeout_ms)
{
    char byte;
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, timeout_ms) > 0 &&
           read(STDIN_FILENO, &byte, 1) >= 0;
}

/* Returns how long it computed undisturbed, which does not depend on the CPU's speed. */
static int64_t pass_time_until_input(bool is_busy)
{
    int64_t useful = 0;
    while (!take_input(is_busy ? 0 : -1)) {
        int64_t last = now(CLOCK_MONOTONIC);
        for (int64_t end = last + INPUT_INTERVAL_NS, next; is_busy && last < end; last = next) {
            next = now(CLOCK_MONOTONIC);
            useful += next - last < MIN_GAP_NS ? next - last : 0;
        }
    }
    return useful;
}

/* The process's clock counts this thread up to the start of the call, however long that takes. */
static int64_t others_cpu_ns(void)
{
    int64_t own = now(CLOCK_THREAD_CPUTIME_ID);
    return now(CLOCK_PROCESS_CPUTIME_ID) - own;
}

static int64_t voluntary_switches(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return usage.ru_nvcsw;
}

static int64_t others_wakeups(void)
{
    return voluntary_switches(RUSAGE_SELF) - voluntary_switches(RUSAGE_THREAD);
}

static void cost(const int64_t *arguments)
{
    park_threads(arguments[0]);
    say_ready();
    int64_t earlier_useful = pass_time_until_input(arguments[1]);
    int64_t wakeups = others_wakeups();
    int64_t wall = now(CLOCK_MONOTONIC), others = others_cpu_ns();
    int64_t own = now(CLOCK_THREAD_CPUTIME_ID);
    int64_t useful = pass_time_until_input(arguments[1]);
    own = now(CLOCK_THREAD_CPUTIME_ID) - own;
    others = others_cpu_ns() - others;
    wall = now(CLOCK_MONOTONIC) - wall;
    printf("{\"wall_ns\":%ld,\"others_cpu_ns\":%ld,\"wakeups\":%ld,\"disturbed_ns\":%ld,"
           "\"all_useful_ns\":%ld}\n",
           wall, others, others_wakeups() - wakeups, own - useful, earlier_useful + useful);
}

static void workers(const int64_t *arguments)
{
    for (int64_t i = 0; i < arguments[0]; i++) {
        pid_t child = fork();
        require(child >= 0, "cannot fork");
        if (child == 0) {
            pass_time_until_input(false);
            _exit(0);
        }
    }
    say_ready();
    while (wait(NULL) > 0 || errno == EINTR) {
    }
    puts("{}");
}

static sem_t question, answer;

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void *keep_answering(void *unused)
{
    for (;;) {
        await(&question);
        sem_post(&answer);
    }
    return unused;
}

/* On one core, each trip is two switches, and none waits for an idle core to wake. */
static void round_trips(const int64_t *arguments)
{
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET((size_t)sched_getcpu(), &core);
    require(sched_setaffinity(0, sizeof core, &core) == 0, "cannot keep to one core");
    sem_init(&question, 0, 0);
    sem_init(&answer, 0, 0);
    start_thread(keep_answering, NULL);
    int64_t start = now(CLOCK_MONOTONIC);
    for (int64_t i = 0; i < arguments[0]; i++) {
        sem_post(&question);
        await(&answer);
    }
    printf("{\"wall_ns\":%ld}\n", now(CLOCK_MONOTONIC) - start);
}

static void work(const int64_t *arguments)
{
    int64_t start = now(CLOCK_MONOTONIC);
    compute(arguments[0]);
    printf("{\"wall_ns\":%ld}\n", now(CLOCK_MONOTONIC) - start);
}

static void stamp(const int64_t *arguments)
{
    int64_t start = now(CLOCK_MONOTONIC);
    rest(arguments[0] * MS);
    printf("{\"main_ns\":%ld,\"return_ns\":%ld}\n", start, now(CLOCK_MONOTONIC));
}

static void nothing(const int64_t *arguments)
{
    (void)arguments;
}

static void children(const int64_t *arguments)
{
    int64_t start = now(CLOCK_MONOTONIC);
    for (int64_t i = 0; i < arguments[0]; i++) {
        pid_t child = fork();
        if (child == 0) {
            execl(program, program, "nothing", (char *)NULL);
            _exit(127);
        }
        require(child > 0, "cannot fork");
        int status = -1;
        while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
        }
        require(status == 0, "a child failed");
    }
    printf("{\"wall_ns\":%ld}\n", now(CLOCK_MONOTONIC) - start);
}

static void memory(const int64_t *arguments)
{
    park_threads(arguments[0]);
    rest(arguments[1] * MS);
    spin(arguments[2] * MS);
    printf("{\"resident\":%ld,\"anonymous\":%ld,\"addresses\":%ld}\n",
           proc_bytes("/proc/self/smaps_rollup", "Rss:"),
           proc_bytes("/proc/self/smaps_rollup", "Anonymous:"),
           proc_bytes("/proc/self/status", "VmSize:"));
    say_ready();
    pass_time_until_input(false);
}

static void killed(const int64_t *arguments)
{
    int64_t wall = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID);
    spin(arguments[0] * MS);
    printf("{\"wall_ns\":%ld,\"cpu_ns\":%ld}\n", now(CLOCK_MONOTONIC) - wall,
           now(CLOCK_THREAD_CPUTIME_ID) - cpu);
    fflush(stdout);
    raise(SIGKILL);
}

static _Atomic int64_t waits_left, interrupted_waits;

/* None of these is restarted after a handler, whatever SA_RESTART says. */
static int wait_briefly(int64_t kind, sem_t *never_posted)
{
    struct timespec span = {0, SHORT_WAIT_NS};
    int64_t end = now(CLOCK_REALTIME) + SHORT_WAIT_NS;
    switch (kind % 4) {
    case 0:
        return nanosleep(&span, NULL);
    case 1:
        return ppoll(NULL, 0, &span, NULL);
    case 2:
        return pselect(0, NULL, NULL, NULL, &span, NULL);
    default:
        return sem_timedwait(never_posted, &(struct timespec){end / SECOND, end % SECOND});
    }
}

static void *wait_often(void *unused)
{
    sem_t never_posted;
    sem_init(&never_posted, 0, 0);
    for (int64_t left; (left = waits_left--) > 0;) {
        compute(200);
        if (wait_briefly(left, &never_posted) < 0 && errno == EINTR)
            interrupted_waits++;
    }
    return unused;
}

static void waits(const int64_t *arguments)
{
    pthread_t threads[WAITING_THREADS];
    waits_left = arguments[0];
    for (int i = 0; i < WAITING_THREADS; i++)
        threads[i] = start_thread(wait_often, NULL);
    for (int i = 0; i < WAITING_THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("{\"interrupted\":%ld}\n", interrupted_waits);
}

struct uneven_thread {
    pthread_t handle;
    int64_t burst_ns, life_ns, id, cpu_ns;
};

static void *live_unevenly(void *argument)
{
    struct uneven_thread *thread = argument;
    int64_t start = now(CLOCK_MONOTONIC);
    while (now(CLOCK_MONOTONIC) - start < thread->life_ns) {
        spin(thread->burst_ns);
        rest(20 * MS + random() % (20 * MS));
    }
    thread->id = gettid();
    thread->life_ns = now(CLOCK_MONOTONIC) - start;
    thread->cpu_ns = now(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

/* Threads that start and end at different times, and work for different parts of them. */
static void uneven(const int64_t *arguments)
{
    struct uneven_thread threads[UNEVEN_THREADS];
    int64_t step_ns = arguments[0] * MS / (2 * (int64_t)UNEVEN_THREADS);
    for (int i = 0; i < UNEVEN_THREADS; i++) {
        threads[i].burst_ns = (i + 1) * MS / 2;
        threads[i].life_ns = (arguments[0] * MS) - (step_ns * 2 * i);
        threads[i].handle = start_thread(live_unevenly, &threads[i]);
        rest(step_ns);
    }
    for (int i = 0; i < UNEVEN_THREADS; i++) {
        pthread_join(threads[i].handle, NULL);
        printf("%s\"%ld\":{\"wall_ns\":%ld,\"cpu_ns\":%ld}", i ? "," : "{", threads[i].id,
               threads[i].life_ns, threads[i].cpu_ns);
    }
    puts("}");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name, *usage;
        int count;
        void (*run)(const int64_t *);
    } modes[] = {
        {"cost", "THREADS BUSY", 2, cost},
        {"workers", "COUNT", 1, workers},
        {"round-trips", "COUNT", 1, round_trips},
        {"work", "STEPS", 1, work},
        {"stamp", "MS", 1, stamp},
        {"nothing", "", 0, nothing},
        {"children", "COUNT", 1, children},
        {"memory", "THREADS SETTLE_MS MS", 3, memory},
        {"killed", "MS", 1, killed},
        {"waits", "COUNT", 1, waits},
        {"uneven", "MS", 1, uneven},
    };
    const size_t mode_count = sizeof modes / sizeof *modes;
    program = argv[0];
    for (size_t i = 0; i < mode_count; i++) {
        if (argc != modes[i].count + 2 || strcmp(argv[1], modes[i].name) != 0)
            continue;
        int64_t arguments[3] = {0};
        for (int n = 0; n < modes[i].count; n++)
            arguments[n] = strtoll(argv[n + 2], NULL, 10);
        if (getenv("BENCH_FLOOR"))
            start_thread(only_wake, NULL);
        modes[i].run(arguments);
        return 0;
    }
    for (size_t i = 0; i < mode_count; i++)
        fprintf(stderr, "usage: [BENCH_FLOOR=1] host %s %s\n", modes[i].name, modes[i].usage);
    return 2;
}
