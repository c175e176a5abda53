/*
 * Hosts that block SIGURG and read it from a signalfd, so that the stub has to use SIGWINCH. Under
 * the stub, each also checks whether it does.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/linux/syscall.h"
#include "host.h"

static _Atomic int handled;
static _Atomic bool is_over;
static int latch = -1;

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

static sigset_t change_mask(int how, int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
    return set;
}

static void open_latch(void)
{
    sigset_t urgent = change_mask(SIG_BLOCK, SIGURG);
    latch = signalfd(-1, &urgent, SFD_NONBLOCK);
}

static void expect_no_wake(void)
{
    CHECK(read(latch, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) < 0);
}

static void wake_self(void)
{
    struct signalfd_siginfo info;
    CHECK(raise(SIGURG) == 0);
    CHECK(read(latch, &info, sizeof info) > 0 && info.ssi_code == SI_TKILL);
    expect_no_wake();
}

static void own_sigurg(void)
{
    open_latch();
    wake_self();
}

/* Past the wrappers. */
static bool has_winch_handler(void)
{
    uint64_t action[4] = {0};
    CHECK(rp_syscall(SYS_rt_sigaction, SIGWINCH, NULL, action, sizeof(uint64_t)) == 0);
    return action[0] > (uint64_t)SIG_IGN && action[0] != (uint64_t)count_signal;
}

static int winch_timer_count(void)
{
    return count_timers("signal: 28/");
}

static void expect_moved(bool has_moved)
{
    has_moved = has_moved && getenv("RUMPROF_RUN_ID");
    CHECK(has_winch_handler() == has_moved && (winch_timer_count() > 0) == has_moved);
}

static void *work_between_wakes(void *unused)
{
    wake_self();
    for (int i = 0; i < 2; i++) {
        work();
        wake_self();
    }
    expect_moved(true);
    return unused;
}

static void in_threads(void)
{
    open_latch();
    pthread_t first = start_thread(work_between_wakes, NULL);
    join(start_thread(work_between_wakes, NULL));
    join(first);
    expect_moved(false);
}

static void in_a_child(void)
{
    own_sigurg();
    pid_t child = fork_child();
    if (child == 0) {
        expect_moved(false);
        work_between_wakes(NULL);
        _exit(0);
    }
    await_success(child);
    expect_moved(true);
}

static void expect_winch_handled_once(void)
{
    expect_moved(false);
    burn(WORK_NS / 2);
    CHECK(handled == 0 && raise(SIGWINCH) == 0 && handled == 1);
    handled = 0;
    CHECK(signal(SIGWINCH, SIG_DFL) == count_signal);
    expect_moved(true);
}

static void handles_winch(void)
{
    own_sigurg();
    struct sigaction old;
    CHECK(sigaction(SIGWINCH, NULL, &old) == 0 && old.sa_handler == SIG_DFL);
    uint64_t raw[4] = {1};
    CHECK(syscall(SYS_rt_sigaction, SIGWINCH, NULL, raw, sizeof *raw) == 0 && raw[0] == 0);
    expect_moved(true);

    set_handler(SIGWINCH, count_signal, 0);
    expect_winch_handled_once();
    CHECK(signal(SIGWINCH, count_signal) == SIG_DFL);
    expect_winch_handled_once();
    sighandler_t (*set)(int, sighandler_t) = dlsym(RTLD_DEFAULT, "sigset");
    CHECK(set(SIGWINCH, count_signal) == SIG_DFL);
    expect_winch_handled_once();
    CHECK(signal(SIGWINCH, SIG_IGN) == SIG_DFL);
    expect_moved(false);
    CHECK(signal(SIGWINCH, SIG_DFL) == SIG_IGN);
    work_between_wakes(NULL);
}

static void reads_winch(void)
{
    own_sigurg();
    sigset_t winch = change_mask(SIG_BLOCK, SIGWINCH);
    expect_moved(false);
    burn(WORK_NS / 2);
    CHECK(sigtimedwait(&winch, NULL, &(struct timespec){0}) < 0 && raise(SIGWINCH) == 0);
    CHECK(sigtimedwait(&winch, NULL, &(struct timespec){0}) == SIGWINCH);
    change_mask(SIG_UNBLOCK, SIGWINCH);
    work_between_wakes(NULL);
}

static void *keep_moving(void *unused)
{
    wake_self();
    while (!is_over) {
        change_mask(SIG_BLOCK, SIGUSR1);
        count_to(20000);
    }
    expect_no_wake();
    return unused;
}

/* The other threads take SIGWINCH again as soon as it is free. */
static void races_for_winch(void)
{
    open_latch();
    pthread_t threads[] = {start_thread(keep_moving, NULL), start_thread(keep_moving, NULL)};
    for (int i = 0; i < 300; i++) {
        CHECK(signal(SIGWINCH, count_signal) == SIG_DFL);
        rest(200 * US);
        expect_moved(false);
        CHECK(signal(SIGWINCH, SIG_DFL) == count_signal);
        rest(200 * US);
    }
    is_over = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
    CHECK(handled == 0);
    work_between_wakes(NULL);
}

static void waits_with_a_mask(void)
{
    sigset_t during = change_mask(SIG_BLOCK, SIGURG);
    set_handler(SIGUSR1, count_signal, 0);
    change_mask(SIG_BLOCK, SIGUSR1);
    own_sigurg();
    for (int64_t end_ns = thread_cpu_ns() + 4 * WORK_NS; thread_cpu_ns() < end_ns; handled = 0)
        CHECK(kill(getpid(), SIGUSR1) == 0 && ppoll(NULL, 0, NULL, &during) < 0 && handled == 1);
    work_between_wakes(NULL);
}

