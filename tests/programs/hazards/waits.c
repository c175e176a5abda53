/* Hosts that would notice a signal which cuts a wait short, restarts it, or changes errno. */
#include <linux/io_uring.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "base/linux/syscall.h"
#include "host.h"

#define ROUNDS 40
#define CROWD 50

/* Those that count in nanoseconds come first. */
enum kind { NANOSLEEP, SELECT, PPOLL, SEM_TIMEDWAIT, POLL, EPOLL_WAIT, RECV, KINDS };

static int quiet_epoll, quiet_sockets[2];
static sem_t never_posted;

static void open_quiet_things(void)
{
    quiet_epoll = epoll_create1(0);
    CHECK(quiet_epoll >= 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, quiet_sockets) == 0);
    CHECK(sem_init(&never_posted, 0, 0) == 0);
}

static void wait_for_timeout(enum kind kind, int64_t ns)
{
    struct timespec span = to_timespec(ns), end = to_timespec(read_clock(CLOCK_REALTIME) + ns);
    struct timeval coarse = {0, ns / US};
    struct epoll_event event;
    if (kind == NANOSLEEP) {
        CHECK(nanosleep(&span, NULL) == 0);
    } else if (kind == SELECT) {
        CHECK(select(0, NULL, NULL, NULL, &coarse) == 0);
    } else if (kind == PPOLL) {
        CHECK(ppoll(NULL, 0, &span, NULL) == 0);
    } else if (kind == SEM_TIMEDWAIT) {
        CHECK(sem_timedwait(&never_posted, &end) == -1 && errno == ETIMEDOUT);
    } else if (kind == POLL) {
        CHECK(poll(NULL, 0, (int)(ns / MS)) == 0);
    } else if (kind == EPOLL_WAIT) {
        CHECK(epoll_wait(quiet_epoll, &event, 1, (int)(ns / MS)) == 0);
    } else {
        CHECK(setsockopt(quiet_sockets[0], SOL_SOCKET, SO_RCVTIMEO, &coarse, sizeof coarse) == 0);
        CHECK(recv(quiet_sockets[0], &event, 1, 0) == -1 && errno == EAGAIN);
    }
}

static void *wait_between_spins(void *kind_number)
{
    enum kind kind = (enum kind)(uintptr_t)kind_number;
    /* A socket's timeout counts the kernel's ticks, as the coarse clock does. */
    clockid_t clock = kind == RECV ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    int64_t wait_ns = 5 * MS, quickest_ns = INT64_MAX;
    long restarted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        count_to(500000);
        long sleeps = sleep_count();
        int64_t start_ns = read_clock(clock);
        wait_for_timeout(kind, wait_ns);
        int64_t took_ns = read_clock(clock) - start_ns;
        restarted += sleep_count() - sleeps > 1;
        quickest_ns = took_ns < quickest_ns ? took_ns : quickest_ns;
    }
    CHECK(quickest_ns >= wait_ns);
    /* Load makes any wait late, but not every one. A page fault may add a sleep. */
    CHECK(quickest_ns < 4 * wait_ns && restarted <= 2);
    return NULL;
}

static void every_kind(void)
{
    open_quiet_things();
    pthread_t threads[KINDS];
    for (uintptr_t kind = 0; kind < KINDS; kind++)
        threads[kind] = start_thread(wait_between_spins, (void *)kind);
    for (size_t i = 0; i < KINDS; i++)
        join(threads[i]);
    work();
}

static void *wait_often(void *unused)
{
    for (long i = 0, count = number_argument(0) / CROWD; i < count; i++)
        wait_for_timeout((enum kind)(i % POLL), 100 * US);
    return unused;
}

