/* A host that takes the step that each line of its input names, and then says how many timers it
 * has. */
#include <sys/syscall.h>
#include <threads.h>

#include "host.h"

static FRAME void work_early(void)
{
    burn(WORK_NS);
}

static FRAME void work_late(void)
{
    burn(WORK_NS);
}

static void work_and_rest(void)
{
    work();
    rest(400 * MS);
}

static int work_until_killed(void *unused)
{
    (void)unused;
    for (;;) {
        work();
        rest(WORK_NS);
    }
    return 0;
}

/* glibc does not go through pthread_create's wrapper for this. */
static void start_c11_thread(void)
{
    thrd_t thread;
    CHECK(thrd_create(&thread, work_until_killed, NULL) == thrd_success);
}

/* As process 1 does: it ends only if there is no child that it did not make. */
static void reap_every_child(void)
{
    long reaped = 0;
    for (int i = 0; i < 20; i++)
        if (fork_child() == 0)
            exit(0);
    for (int status; wait(&status) > 0; reaped++)
        CHECK(status == 0);
    CHECK(errno == ECHILD && reaped == 20);
}

static void fail_on_signal(int signal)
{
    _exit(signal);
}

/* Behind the wrappers' back, so that it would see the sampler's signals too. */
static void forbid_sigurg(void)
{
    uint64_t action[4];
    set_handler(SIGUSR1, fail_on_signal, 0);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, action, sizeof(uint64_t)) == 0);
    CHECK(syscall(SYS_rt_sigaction, SIGURG, action, NULL, sizeof(uint64_t)) == 0);
}

static void work_in_child(void)
{
    pid_t child = fork_child();
    if (child == 0) {
        work();
        exit(timer_count());
    }
    await_success(child);
}

/*
 * As a wild pointer might, it fills all that it shares with the observer: with ones, or at random.
 */
static void scribble(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int found = 0;
    for (char line[512], *end; fgets(line, sizeof line, maps);) {
        if (!strstr(line, " rw-s ") || !strstr(line, "/memfd:"))
            continue;
        uintptr_t low = strtoul(line, &end, 16), high = strtoul(end + 1, NULL, 16);
        long kind = random() % 3;
        for (uint32_t *word = (uint32_t *)low; word < (uint32_t *)high; word++)
            *word = kind == 0 ? UINT32_MAX : (uint32_t)random() * 2 >> (kind == 1 ? 0 : 24);
        found++;
    }
    fclose(maps);
    CHECK(found > 0);
    rest(30 * MS);
}

static void follow_input(void)
{
    static const struct scenario steps[] = {SCENARIO(work_and_rest),    SCENARIO(work_early),
                                            SCENARIO(work_late),        SCENARIO(start_c11_thread),
                                            SCENARIO(reap_every_child), SCENARIO(forbid_sigurg),
                                            SCENARIO(work_in_child)};
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    for (char line[64]; fgets(line, sizeof line, stdin); printf("%d\n", timer_count())) {
        line[strcspn(line, "\n")] = '\0';
        find_scenario(steps, COUNT(steps), line)->run();
    }
}

/* What becomes of the child is its own fault. */
static void work_beside_a_scribbler(void)
{
    work_early();
    pid_t child = fork_child();
    if (child == 0) {
        work();
        for (int round = 0; round < 12; round++)
            scribble();
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && (status == 0 || WIFSIGNALED(status)));
    work_late();
    printf("%d %lld\n", getpid(), (long long)thread_cpu_ns());
}

SCENARIOS(SCENARIO(follow_input), SCENARIO(work_beside_a_scribbler))
