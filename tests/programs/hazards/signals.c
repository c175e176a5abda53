/* Hosts with their own ideas about signals. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "host.h"

#define SENT_VALUE 4711

static volatile sig_atomic_t received[NSIG], strangers;

static sigset_t set_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static void count_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    received[signal]++;
    strangers += info->si_code != SI_KERNEL && info->si_pid != getpid();
}

static void install_counter(int signal)
{
    struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static void install_early(int argc, char **argv, char **environment)
{
    (void)environment;
    if (argc > 1 && strcmp(argv[1], "handlers_before") == 0) {
        install_counter(SIGPROF);
        install_counter(SIGURG);
    }
}
BEFORE_LIBRARIES(install_early);

/*
 * The limit of linking: the sampler learns only at its next look that the host has taken or
 * blocked SIGURG, and until then samples reach the host. From then on, none may.
 */
static void let_linked_sampler_withdraw(void)
{
    if (!getenv("WITHOUT_WRAPPERS"))
        return;
    while (timer_count() > 0)
        count_to(1000000);
    sigset_t urgent = set_of(SIGURG);
    sigtimedwait(&urgent, NULL, &(struct timespec){0});
    received[SIGURG] = strangers = 0;
}

static void handlers_before(void)
{
    for (int i = 0; i < 5; i++) {
        CHECK(raise(SIGURG) == 0 && kill(getpid(), SIGURG) == 0 && raise(SIGPROF) == 0);
        CHECK(sigqueue(getpid(), SIGURG, (union sigval){.sival_int = SENT_VALUE}) == 0);
        if (i == 2)
            work();
    }
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 1000}}, NULL) == 0);
    while (received[SIGPROF] < 6)
        work();
    printf("SIGURG %d SIGPROF %d strangers %d\n", received[SIGURG], received[SIGPROF], strangers);
}

static void handlers_after(void)
{
    install_counter(SIGPROF);
    install_counter(SIGURG);
    let_linked_sampler_withdraw();
    handlers_before();
}

struct kernel_action {
    uint64_t handler, flags, restorer, mask;
};

static void reset_all(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    work();
    /* Without the wrappers, the sampler needs a turn of its own to notice. */
    for (struct kernel_action seen = {0}; getenv("RUMPROF_RUN_ID") && !seen.handler; rest(MS))
        CHECK(syscall(SYS_rt_sigaction, SIGURG, NULL, &seen, sizeof seen.mask) == 0);
    rest(50 * MS);
    work();
}

/* Too briefly for the sampler to see, but for long enough that a timer expires. */
static void reset_briefly(void)
{
    struct sigaction saved;
    CHECK(sigaction(SIGURG, &(struct sigaction){.sa_handler = SIG_DFL}, &saved) == 0);
    burn(20 * MS);
    CHECK(sigaction(SIGURG, &saved, NULL) == 0);
    for (int i = 0; i < 5; i++) {
        rest(10 * MS);
        work();
    }
}

/* The timer expires while its signal is ignored, and the sampler notices during the rest. */
static void ignore_then_rest(void)
{
    int poller = epoll_create1(0);
    for (int round = 0; round < 30; round++) {
        for (int64_t end_ns = thread_cpu_ns() + 8 * MS; thread_cpu_ns() < end_ns;)
            count_to(50000);
        signal(SIGURG, SIG_IGN);
        for (int64_t end_ns = thread_cpu_ns() + 2 * MS; thread_cpu_ns() < end_ns;)
            count_to(50000);
        CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 15) == 0);
    }
}

/* With `ppoll`, this lets in whatever is pending, and the counters show what came. */
static int take_signal(const char *how, const sigset_t *set)
{
    struct timespec no_time = {0};
    if (strcmp(how, "sigwait") == 0) {
        int signal = sigtimedwait(set, NULL, &no_time);
        return signal < 0 ? 0 : signal;
    }
    if (strcmp(how, "signalfd") == 0) {
        struct signalfd_siginfo info = {0};
        int file = signalfd(-1, set, SFD_NONBLOCK);
        CHECK(file >= 0 && (read(file, &info, sizeof info) > 0 || errno == EAGAIN));
        close(file);
        return (int)info.ssi_signo;
    }
    sigset_t none, before;
    sigemptyset(&none);
    if (strcmp(how, "ppoll") == 0) {
        if (ppoll(NULL, 0, &(struct timespec){0, MS}, &none) == 0)
            return 0;
    } else {
        CHECK(sigprocmask(SIG_SETMASK, &none, &before) == 0);
        CHECK(sigprocmask(SIG_SETMASK, &before, NULL) == 0);
    }
    for (int signal = 1; signal < NSIG; signal++) {
        if (received[signal] > 0) {
            received[signal]--;
            return signal;
        }
    }
    return strcmp(how, "ppoll") == 0 ? -1 : 0;
}