static void short_waits(void)
{
    open_quiet_things();
    pthread_t threads[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        threads[i] = start_thread(wait_often, NULL);
    for (size_t i = 0; i < CROWD; i++)
        join(threads[i]);
}

static void watch_errno(void)
{
    volatile int *watched = &errno;
    for (int64_t end_ns = thread_cpu_ns() + 2 * WORK_NS; thread_cpu_ns() < end_ns;) {
        *watched = EXDEV;
        for (long i = 0; i < 5000000; i++)
            CHECK(*watched == EXDEV);
    }
}

static void time_short_spins(void)
{
    for (int i = 0; i < 1000; i++) {
        clock_t start = clock();
        for (int64_t end_ns = thread_cpu_ns() + 100 * US; thread_cpu_ns() < end_ns;)
            count_to(10000);
        /* The reading above must not be what brings the process's clock up to date. */
        clock_t middle = clock();
        count_to(200000);
        CHECK(middle > start && clock() > middle);
    }
    work();
}

static volatile long sleeps_seen, wakings;

/* An alarm that comes just before or after the read finds no new sleep, and is not counted. */
static void count_waking(int signal)
{
    (void)signal;
    long sleeps = sleep_count();
    wakings += sleeps != sleeps_seen;
    sleeps_seen = sleeps;
}

/* A page fault can sleep too, as when the sampler's thread holds the lock on the memory map. */
static long fault_count(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_minflt + usage.ru_majflt;
}

static void rely_on_eintr(void)
{
    int never_written[2];
    CHECK(pipe(never_written) == 0);
    set_handler(SIGALRM, count_waking, 0);
    /* The first signal frame may fault, which can sleep. */
    CHECK(raise(SIGALRM) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 60}, {0, 60}}, NULL) == 0);
    long missed = 0;
    for (int64_t end_ns = thread_cpu_ns() + 3 * WORK_NS; thread_cpu_ns() < end_ns;) {
        char byte;
        long faults = fault_count();
        sleeps_seen = sleep_count();
        wakings = 0;
        CHECK(read(never_written[0], &byte, 1) == -1 && errno == EINTR);
        missed += wakings > 1 && fault_count() == faults;
    }
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    printf("missed %ld\n", missed);
    work();
}

static long open_ring(void)
{
    return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
}

static bool times_out(long ring, int64_t ns)
{
    struct __kernel_timespec timeout = {0, ns};
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&timeout};
    unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    /* liburing makes the call itself, where no wrapper sees it. */
    if (arguments[0] && strcmp(arguments[0], "directly") == 0)
        return rp_syscall(SYS_io_uring_enter, ring, 0, 1, flags, &wait, sizeof wait) == -ETIME;
    return syscall(SYS_io_uring_enter, ring, 0, 1, flags, &wait, sizeof wait) < 0 && errno == ETIME;
}

static void wait_in_io_uring(void)
{
    long ring = open_ring(), timeouts = 0;
    for (int i = 0; ring >= 0 && i < 10; i++)
        timeouts += times_out(ring, 50 * MS);
    printf("has io_uring: %d\n", timeouts > 0);
}

/* A thread that has been seen there loses its timer, and from then on no wait may end early. */
static void work_between_io_uring_waits(void)
{
    long ring = open_ring();
    for (int round = 0; timer_count() > 0; round++) {
        CHECK(round < 200);
        times_out(ring, 50 * MS);
        burn(WORK_NS / 5);
    }
    for (int round = 0; round < 2000; round++) {
        count_to(10000);
        CHECK(times_out(ring, 20 * US));
    }
    work();
    work();
    CHECK(timer_count() == 0);
}

static void *stay_idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *wait_until_timer_is_gone(void *unused)
{
    char own[32], line[128];
    snprintf(own, sizeof own, "tid.%d\n", gettid());
    long ring = open_ring();
    for (int round = 0, clean_rounds = 0; clean_rounds < 20; round++) {
        CHECK(round < 400);
        times_out(ring, 50 * MS);
        FILE *timers = fopen("/proc/self/timers", "r");
        CHECK(timers);
        clean_rounds++;
        while (fgets(line, sizeof line, timers))
            clean_rounds *= !strstr(line, own);
        fclose(timers);
    }
    return unused;
}

/* Among so many, the thread is parked. */
static void io_uring_in_a_crowd(void)
{
    pthread_t thread;
    for (int i = 0; i < 300; i++)
        CHECK(pthread_create(&thread, NULL, stay_idle, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, wait_until_timer_is_gone, NULL) == 0);
    join(thread);
    work();
}

SCENARIOS(SCENARIO(io_uring_in_a_crowd), SCENARIO(wait_in_io_uring),
          SCENARIO(work_between_io_uring_waits), SCENARIO(every_kind), SCENARIO(short_waits),
          SCENARIO(watch_errno), SCENARIO(time_short_spins), SCENARIO(rely_on_eintr))
