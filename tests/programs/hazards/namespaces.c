/* Hosts that make calls which the kernel refuses to a process with a second thread. */
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "host.h"

static void report(const char *call, int result)
{
    printf("%s: %s\n", call, result == 0 ? "done" : strerror(errno));
}

/* The first child is the new namespace's init. */
static void work_in_new_process(void)
{
    pid_t child = fork_child();
    if (child == 0) {
        printf("child is init: %d\n", getpid() == 1);
        work();
        exit(0);
    }
    await_success(child);
}

/* That of the process whose id is the last argument. */
static void join_user_namespace(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/ns/user", arguments[2]);
    int namespace = open(path, O_RDONLY);
    CHECK(namespace >= 0);
    report("setns", setns(namespace, CLONE_NEWUSER));
}

static void make_call(const char *call)
{
    if (strcmp(call, "setns") == 0) {
        join_user_namespace();
    } else if (strcmp(call, "user") == 0) {
        report("unshare", unshare(CLONE_NEWUSER));
    } else {
        bool is_admin = geteuid() == 0 && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 1;
        report("unshare", unshare(CLONE_NEWPID | (is_admin ? 0 : CLONE_NEWUSER)));
        work_in_new_process();
        return;
    }
    work();
}

static void enter(void)
{
    pid_t child = strcmp(arguments[1], "after_fork") == 0 ? fork_child() : 0;
    if (child == 0)
        make_call(arguments[0]);
    else
        await_success(child);
}

static pid_t other_thread(void)
{
    glob_t tasks;
    CHECK(glob("/proc/self/task/*", 0, NULL, &tasks) == 0 && tasks.gl_pathc == 2);
    pid_t ids[2];
    for (int i = 0; i < 2; i++)
        ids[i] = (pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
    globfree(&tasks);
    return ids[ids[0] == getpid()];
}

/* A debugger holds the sampler's thread, as a disk could, for longer than the wrapper waits. */
static void call_beside_a_stalled_sampler(void)
{
    pid_t sampler = other_thread();
    int ends[2];
    bool is_held = false;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pid_t debugger = fork_child();
    if (debugger == 0) {
        is_held = ptrace(PTRACE_SEIZE, sampler, 0, 0) == 0 &&
                  ptrace(PTRACE_INTERRUPT, sampler, 0, 0) == 0 &&
                  waitpid(sampler, NULL, __WALL) == sampler;
        close(ends[0]);
        CHECK(write(ends[1], &is_held, 1) == 1 && read(ends[1], &is_held, 1) == 0);
        _exit(0);
    }
    CHECK(read(ends[0], &is_held, 1) == 1);
    report("unshare", unshare(CLONE_THREAD));
    close(ends[0]);
    await_success(debugger);
    printf("was held: %d\n", is_held);
    work();
}

SCENARIOS(SCENARIO(enter), SCENARIO(call_beside_a_stalled_sampler))