static void *take_sigterm(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    for (int round = 0; round < 2; round++) {
        work();
        printf("at first %d\n", take_signal(arguments[0], &all));
        /* Any thread that left it open would take it now. */
        CHECK(kill(getpid(), SIGTERM) == 0);
        rest(5 * MS);
        CHECK(received[SIGTERM] == 0);
        printf("after SIGTERM %d\n", take_signal(arguments[0], &all));
    }
    return unused;
}

static void block_everything(void)
{
    install_counter(SIGTERM);
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
}

static void block_all(void)
{
    block_everything();
    let_linked_sampler_withdraw();
    take_sigterm(NULL);
}

/* The thread is born with every signal blocked. */
static void block_all_in_worker(void)
{
    block_everything();
    join(start_thread(take_sigterm, NULL));
}

/* Each of these opens every signal for as long as it waits. True if none came. */
static bool wait_undisturbed(const char *how, int64_t duration_ns)
{
    struct timespec duration = to_timespec(duration_ns);
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    if (strcmp(how, "sigwait") == 0)
        return sigtimedwait(&all, NULL, &duration) < 0 && errno == EAGAIN;
    if (strcmp(how, "ppoll") == 0)
        return ppoll(NULL, 0, &duration, &none) == 0;
    if (strcmp(how, "pselect") == 0)
        return pselect(0, NULL, NULL, NULL, &duration, &none) == 0;
    int poller = epoll_create1(0);
    int count = epoll_pwait(poller, &(struct epoll_event){0}, 1, (int)(duration_ns / MS), &none);
    close(poller);
    return count == 0;
}

static void *wait_and_work(void *unused)
{
    for (int round = 0; round < 4; round++) {
        CHECK(wait_undisturbed(arguments[0], 100 * MS));
        burn(WORK_NS / 8);
    }
    CHECK(wait_undisturbed(arguments[0], MS));
    work();
    return unused;
}

/* No burst lasts from one look to the next. */
__attribute__((noinline)) static void *work_between_waits(void *unused)
{
    int64_t seen_ns = ticked_ns() + WORK_NS, end_ns = thread_cpu_ns() + WORK_NS;
    while (ticked_ns() < seen_ns || thread_cpu_ns() < end_ns) {
        CHECK(wait_undisturbed(arguments[0], number_argument(1) * US));
        count_to(number_argument(2));
    }
    return unused;
}

static void work_briefly_blocked(void)
{
    block_everything();
    join(start_thread(work_between_waits, NULL));
}

static void *work_until_timed(void *unused)
{
    char own[32];
    snprintf(own, sizeof own, "/tid.%d\n", gettid());
    while (count_timers(own) == 0)
        work_between_waits(NULL);
    work_between_waits(NULL);
    return unused;
}

/* The usual reason for a wait with a mask: one signal may come only while it lasts. */
static void work_briefly_open(void)
{
    sigset_t term = set_of(SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &term, NULL) == 0);
    join(start_thread(work_until_timed, NULL));
}

static void wait_in_open_worker(void)
{
    join(start_thread(wait_and_work, NULL));
}

/* The sampler first meets the thread inside its wait, where /proc shows nothing blocked. */
static void wait_in_blocked_worker(void)
{
    block_everything();
    wait_in_open_worker();
}

