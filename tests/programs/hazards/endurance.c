/* Hosts that run long, and print what the process holds early on and at the end. */
#include <dirent.h>
#include <limits.h>

#include "host.h"

#define BATCH 50
#define PARTS 10

static long count_lines(const char *path, const char *prefix, bool adds_values)
{
    long total = 0;
    char line[PATH_MAX];
    FILE *file = fopen(path, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            total += adds_values ? strtol(line + strlen(prefix), NULL, 10) : 1;
    fclose(file);
    return total;
}

/* In the largest table: the sampler's thread has its own. */
static long count_descriptors(void)
{
    long most = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "/proc/self/task/%s/fd", task->d_name);
        DIR *descriptors = task->d_name[0] == '.' ? NULL : opendir(path);
        long count = 0;
        for (struct dirent *entry; descriptors && (entry = readdir(descriptors));)
            count += entry->d_name[0] != '.';
        if (descriptors)
            closedir(descriptors);
        most = count > most ? count : most;
    }
    closedir(tasks);
    return most;
}

/* Under `rumprof run`, the parent's other children are the observer and the signal witness. */
static long siblings_kib(void)
{
    char path[64], line[256] = "", *at = line;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", getppid(), getppid());
    FILE *children = getenv("RUMPROF_RUN_ID") ? fopen(path, "r") : NULL;
    if (!children)
        return 0;
    CHECK(fgets(line, sizeof line, children));
    fclose(children);
    long total = 0;
    for (long child; (child = strtol(at, &at, 10)) > 0;) {
        snprintf(path, sizeof path, "/proc/%ld/status", child);
        total += child == getpid() ? 0 : count_lines(path, "RssAnon:", true);
    }
    return total;
}

static void print_holdings(FILE *output)
{
    fprintf(output, "observer_kib=%ld memory_kib=%ld descriptors=%ld timers=%ld mappings=%ld\n",
            siblings_kib(), count_lines("/proc/self/smaps_rollup", "Anonymous:", true),
            count_descriptors(), count_lines("/proc/self/timers", "ID:", false),
            count_lines("/proc/self/maps", "", false));
}

static bool has_leftovers(void)
{
    return count_lines("/proc/self/timers", "ID:", false) > 1 || count_descriptors() > 12;
}

static void *live_briefly(void *lingers)
{
    if (lingers)
        rest(30 * MS);
    return NULL;
}

static void churn_threads(void)
{
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 64 * 1024UL) == 0);
    for (int part = 0; part < PARTS; part++) {
        for (long round = 0; round < number_argument(0) / BATCH / PARTS; round++) {
            pthread_t threads[BATCH];
            /* Some stay long enough for the sampler to find them and open their files. */
            for (int i = 0; i < BATCH; i++)
                CHECK(pthread_create(&threads[i], &small, live_briefly, round ? NULL : "") == 0);
            for (int i = 0; i < BATCH; i++)
                join(threads[i]);
        }
        /* A starved sampler may be far behind, but must catch up. */
        for (int i = 0; part == PARTS - 1 && i < 3000 && has_leftovers(); i++)
            rest(10 * MS);
        print_holdings(stdout);
    }
    work();
}

/* Each number gives another chain of callers, so that no window has only old stacks. */
__attribute__((noinline)) static void descend(unsigned path, int depth)
{
    if (depth == 0) {
        count_to(100000);
        rest(10 * MS);
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        descend(path >> 1, depth - 1);
        __asm__ volatile("nop; nop");
    }
}

/* The observer caches a library's tables as samples meet its code, which is no growth with time. */
static void warm_up(void)
{
    FILE *nowhere = fopen("/dev/null", "w");
    CHECK(nowhere);
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < 1000 * MS) {
        print_holdings(nowhere);
        fflush(nowhere);
    }
    fclose(nowhere);
}

static void outlast_windows(void)
{
    warm_up();
    unsigned path = 0;
    for (int part = 0; part < PARTS; part++) {
        int64_t end_ns = read_clock(CLOCK_MONOTONIC) + number_argument(0) * MS / PARTS;
        while (read_clock(CLOCK_MONOTONIC) < end_ns)
            descend(path++, 60);
        print_holdings(stdout);
    }
    work();
}

SCENARIOS(SCENARIO(churn_threads), SCENARIO(outlast_windows))
