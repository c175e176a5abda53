/* Does what the stub has to notice. Each case checks the stub's timers, so it fails without it. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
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
    signal(SIGWINCH, SIG_IGN); /* or its timer would send that */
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
        kill_for(SYS_getpid);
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

static void count_on_stack(int number, siginfo_t *info, void *context)
{
    (void)info;
    (void)context;
    count_signal(number);
}

static const struct sigaction unshareable = {.sa_sigaction = count_on_stack,
                                             .sa_flags = SA_SIGINFO | SA_ONSTACK};

static void *expect_blocked(void *unused)
{
    REQUIRE(raise(SIGURG) == 0 && signal_count == 0);
    change_mask(SIG_UNBLOCK);
    REQUIRE(signal_count-- == 1);
    return unused;
}

static void expect_nothing_pending(void)
{
    sigset_t all;
    sigfillset(&all);
    spin(50 * MS);
    REQUIRE(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
}

static void yielded(void)
{
    change_mask(SIG_BLOCK);
    REQUIRE(sigaction(SIGURG, &unshareable, NULL) == 0);
    expect_blocked(NULL);
    change_mask(SIG_BLOCK);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, expect_blocked, NULL) == 0);
    pthread_join(thread, NULL);
    expect_blocked(NULL);
}

static pthread_barrier_t step;

static void *block_while_yielded(void *unused)
{
    change_mask(SIG_BLOCK);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    expect_nothing_pending();
    return unused;
}

static void retaken(void)
{
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    REQUIRE(sigaction(SIGURG, &unshareable, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, block_while_yielded, NULL) == 0);
    change_mask(SIG_BLOCK);
    pthread_barrier_wait(&step);
    signal(SIGURG, SIG_DFL);
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
}

static void raw_child_handler(void)
{
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        signal(SIGURG, count_signal);
        change_mask(SIG_BLOCK);
        _exit(kill(getpid(), SIGURG) != 0 || signal_count != 0);
    }
    await_success(child);
}

static void *outlast_the_stub(void *unused)
{
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    REQUIRE(sigismember(&mask, SIGURG) && !sigismember(&mask, SIGSTKFLT));
    return expect_blocked(unused);
}

static void raise_urgent(int number)
{
    REQUIRE(number == SIGUSR1 && raise(SIGURG) == 0 && signal_count == 0);
}

static void other_masks(void)
{
    struct sigaction action = {.sa_handler = raise_urgent};
    sigaddset(&action.sa_mask, SIGURG);
    sigaction(SIGUSR1, &action, NULL);
    signal(SIGURG, count_signal);
    change_mask(SIG_BLOCK);
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, outlast_the_stub, NULL) == 0);
    pthread_barrier_wait(&step);
    kill_for(SYS_timer_settime);
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
    change_mask(SIG_UNBLOCK);
    REQUIRE(raise(SIGUSR1) == 0 && signal_count-- == 1);
}

static void raw_mask(void)
{
    uint64_t urgent = 1 << (SIGURG - 1), mask;
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8) == -1 && errno == EFAULT);
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &urgent, NULL, 8) == 0);
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, 8) == 0 && mask == urgent);
    expect_nothing_pending();
}

static int call(const char *name, int argument)
{
    return ((int (*)(int))dlsym(RTLD_DEFAULT, name))(argument);
}

static void old_masks(void)
{
    const int urgent = 1 << (SIGURG - 1);
    REQUIRE(call("sigblock", urgent) == 0 && call("siggetmask", 0) == urgent);
    expect_nothing_pending();
    REQUIRE(call("sigrelse", SIGURG) == 0 && call("sigsetmask", urgent) == 0);
    expect_nothing_pending();
    REQUIRE(call("sigsetmask", 0) == urgent && call("sighold", SIGURG) == 0);
    expect_nothing_pending();
    REQUIRE(call("sighold", 0) == -1 && errno == EINVAL);
}

static void early_stack(void)
{
    REQUIRE(raise(SIGUSR1) == 0);
}

/* Not every processor can forbid it. */
static void no_counter(void)
{
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    for (int i = 0; i < 1000; i++)
        COMPUTE();
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
}

