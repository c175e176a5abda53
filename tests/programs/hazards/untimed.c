/* Hosts whose threads block every signal past any wrapper, so that only perf can sample them. */
#include <rumprof.h>
#include <sched.h>
#include <sys/syscall.h>

#include "filter.h"

#define CROWD 12

static void block_signals(void)
{
    uint64_t all = UINT64_MAX;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all) == 0);
}

/* How many bytes perf's rings take in this process. */
static unsigned long size_of_rings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    unsigned long size = 0;
    for (char line[1024], *rest; fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &rest, 16);
        if (strstr(line, "[perf_event]"))
            size += strtoul(rest + 1, NULL, 16) - start - (unsigned long)getpagesize();
    }
    fclose(maps);
    return size;
}

static void await_ring(void)
{
    block_signals();
    while (size_of_rings() == 0) {
        CHECK(thread_cpu_ns() < 10 * SECOND);
        count_to(1000000);
    }
}

static void *work_untimed(void *unused)
{
    block_signals();
    burn(3 * WORK_NS);
    return unused;
}

static void fork_with_a_ring(void)
{
    await_ring();
    pid_t child = _Fork();
    if (child == 0)
        _exit(size_of_rings() != 0);
    await_success(child);
    child = fork_child();
    await_ring();
    work();
    if (child == 0)
        exit(0);
    await_success(child);
}

static void unshare_with_a_ring(void)
{
    await_ring();
    CHECK(unshare(CLONE_NEWUSER) == 0);
    await_ring();
    work();
}

/* The main thread's event is due for a new period, and the new thread would need one of its own. */
static void forbid_perf_later(void)
{
    const unsigned calls[] = {SYS_perf_event_open, SYS_ioctl};
    await_ring();
    install_filter("syscall", calls, COUNT(calls), false);
    join(start_thread(work_untimed, NULL));
    burn(2 * WORK_NS);
    work();
}

static void just_work(void)
{
    work_untimed(NULL);
}

static _Atomic bool is_over;

static void *crowd_in(void *unused)
{
    while (!is_over)
        count_to(100000);
    return unused;
}

static void crowd(void)
{
    pthread_t threads[CROWD];
    await_ring();
    for (size_t i = 0; i < CROWD; i++)
        threads[i] = start_thread(crowd_in, NULL);
    unsigned long most = 0;
    for (int i = 0; i < 50; i++) {
        rest(10 * MS);
        unsigned long size = size_of_rings();
        most = size > most ? size : most;
    }
    is_over = true;
    for (size_t i = 0; i < CROWD; i++)
        join(threads[i]);
    printf("%lu\n", most);
}

static FRAME void first_job(void)
{
    count_to(400000);
}

static FRAME void second_job(void)
{
    count_to(400000);
}

/* Each label has gone long before the sampler reads a sample of its time. */
static void change_labels(void)
{
    CHECK(rumprof_set_label("job", "none yet") == 0);
    await_ring();
    for (int64_t end_ns = thread_cpu_ns() + 6 * WORK_NS; thread_cpu_ns() < end_ns;) {
        CHECK(rumprof_set_label("job", "first") == 0);
        first_job();
        CHECK(rumprof_set_label("job", "second") == 0);
        second_job();
    }
    CHECK(rumprof_set_label("job", "done") == 0);
}

SCENARIOS(SCENARIO(fork_with_a_ring), SCENARIO(unshare_with_a_ring), SCENARIO(forbid_perf_later),
          SCENARIO(just_work), SCENARIO(crowd), SCENARIO(change_labels))