static void hold_sigurg(void)
{
    sigset_t urgent = set_of(SIGURG), pending;
    work();
    install_counter(SIGURG);
    let_linked_sampler_withdraw();
    CHECK(sigprocmask(SIG_BLOCK, &urgent, NULL) == 0);
    for (int round = 0; round < 2; round++) {
        CHECK((round == 0 ? raise(SIGURG) : kill(getpid(), SIGURG)) == 0);
        burn(WORK_NS / 2);
        CHECK(sigpending(&pending) == 0);
        printf("handled %d pending %d\n", received[SIGURG], sigismember(&pending, SIGURG));
        printf("first %d\n", take_signal(arguments[0], &urgent));
        printf("second %d\n", take_signal(arguments[0], &urgent));
    }
    printf("strangers %d\n", strangers);
}

static void print_set(const char *title, const sigset_t *set)
{
    printf("%s:", title);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(set, signal) == 1)
            printf(" %d", signal);
    printf("\n");
}

static void *print_mask(void *title)
{
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    print_set(title, &mask);
    return NULL;
}

static void read_back_masks(void)
{
    work();
    print_mask("at start");
    sigset_t all, set;
    sigfillset(&all);
    for (int signal = 1; signal < NSIG; signal++) {
        if (!sigismember(&all, signal))
            continue;
        char title[32];
        set = set_of(signal);
        CHECK(sigprocmask(SIG_SETMASK, &set, NULL) == 0);
        snprintf(title, sizeof title, "only %d", signal);
        print_mask(title);
        CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
        CHECK(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0);
        snprintf(title, sizeof title, "all but %d", signal);
        print_mask(title);
    }
    set = set_of(SIGURG);
    CHECK(sigprocmask(SIG_SETMASK, &set, NULL) == 0);
    join(start_thread(print_mask, "in a new thread"));
    pid_t child = fork_child();
    if (child == 0) {
        print_mask("in a child");
        fflush(stdout);
        execl("/proc/self/exe", "signals", "show_mask", NULL);
        _exit(1);
    }
    await_success(child);
}

static void show_mask(void)
{
    print_mask("after exec");
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void print_action(int signal)
{
    struct sigaction action;
    CHECK(sigaction(signal, NULL, &action) == 0);
    printf("signal %d: %s, flags %#x, ", signal,
           action.sa_handler == SIG_DFL      ? "default"
           : action.sa_handler == SIG_IGN    ? "ignored"
           : action.sa_handler == do_nothing ? "the host's"
                                             : "another's",
           action.sa_flags & (SA_SIGINFO | SA_RESTART | SA_ONSTACK | SA_NODEFER | SA_RESETHAND));
    print_set("mask", &action.sa_mask);
}

static void read_back_actions(void)
{
    work();
    const int signals[] = {SIGUSR1, SIGPROF, SIGURG};
    const int flags[] = {0, SA_RESTART, SA_ONSTACK, (int)(SA_RESETHAND | SA_NODEFER)};
    sigset_t masks[] = {set_of(SIGINT), set_of(SIGURG), set_of(SIGINT)};
    sigfillset(&masks[2]);
    sigdelset(&masks[2], SIGKILL);
    sigdelset(&masks[2], SIGSTOP);
    for (size_t i = 0; i < COUNT(signals); i++) {
        if (strcmp(arguments[0], "with_first") == 0)
            print_action(signals[i]);
        for (size_t j = 0; j < COUNT(flags) * COUNT(masks); j++) {
            struct sigaction action = {.sa_handler = do_nothing,
                                       .sa_flags = flags[j % COUNT(flags)],
                                       .sa_mask = masks[j / COUNT(flags)]};
            CHECK(sigaction(signals[i], &action, NULL) == 0);
            print_action(signals[i]);
        }
        CHECK(signal(signals[i], do_nothing) == do_nothing);
        print_action(signals[i]);
    }
}

SCENARIOS(SCENARIO(handlers_before), SCENARIO(handlers_after), SCENARIO(reset_all),
          SCENARIO(reset_briefly), SCENARIO(ignore_then_rest), SCENARIO(block_all),
          SCENARIO(block_all_in_worker), SCENARIO(work_briefly_open),
          SCENARIO(work_briefly_blocked), SCENARIO(wait_in_open_worker),
          SCENARIO(wait_in_blocked_worker), SCENARIO(hold_sigurg), SCENARIO(read_back_masks),
          SCENARIO(show_mask), SCENARIO(read_back_actions))
