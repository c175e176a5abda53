/* Hosts that fork, exec, spawn and end in every way. */
#include <dirent.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/mman.h>

#include "host.h"

#define SELF "/proc/self/exe"
#define BATCH 10

static void execute_again(void)
{
    long left = number_argument(0);
    if (left == 0) {
        work();
        return;
    }
    char next[32];
    snprintf(next, sizeof next, "%ld", left - 1);
    CHECK(execl(SELF, "processes", "execute_again", next, NULL) == 0);
}

static _Atomic bool is_over;

/* So that forks meet a thread that is in the allocator, or in the sampler's handler. */
static void *allocate(void *unused)
{
    while (!is_over) {
        for (size_t size = 1; size < 20000; size += 100) {
            void *volatile block = malloc(size);
            free(block);
        }
        rest(200 * US);
    }
    return unused;
}

__attribute__((noinline)) static void work_in_child(void)
{
    burn(WORK_NS + 1);
}

static void fork_often(void)
{
    work();
    pthread_t allocator = start_thread(allocate, NULL);
    for (long round = 0; round < number_argument(0) / BATCH; round++) {
        pid_t children[BATCH];
        for (int i = 0; i < BATCH; i++) {
            children[i] = fork_child();
            if (children[i] == 0 && round == 1 && i == 0)
                work_in_child();
            if (children[i] == 0)
                (i % 2 ? _exit : exit)(0);
        }
        for (int i = 0; i < BATCH; i++)
            await_success(children[i]);
    }
    is_over = true;
    join(allocator);
}

__attribute__((noinline)) static void vfork_and_execute(const char *path, char **command)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): the hazard */
    if (child == 0) {
        execv(path, command);
        _exit(0);
    }
    await_success(child);
}

static void spawn_often(void)
{
    char *command[] = {"processes", "do_nothing", NULL};
    for (int i = 0; i < 20; i++) {
        pid_t child;
        CHECK(posix_spawn(&child, SELF, NULL, NULL, command, environ) == 0);
        await_success(child);
        CHECK(posix_spawn(&child, "/nonexistent", NULL, NULL, command, environ) == ENOENT);
        vfork_and_execute(i % 2 ? SELF : "/nonexistent", command);
    }
    /* A vfork child shares the sampler's memory, and its _exit must not have stopped it. */
    work();
}

static void do_nothing(void)
{
    exit(0);
}

/* Prints the CPU time of the quickest fork, which a restart would multiply. */
static void fork_when_large(void)
{
    size_t size = (size_t)number_argument(0) << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    /* Huge pages would leave fork little to copy. Some kernels have none to refuse. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    if (madvise(memory, size, MADV_POPULATE_WRITE) != 0)
        memset(memory, 1, size);
    int64_t quickest_ns = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t start_ns = thread_cpu_ns();
        pid_t child = fork_child();
        if (child == 0)
            _exit(0);
        int64_t took_ns = thread_cpu_ns() - start_ns;
        quickest_ns = took_ns < quickest_ns ? took_ns : quickest_ns;
        await_success(child);
    }
    printf("%" PRId64 "\n", quickest_ns);
    work();
}

static void say_goodbye(void)
{
    printf("from atexit\n");
}

static void leave_output_buffered(void)
{
    /* musl writes the first line at once, as if to a terminal. */
    CHECK(setvbuf(stdout, NULL, _IOFBF, 0) == 0);
    printf("buffered\n");
    CHECK(atexit(say_goodbye) == 0);
}

static void *outlive_main(void *main_thread)
{
    join(*(pthread_t *)main_thread);
    work();
    work();
    printf("from the last thread\n");
    return NULL;
}

static void main_exits_first(void)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    leave_output_buffered();
    start_thread(outlive_main, &main_thread);
    pthread_exit(NULL);
}

static void main_exits_alone(void)
{
    leave_output_buffered();
    work();
    pthread_exit(NULL);
}

static void *exit_process(void *unused)
{
    (void)unused;
    exit(7);
}

static void exit_from_thread(void)
{
    leave_output_buffered();
    work();
    start_thread(exit_process, NULL);
    for (;;)
        count_to(1000);
}

static void exit_at_once(void)
{
    work();
    rest(number_argument(0) * MS);
    leave_output_buffered();
    _exit(7);
}

/* How long this process's threads have waited for a core. */
static int64_t starved_ns(void)
{
    int64_t total_ns = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], line[100], *rest_of_line;
        snprintf(path, sizeof path, "/proc/self/task/%s/schedstat", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (file && fgets(line, sizeof line, file) && (rest_of_line = strchr(line, ' ')))
            total_ns += strtoll(rest_of_line, NULL, 10);
        if (file)
            fclose(file);
    }
    closedir(tasks);
    return total_ns;
}

/* Each child dies at another phase of the sampler's writing, and first says when. */
static void die_by_sigkill(void)
{
    pid_t children[6];
    for (size_t i = 0; i < COUNT(children); i++) {
        children[i] = fork_child();
        if (children[i] != 0)
            continue;
        rest(200 * MS + (int64_t)i * 60 * MS);
        int64_t starved_before_ns = starved_ns();
        rest(250 * MS);
        int64_t now_ns = read_clock(CLOCK_REALTIME);
        dprintf(STDOUT_FILENO, "%d %" PRId64 " %" PRId64 "\n", getpid(), now_ns,
                starved_ns() - starved_before_ns);
        raise(SIGKILL);
    }
    for (size_t i = 0; i < COUNT(children); i++) {
        int status;
        CHECK(waitpid(children[i], &status, 0) > 0 && status == SIGKILL);
    }
}

SCENARIOS(SCENARIO(execute_again), SCENARIO(fork_often), SCENARIO(spawn_often),
          SCENARIO(do_nothing), SCENARIO(fork_when_large), SCENARIO(main_exits_first),
          SCENARIO(main_exits_alone), SCENARIO(exit_from_thread), SCENARIO(exit_at_once),
          SCENARIO(die_by_sigkill))
