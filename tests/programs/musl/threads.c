/* Hosts that meet musl's list of threads, its own signals, and its code without tables. */
#include <dirent.h>
#include <sys/syscall.h>
#include <threads.h>

#include "../hazards/host.h"

#define NOBODY 65534

static void work_in_handler(int signal)
{
    (void)signal;
    work();
    __asm__ volatile("");
}

FRAME static void *in_thread(void *unused)
{
    CHECK(raise(SIGUSR1) == 0);
    return unused;
}

FRAME static int in_c11_thread(void *unused)
{
    rest(4 * WORK_NS);
    return unused != NULL;
}

static void work_everywhere(void)
{
    thrd_t thread;
    set_handler(SIGUSR1, work_in_handler, 0);
    join(start_thread(in_thread, NULL));
    CHECK(thrd_create(&thread, in_c11_thread, NULL) == 0 && thrd_join(thread, NULL) == 0);
    for (int64_t end_ns = ticked_ns() + 2 * WORK_NS; ticked_ns() < end_ns;)
        for (int i = 0; i < 10000; i++)
            read_clock(CLOCK_MONOTONIC);
}

/* Prints the user of each thread. */
static void drop_root(void)
{
    work();
    CHECK(setuid(NOBODY) == 0);
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        char line[300];
        snprintf(line, sizeof line, "/proc/self/task/%s/status", task->d_name);
        FILE *status = task->d_name[0] == '.' ? NULL : fopen(line, "r");
        while (status && fgets(line, sizeof line, status))
            if (strncmp(line, "Uid:", 4) == 0)
                fputs(line, stdout);
        if (status)
            fclose(status);
    }
    closedir(tasks);
}

static void *end_by_system_call(void *main_thread)
{
    join(main_thread);
    work();
    syscall(SYS_exit, 0);
    return NULL;
}

/* Nobody calls exit, so nothing is flushed. */
static void bypass_exit(void)
{
    printf("buffered\nbuffered\n");
    start_thread(end_by_system_call, pthread_self());
    pthread_exit(NULL);
}

SCENARIOS(SCENARIO(work_everywhere), SCENARIO(drop_root), SCENARIO(bypass_exit))