static socklen_t observer_socket(struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){AF_UNIX, "\0rumprof-"};
    const char *address = getenv("RUMPROF_OBSERVER_ADDRESS");
    REQUIRE(address != NULL);
    memcpy(name->sun_path + 9, address, 36);
    return offsetof(struct sockaddr_un, sun_path) + 9 + 36;
}

static void fork_and_wait(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    await_success(child);
}

/* Plays an observer that never answers, as a user whom the kernel's limits bind. */
static int listen_as_user(void)
{
    uid_t user = 50000 + (uid_t)getpid() % 10000;
    REQUIRE(geteuid() != 0 || setresuid(user, user, user) == 0);
    struct sockaddr_un name;
    socklen_t size = observer_socket(&name);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    REQUIRE(bind(listener, (void *)&name, size) == 0 && listen(listener, 512) == 0);
    return listener;
}

static void undumpable(void)
{
    int listener = listen_as_user();
    for (int is_dumpable = 0; is_dumpable < 2; is_dumpable++) {
        prctl(PR_SET_DUMPABLE, is_dumpable);
        fork_and_wait();
        char byte;
        REQUIRE(recv(accept(listener, NULL, NULL), &byte, 1, 0) == is_dumpable);
    }
}

static void few_descriptors(void)
{
    listen_as_user();
    prctl(PR_SET_DUMPABLE, 1);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) == 0);
    for (int i = 0; i < 140; i++)
        fork_and_wait();
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } rights = {.bytes = ""};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    struct msghdr message = {.msg_iov = &(struct iovec){ends, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    REQUIRE(sendmsg(ends[0], &message, 0) == 1);
}

static long mapped_pages(void)
{
    char text[100] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(sizes && fgets(text, sizeof text, sizes));
    fclose(sizes);
    return strtol(text, NULL, 10);
}

static void fill_the_queue(void)
{
    volatile char deep[200000];
    deep[0] = 0;
    long before = mapped_pages();
    spin(200 * MS);
    /* The stack itself may grow a little. */
    REQUIRE((mapped_pages() - before) * getpagesize() < 4 << 20 && deep[0] == 0);
}

static void few_addresses(void)
{
    listen_as_user();
    prctl(PR_SET_DUMPABLE, 1);
    for (int locks = 0; locks < 2; locks++) {
        pid_t child = fork();
        if (child == 0) {
            REQUIRE(timer_count() == 1);
            if (locks)
                REQUIRE(mlockall(MCL_CURRENT) == 0);
            else
                REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20}) == 0);
            fill_the_queue();
            _exit(0);
        }
        await_success(child);
    }
}

/* The listener is a child of this process, which does not reap it. */
static void dead_observer(void)
{
    int ready[2];
    REQUIRE(pipe(ready) == 0);
    pid_t observer = fork();
    if (observer == 0) {
        struct sockaddr_un name;
        socklen_t size = observer_socket(&name);
        int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        REQUIRE(bind(listener, (void *)&name, size) == 0 && listen(listener, 1) == 0);
        REQUIRE(write(ready[1], "", 1) == 1);
        _exit(recv(accept(listener, NULL, NULL), ready, 1, 0) != 1);
    }
    REQUIRE(read(ready[0], ready, 1) == 1);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(timer_count() == 1);
        alarm(15);
        while (timer_count() > 0)
            COMPUTE();
        _exit(0);
    }
    await_success(child);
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
                 {"io_uring", io_uring, 0},
                 {"yielded", yielded, 0},
                 {"retaken", retaken, 1},
                 {"raw_child_handler", raw_child_handler, 1},
                 {"other_masks", other_masks, 0},
                 {"raw_mask", raw_mask, 1},
                 {"old_masks", old_masks, 1},
                 {"early_stack", early_stack, 1},
                 {"no_counter", no_counter, 0},
                 {"undumpable", undumpable, 0},
                 {"few_descriptors", few_descriptors, 0},
                 {"few_addresses", few_addresses, 0},
                 {"dead_observer", dead_observer, 0}};
    /* A second argument says that no observer outside has heard of this process. */
    bool is_observed = argc == 2;
    REQUIRE(argc >= 2 && (!is_observed || (dlerror() == NULL && timer_count() == 1)));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        cases[i].run();
        if (!is_observed)
            return 0;
        work_afterwards();
        REQUIRE(timer_count() == cases[i].timers_left && signal_count == 0);
        return 0;
    }
    return 2;
}
