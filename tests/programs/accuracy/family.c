/* family SCENARIO: processes that compute in a function of their own, and report their clocks. */
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "work.h"

#define WORK_NS (100 * MS)

static char *program;

#define WORK(name)                                                                                 \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        int64_t start_ns = cpu_ns();                                                               \
        spin(WORK_NS);                                                                             \
        report(#name, cpu_ns() - start_ns, 0);                                                     \
    }
WORK(in_parent)
WORK(in_fork)
WORK(in_new_program)
WORK(in_daemon)
WORK(in_worker)

static void await(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static pid_t fork_into(void (*work)(void))
{
    pid_t child = fork();
    if (child == 0) {
        work();
        exit(0);
    }
    return child;
}

static void become_new_program(void)
{
    execl(program, program, "work", NULL);
    REQUIRE(false);
}

static void forks(void)
{
    in_parent();
    await(fork_into(in_fork));
    await(fork_into(become_new_program));
}

static void spawns(void)
{
    pid_t child;
    char *arguments[] = {program, "work", NULL};
    REQUIRE(posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0);
    in_parent();
    await(child);
}

/* An exec may lose what the last 250 ms have not yet written. */
static void execs(void)
{
    in_parent();
    nap(600 * MS);
    become_new_program();
}

static void serve(void)
{
    REQUIRE(daemon(0, 1) == 0);
    pid_t workers[] = {fork_into(in_worker), fork_into(in_worker)};
    in_daemon();
    for (size_t i = 0; i < COUNT(workers); i++)
        await(workers[i]);
}

/* The first process stays until the daemon has gone, as a supervisor would. */
static void daemonizes(void)
{
    int alive[2];
    char byte;
    REQUIRE(pipe(alive) == 0);
    await(fork_into(serve));
    close(alive[1]);
    REQUIRE(read(alive[0], &byte, 1) == 0);
}

static void ends_at_once(void)
{
}

static pid_t launch(char **command)
{
    pid_t child;
    REQUIRE(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
    return child;
}

/* Returns the CPU time of the child and of those that it waited for. */
static int64_t reap(pid_t child)
{
    int status;
    struct rusage usage;
    REQUIRE(wait4(child, &status, 0, &usage) == child && status == 0);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

/* family measure COMMAND...: reports what wait4 says of the command, and its own time so far. */
static void measure(char **command)
{
    int64_t used_ns = reap(launch(command));
    report("wait4", used_ns + read_clock(CLOCK_PROCESS_CPUTIME_ID), 0);
}

/* family oversee COMMAND...: reports what the command's children used, their exits included. */
static void oversee(char **command)
{
    pid_t child = launch(command);
    clockid_t clock;
    REQUIRE(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    REQUIRE(clock_getcpuclockid(child, &clock) == 0);
    int64_t own_ns = read_clock(clock);
    report("children", reap(child) - own_ns, 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"work", in_new_program}, {"fork", forks},        {"spawn", spawns},
        {"exec", execs},          {"daemon", daemonizes}, {"nothing", ends_at_once}};
    REQUIRE(argc > 1);
    program = argv[0];
    if (argc > 2 && strcmp(argv[1], "measure") == 0)
        measure(argv + 2);
    else if (argc > 2 && strcmp(argv[1], "oversee") == 0)
        oversee(argv + 2);
    else
        find_scenario(scenarios, COUNT(scenarios), argv[1])->run();
    return 0;
}
