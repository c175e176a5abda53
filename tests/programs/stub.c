/* Does what the stub has to notice. Each case checks the stub's timers, so it fails without it. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/accuracy/work.h"

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
    signal_count += number == SIGURG;
}

static int timer_count(void)
{
    FILE *timers = fopen("/proc/self/timers", "r");
    REQUIRE(timers != NULL);
    int count = 0;
    for (char line[100]; fgets(line, sizeof line, timers);)
        count += strncmp(line, "ID:", 3) == 0;
    fclose(timers);
    return count;
}

static void kill_for(unsigned call)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, program}) ==
            0);
}

static void await_success(long child)
{
    int status;
    REQUIRE(child > 0 && waitpid((pid_t)child, &status, 0) == child && status == 0);
}

static void change_mask(int how)
{
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    REQUIRE(sigprocmask(how, &urgent, NULL) == 0);
}

static void probes(void)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == -1 && errno == EFAULT);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 8) == -1 && errno == EFAULT);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
}

static void plain_filter(void)
{
    kill_for(SYS_ptrace);
}

static void raw_action(void)
{
    uintptr_t action[4] = {(uintptr_t)SIG_IGN}, old[4] = {1};
    REQUIRE(syscall(SYS_rt_sigaction, SIGURG, action, old, 8) == 0 && old[0] == (uintptr_t)SIG_DFL);
    sighandler_t (*set)(int, sighandler_t) = dlsym(RTLD_DEFAULT, "sigset");
    REQUIRE(set(SIGURG, count_signal) == SIG_IGN);
}

static void muted(void)
{
    signal(SIGURG, count_signal);
    change_mask(SIG_BLOCK);
    REQUIRE(raise(SIGURG) == 0 && signal_count == 0 && timer_count() == 0);
    change_mask(SIG_UNBLOCK);
    REQUIRE(signal_count-- == 1);
}

static void vfork_filter(void)
{
    /* NOLINTBEGIN(clang-analyzer-*fork) */
    pid_t child = vfork();
    if (child == 0) {
        kill_for(SYS_timer_gettime);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*fork) */
    await_success(child);
}

static void given_back(void)
{
    signal(SIGURG, count_signal);
    change_mask(SIG_BLOCK);
    kill_for(SYS_getpid);
    uintptr_t action[4];
    uint64_t mask;
    REQUIRE(syscall(SYS_rt_sigaction, SIGURG, NULL, action, 8) == 0);
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, 8) == 0);
    REQUIRE(action[0] == (uintptr_t)count_signal && mask == 1 << (SIGURG - 1));
    pid_t child = fork();
    if (child == 0)
        _exit(signal(SIGURG, SIG_DFL) != count_signal || timer_count() != 0);
    await_success(child);
}

/* The child's own timer has the number that the stub's has in the parent. */
static void raw_clone(void)
{
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        timer_t timer;
        REQUIRE(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
        kill_for(SYS_getpid);
        _exit(timer_count() != 1);
    }
    await_success(child);
    kill_for(SYS_gettid);
}

static void io_uring(void)
{
    REQUIRE(syscall(SYS_io_uring_enter, -1, 0, 0, 0, NULL, 0) == -1);
}

static FRAME void work_afterwards(void)
{
    FOR_CPU_TIME (150 * MS)
        COMPUTE();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int timers_left;
    } cases[] = {{"probes", probes, 1},
                 {"plain_filter", plain_filter, 1},
                 {"raw_action", raw_action, 1},
                 {"muted", muted, 1},
                 {"vfork_filter", vfork_filter, 1},
                 {"given_back", given_back, 0},
                 {"raw_clone", raw_clone, 0},
                 {"io_uring", io_uring, 0}};
    REQUIRE(argc == 2 && dlerror() == NULL && timer_count() == 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        cases[i].run();
        work_afterwards();
        REQUIRE(timer_count() == cases[i].timers_left && signal_count == 0);
        return 0;
    }
    return 2;
}
