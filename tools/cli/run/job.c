#include "tools/cli/run/job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tools/cli/commands.h"

#define SIGNAL_STATUS_BASE 128

static const struct timespec no_wait;

static void list_inherited_descriptors(struct rp_job *job)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    job->has_listed_descriptors = true;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            job->has_listed_descriptors &= rp_array_push(&job->inherited_descriptors, fd);
    }
    closedir(folder);
}

/* While it looks up a name or reads certificates, libcurl holds some that would outlast exec. */
static void pass_only_inherited_descriptors(const struct rp_job *job)
{
    if (!job->has_listed_descriptors)
        return;
    syscall(SYS_close_range, STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_CLOEXEC);
    for (size_t i = 0; i < job->inherited_descriptors.count; i++)
        fcntl(job->inherited_descriptors.items[i], F_SETFD, 0);
}

void rp_job_prepare(struct rp_job *job)
{
    *job = (struct rp_job){0};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &job->inherited_mask);
    sigemptyset(&job->inherited_ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&job->inherited_ignored, number);
    }
    /* Ignored, it would make the kernel discard the command's status. */
    signal(SIGCHLD, SIG_DFL);
    list_inherited_descriptors(job);
}

static _Noreturn void become_command(const struct rp_job *job, char *const *arguments,
                                     char *const *environment, int failure_pipe)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&job->inherited_ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &job->inherited_mask, NULL);
    pass_only_inherited_descriptors(job);
    execvpe(arguments[0], arguments, environment);
    int cause = errno;
    _exit(write(failure_pipe, &cause, sizeof cause) < 0 ? RP_EXIT_REFUSED : RP_EXIT_CANNOT_RUN);
}

static void release_descriptors(struct rp_job *job)
{
    for (size_t i = 0; i < job->inherited_descriptors.count; i++)
        close(job->inherited_descriptors.items[i]);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    close(null);
}

int rp_job_start(struct rp_job *job, char *const *arguments, char *const *environment,
                 struct rp_outside *observer)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC) != 0)
        return -errno;
    job->pid = fork();
    if (job->pid == 0) {
        rp_outside_admit(observer);
        become_command(job, arguments, environment, failure_pipe[1]);
    }
    int cause = job->pid < 0 ? errno : 0;
    close(failure_pipe[1]);
    if (job->pid > 0) {
        release_descriptors(job);
        rp_witness_start(&job->witness);
        if (read(failure_pipe[0], &cause, sizeof cause) == sizeof cause)
            waitpid(job->pid, NULL, 0);
        else
            rp_outside_follow(observer, job->pid);
    }
    close(failure_pipe[0]);
    return -cause;
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* Takes the signal's default action, whatever we inherited. */
static void suffer(int number)
{
    sigset_t set = only(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static int64_t to_ns(struct timeval time)
{
    return time.tv_sec * RP_SECOND + time.tv_usec * RP_US;
}

/* Process 1 inherits every orphan. */
static void reap_others(struct rp_job *job)
{
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0 ||
            ended.si_pid == job->pid)
            return;
        if (ended.si_pid == job->witness.pid)
            rp_witness_stop(&job->witness);
        else
            waitpid(ended.si_pid, NULL, 0);
    }
}

static bool has_ended(struct rp_job *job)
{
    reap_others(job);
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)job->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid;
}

/* If the command has stopped, we stop too, for the shell to see. */
static void share_stop(struct rp_job *job)
{
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)job->pid, &change, WSTOPPED | WNOHANG) != 0 || change.si_pid == 0)
        return;
    rp_witness_wake_with(&job->witness, job->pid);
    suffer(change.si_status);
}

/* Those that concern this process itself: its children, its timers, its writes and its limits. */
static bool is_our_own(const siginfo_t *info)
{
    if (info->si_signo == SIGCHLD || info->si_signo == SIGXCPU)
        return info->si_code > 0;
    return info->si_code == SI_TIMER || info->si_pid == getpid();
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/*
 * A stop discards a pending SIGCONT and the reverse, in the witness too, which then denies having
 * seen the first. Passed on late, the first would undo the second.
 */
static bool is_superseded(int number)
{
    sigset_t pending;
    sigpending(&pending);
    for (int later = 1; later < SIGRTMIN; later++)
        if (sigismember(&pending, later) == 1 &&
            ((number == SIGCONT && is_stop(later)) || (is_stop(number) && later == SIGCONT)))
            return true;
    return false;
}

static void pass_on(struct rp_job *job, siginfo_t *info)
{
    int number = info->si_signo;
    bool sent_to_group = rp_witness_saw(&job->witness, info);
    if ((job->witness.pid && info->si_pid == job->witness.pid) || is_superseded(number))
        return;
    if (!sent_to_group) {
        if (info->si_code == SI_QUEUE)
            sigqueue(job->pid, number, info->si_value);
        else
            kill(job->pid, number);
        return;
    }
    /* A command that made a group of its own would, without us, still be in the signalled one. */
    pid_t group = getpgid(job->pid);
    if (group != getpgrp())
        kill(group == job->pid ? -group : job->pid, number);
    /* A repeat may have merged with the first in the witness, and would look like ours alone. */
    sigset_t same = only(number);
    while (number < SIGRTMIN && sigtimedwait(&same, info, &no_wait) == number)
        rp_witness_saw(&job->witness, info);
}

void rp_job_wait(struct rp_job *job)
{
    sigset_t all;
    sigfillset(&all);
    while (!has_ended(job)) {
        /* Pending signals go first: stopping would discard a SIGCONT that the command needs. */
        siginfo_t info;
        int number = sigtimedwait(&all, &info, &no_wait);
        if (number < 0) {
            share_stop(job);
            number = sigwaitinfo(&all, &info);
        }
        if (number > 0 && !is_our_own(&info))
            pass_on(job, &info);
    }
}

void rp_job_reap(struct rp_job *job)
{
    struct rusage usage;
    if (wait4(job->pid, &job->wait_status, 0, &usage) == job->pid)
        job->cpu_ns = to_ns(usage.ru_utime) + to_ns(usage.ru_stime);
    rp_witness_stop(&job->witness);
    /* The Ctrl-C that ended the command is not a request to skip the upload. */
    sigset_t all;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &no_wait) > 0)
        continue;
}

static sigset_t interruptions(const struct rp_job *job)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < RP_COUNT(numbers); i++)
        if (!sigismember(&job->inherited_ignored, numbers[i]))
            sigaddset(&set, numbers[i]);
    return set;
}

bool rp_job_take_interruption(const struct rp_job *job, int64_t timeout_ns)
{
    sigset_t set = interruptions(job);
    struct timespec timeout = {timeout_ns / RP_SECOND, timeout_ns % RP_SECOND};
    return sigtimedwait(&set, NULL, &timeout) > 0;
}

void rp_job_allow_interruption(const struct rp_job *job)
{
    while (rp_job_take_interruption(job, 0))
        continue;
    sigset_t set = interruptions(job);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int rp_job_mirror_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    /* Our core would replace the command's. RLIMIT_CORE does not hold for one that is piped. */
    prctl(PR_SET_DUMPABLE, 0);
    suffer(WTERMSIG(wait_status));
    /* Process 1 cannot kill itself. */
    return SIGNAL_STATUS_BASE + WTERMSIG(wait_status);
}

void rp_job_free(struct rp_job *job)
{
    rp_witness_stop(&job->witness);
    free(job->inherited_descriptors.items);
}