static void gets_a_winch(void)
{
    own_sigurg();
    work_between_wakes(NULL);
    CHECK(raise(SIGWINCH) == 0);
    change_mask(SIG_BLOCK, SIGUSR1);
    expect_moved(false);
}

static void has_a_small_stack(void)
{
    static char stack[8192];
    own_sigurg();
    work_between_wakes(NULL);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    expect_moved(false);
}

static void enters_a_sandbox(void)
{
    struct sock_filter program[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    own_sigurg();
    work_between_wakes(NULL);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, program}) == 0);
    expect_moved(false);
}

/* The parent only waits. The terminal's other end stays open until the child's end. */
static void go_on_in_new_session(void)
{
    pid_t child = fork_child();
    if (child != 0) {
        await_success(child);
        _exit(0);
    }
    CHECK(setsid() > 0);
}

static void gain_terminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(master >= 0 && unlockpt(master) == 0);
    CHECK(ioctl(open(ptsname(master), O_RDWR | O_NOCTTY), TIOCSCTTY, 0) == 0);
    signal(SIGHUP, SIG_IGN);
}

static void gains_a_terminal(void)
{
    go_on_in_new_session();
    own_sigurg();
    work_between_wakes(NULL);
    gain_terminal();
    while (winch_timer_count() > 0)
        count_to(1000000);
    change_mask(SIG_BLOCK, SIGUSR1);
    expect_moved(false);
}

/* Runs the scenario that the next argument names. */
static void on_a_terminal(void)
{
    go_on_in_new_session();
    gain_terminal();
    execl("/proc/self/exe", "own_sigurg", arguments[0], NULL);
    CHECK(false);
}

static void stays(void)
{
    own_sigurg();
    expect_moved(false);
    burn(4 * WORK_NS);
    wake_self();
}

static void leaves(void)
{
    go_on_in_new_session();
    own_sigurg();
    work_between_wakes(NULL);
}

/* By then the observer has seen the terminal. */
static void leaves_late(void)
{
    pid_t child = fork_child();
    if (child != 0) {
        await_success(child);
        return;
    }
    rest(50 * MS);
    CHECK(setsid() > 0);
    own_sigurg();
    work_between_wakes(NULL);
    _exit(0);
}

static void opens_sigurg_again(void)
{
    own_sigurg();
    expect_moved(true);
    change_mask(SIG_UNBLOCK, SIGURG);
    expect_moved(false);
    work();
}

/* Setting the whole mask leaves only the stand-in blocked. */
static void gets_a_winch_between_wakes(void)
{
    own_sigurg();
    sigset_t urgent = change_mask(SIG_BLOCK, SIGURG);
    CHECK(pthread_sigmask(SIG_SETMASK, &urgent, NULL) == 0);
    expect_moved(true);
    CHECK(raise(SIGWINCH) == 0);
    work();
}

static void read_mask(int signal)
{
    change_mask(SIG_BLOCK, signal);
}

static void reads_mask_in_a_wait(void)
{
    work();
    set_handler(SIGUSR1, read_mask, 0);
    change_mask(SIG_BLOCK, SIGUSR1);
    own_sigurg();
    sigset_t winch = change_mask(SIG_BLOCK, SIGWINCH), during = change_mask(SIG_BLOCK, SIGURG);
    CHECK(raise(SIGUSR1) == 0 && sigsuspend(&during) < 0);
    expect_moved(false);
    burn(WORK_NS / 2);
    CHECK(sigtimedwait(&winch, NULL, &(struct timespec){0}) < 0);
}

static sigset_t block_all(void)
{
    sigset_t all, before;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, &before) == 0);
    return before;
}

static void block_all_briefly(int signal)
{
    (void)signal;
    sigset_t before = block_all();
    CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}

static void blocks_all_in_a_handler(void)
{
    struct sigaction action = {.sa_handler = block_all_briefly};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    own_sigurg();
    CHECK(raise(SIGUSR1) == 0);
    expect_moved(true);
    work();
}

static void blocks_winch_often(void)
{
    work();
    own_sigurg();
    for (int i = 0; i < 1000000 && (i % 100 != 0 || has_winch_handler()); i++) {
        change_mask(SIG_BLOCK, SIGWINCH);
        change_mask(SIG_UNBLOCK, SIGWINCH);
    }
    expect_moved(false);
    while (getenv("RUMPROF_RUN_ID") && !has_winch_handler()) {
        rest(10 * MS);
        change_mask(SIG_UNBLOCK, SIGWINCH);
    }
}

/* Both of these spend half of their time without a timer. */
static void works_in_masked_sections(void)
{
    own_sigurg();
    for (int i = 0; i < 4; i++) {
        work();
        sigset_t before = block_all();
        burn(WORK_NS);
        CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
        wake_self();
    }
}

static void loses_its_timer(void)
{
    own_sigurg();
    for (int i = 0; i < 4; i++)
        work();
    change_mask(SIG_BLOCK, SIGWINCH);
    burn(4 * WORK_NS);
}

SCENARIOS(SCENARIO(in_threads), SCENARIO(in_a_child), SCENARIO(handles_winch),
          SCENARIO(reads_winch), SCENARIO(races_for_winch), SCENARIO(waits_with_a_mask),
          SCENARIO(gets_a_winch), SCENARIO(has_a_small_stack), SCENARIO(enters_a_sandbox),
          SCENARIO(gains_a_terminal), SCENARIO(on_a_terminal), SCENARIO(stays), SCENARIO(leaves),
          SCENARIO(leaves_late), SCENARIO(opens_sigurg_again), SCENARIO(gets_a_winch_between_wakes),
          SCENARIO(reads_mask_in_a_wait), SCENARIO(blocks_all_in_a_handler),
          SCENARIO(blocks_winch_often), SCENARIO(works_in_masked_sections),
          SCENARIO(loses_its_timer))
