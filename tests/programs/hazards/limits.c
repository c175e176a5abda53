/* Hosts that leave the sampler short of something for a while. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "host.h"

static void *work_in_thread(void *unused)
{
    burn(WORK_NS);
    return unused;
}

/* Spans the ends of several 100 ms windows. */
static void go_without(void)
{
    join(start_thread(work_in_thread, NULL));
    rest(400 * MS);
}

/* The sampler tries again at the end of a window. */
static void recover(void)
{
    rest(300 * MS);
    work();
}

static void lower_limit(void)
{
    int resource = (int)number_argument(0);
    struct rlimit before;
    CHECK(getrlimit(resource, &before) == 0);
    CHECK(setrlimit(resource, &(struct rlimit){number_argument(1), before.rlim_max}) == 0);
    go_without();
    CHECK(setrlimit(resource, &before) == 0);
    recover();
}

static void forbid_writing(void)
{
    CHECK(chmod(arguments[0], 0500) == 0);
    go_without();
    CHECK(chmod(arguments[0], 0700) == 0);
    recover();
}

/* Only for a small file system of the test's own. Exported windows keep freeing room. */
static void fill_disk(void)
{
    static const char block[4096];
    int file = open(arguments[0], O_WRONLY | O_CREAT | O_EXCL, 0600);
    CHECK(file >= 0 && unlink(arguments[0]) == 0);
    for (int round = 0, blocks = 0; round < 250; round++) {
        while (write(file, block, sizeof block) > 0)
            CHECK(++blocks < 1024);
        CHECK(errno == ENOSPC);
        rest(2 * MS);
    }
    close(file);
    recover();
}

static void just_work(void)
{
    join(start_thread(work_in_thread, NULL));
    work();
}

static void print_address_space(void)
{
    char line[128];
    FILE *sizes = fopen("/proc/self/statm", "r");
    CHECK(sizes && fgets(line, sizeof line, sizes));
    printf("%ld\n", strtol(line, NULL, 10) * sysconf(_SC_PAGESIZE));
    fclose(sizes);
}

static void allocate_a_mebibyte(void)
{
    work();
    void *volatile block = malloc(1 << 20);
    CHECK(block);
    free(block);
}

static void lock_memory(void)
{
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

static void lock_early(int argc, char **argv, char **environment)
{
    (void)environment;
    if (argc > 1 && strcmp(argv[1], "lock_before_sampler") == 0)
        lock_memory();
}

BEFORE_LIBRARIES(lock_early);

static void lock_before_sampler(void)
{
    allocate_a_mebibyte();
}

static void lock_after_sampler(void)
{
    work();
    lock_memory();
    allocate_a_mebibyte();
}

static void work_and_exec(void)
{
    burn(3 * WORK_NS);
    CHECK(execv(arguments[0], arguments) == 0);
}

SCENARIOS(SCENARIO(lock_before_sampler), SCENARIO(lock_after_sampler), SCENARIO(work_and_exec),
          SCENARIO(print_address_space), SCENARIO(allocate_a_mebibyte), SCENARIO(lower_limit),
          SCENARIO(forbid_writing), SCENARIO(fill_disk), SCENARIO(just_work))
