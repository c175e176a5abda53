/*
 * degraded [drop-root | process_vm_readv | close_range]: gives up root or that call, then computes
 * and waits in its first thread and in a new one.
 */
#include <grp.h>

#include "refuse.h"

#define NOBODY 65534

static pthread_barrier_t both;

static FRAME void *work(void *name)
{
    int64_t start_ns = wall_ns();
    spin(200 * MS);
    nap(300 * MS);
    pthread_barrier_wait(&both);
    report(name, cpu_ns(), wall_ns() - start_ns);
    pthread_barrier_wait(&both);
    /* Without the wrappers, a thread's end has an exact time only if it is the process's. */
    while (gettid() != getpid())
        pause();
    return NULL;
}

static void *start_new_and_end(void *unused)
{
    start_thread_at(work, "new");
    return unused;
}

int main(int argc, char **argv)
{
    nap(50 * MS);
    if (argc > 1 && strcmp(argv[1], "drop-root") == 0)
        REQUIRE(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    else if (argc > 1)
        refuse_call(argv[1]);
    int dumpable = prctl(PR_GET_DUMPABLE);
    pthread_barrier_init(&both, NULL, 2);
    pthread_join(start_thread_at(start_new_and_end, NULL), NULL);
    work("first");
    REQUIRE(prctl(PR_GET_DUMPABLE) == dumpable);
    REQUIRE(getuid() != NOBODY || argc == 1 || strcmp(argv[1], "drop-root") != 0 || dumpable != 1);
    return 0;
}
