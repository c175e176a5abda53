#include "sampler/os.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/linux/futex.h"
#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/descriptors.h"
#include "sampler/linux/headroom.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/own_thread.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/signals.h"

#define STACK_SIZE (256 * RP_KIB)
#define THREAD_END_PATIENCE_NS RP_SECOND
#define CAPABILITY_VERSION_3 0x20080522
#define SLICE_NS (300 * RP_US)

static bool (*thread_body)(void);
static _Atomic int thread_id;
static long seccomp_mode;

void *rp_os_map_per_process(size_t size)
{
    void *pages = rp_sys_map_inherited(size);
    if (pages)
        rp_syscall(SYS_madvise, pages, size, MADV_WIPEONFORK);
    return pages;
}

uint64_t rp_os_thread_id(void)
{
    return (uint64_t)rp_syscall(SYS_gettid);
}

uint64_t rp_os_main_thread_id(void)
{
    return rp_sys_process_id();
}

bool rp_os_is_last_thread(void)
{
    if (rp_libc_has_seen_host_end())
        return true;
    /* The main thread's zombie, this thread, and perhaps its helper. */
    int last_count = 2 + rp_libc_has_helper_thread(), tasks = rp_procfs_open_tasks();
    bool is_last = (int)rp_procfs_count_tasks(tasks) == last_count &&
                   rp_procfs_state_letter(tasks, (int)rp_sys_process_id()) == 'Z';
    rp_sys_close(tasks);
    return is_last;
}

void rp_os_wait(_Atomic uint32_t *word, uint32_t value, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / RP_SECOND, timeout_ns % RP_SECOND};
    rp_syscall(SYS_futex, word, RP_FUTEX_WAIT | RP_FUTEX_PRIVATE_FLAG, value, &timeout);
}

void rp_os_wake(_Atomic uint32_t *word)
{
    rp_syscall(SYS_futex, word, RP_FUTEX_WAKE | RP_FUTEX_PRIVATE_FLAG, INT_MAX);
}

void rp_os_prepare_library(void)
{
    rp_libc_prepare();
}

/* The last thread's status becomes the process's, also when seccomp has killed all the others. */
static void end_as_main_thread_did(void)
{
    int status = rp_procfs_main_exit_status();
    if (WIFSIGNALED(status)) {
        uint64_t bit = RP_SIGNAL_BIT(WTERMSIG(status));
        rp_syscall(SYS_rt_sigaction, WTERMSIG(status), &(struct rp_kernel_action){0}, NULL,
                   sizeof bit);
        rp_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, NULL, sizeof bit);
        rp_syscall(SYS_tgkill, rp_sys_process_id(), thread_id, WTERMSIG(status));
    }
    rp_syscall(SYS_exit, WEXITSTATUS(status));
}

/*
 * A tick that waits for the host's thread to block finds it blocked too often. From Linux 6.12, a
 * short time slice lets this thread run as soon as it wakes, for no larger share of the CPU.
 */
void rp_own_thread_ask_for_prompt_wake_ups(bool is_filtered)
{
    /* With slack, this thread would wake together with the host's, and skew the ticks. */
    rp_syscall(SYS_prctl, PR_SET_TIMERSLACK, 1);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    /* A service's filter may well kill it for this call, as systemd's ~@resources does. */
    if (is_filtered || rp_syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SLICE_NS;
    rp_syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void *rp_own_thread_main(void *unused)
{
    rp_descriptors_make_private();
    thread_id = (int)rp_syscall(SYS_gettid);
    rp_syscall(SYS_prctl, PR_SET_NAME, RP_OWN_THREAD_NAME);
    rp_own_thread_ask_for_prompt_wake_ups(seccomp_mode != 0);
    bool is_awaited = thread_body();
    if (rp_libc_recount_thread(is_awaited))
        return unused;
    if (!is_awaited)
        end_as_main_thread_did();
    rp_syscall(SYS_exit, 0);
    return unused;
}

int rp_own_thread_create(void *(*run)(void *), size_t stack_size, sigset_t *callers_mask)
{
    /* All but the signals that the C library uses between its threads. */
    sigset_t all;
    sigfillset(&all);
    rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, callers_mask, NSIG / 8);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size + rp_libc_stack_overhead());
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    if (result == 0 && run == rp_own_thread_main)
        rp_libc_uncount_thread();
    rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, callers_mask, NULL, NSIG / 8);
    return -result;
}

int rp_os_start_thread(bool (*body)(void))
{
    if (rp_headroom_of_addresses() < STACK_SIZE + RP_HOSTS_RESERVE)
        return -ENOMEM;
    thread_body = body;
    thread_id = 0;
    seccomp_mode = rp_syscall(SYS_prctl, PR_GET_SECCOMP);
    sigset_t mask;
    return rp_own_thread_create(rp_own_thread_main, STACK_SIZE, &mask);
}

void rp_own_thread_await_end(int thread)
{
    int64_t deadline_ns = rp_monotonic_ns() + THREAD_END_PATIENCE_NS;
    uint32_t process = rp_sys_process_id();
    struct timespec pause = {0, 10 * RP_US};
    while (rp_syscall(SYS_tgkill, process, thread, 0) == 0 && rp_monotonic_ns() < deadline_ns)
        rp_syscall(SYS_nanosleep, &pause, NULL);
}

void rp_os_await_thread_end(void)
{
    rp_own_thread_await_end(thread_id);
}

struct capabilities {
    uint32_t effective, permitted, inheritable;
};

static bool read_capabilities(int thread, struct capabilities data[2])
{
    int32_t header[] = {CAPABILITY_VERSION_3, thread};
    return rp_syscall(SYS_capget, header, data) == 0;
}

bool rp_os_shares_privileges(void)
{
    struct capabilities caller[2] = {0}, sampler[2] = {0};
    return thread_id != 0 && read_capabilities(0, caller) &&
           read_capabilities(thread_id, sampler) && caller[0].effective == sampler[0].effective &&
           caller[1].effective == sampler[1].effective &&
           rp_syscall(SYS_prctl, PR_GET_SECCOMP) == seccomp_mode;
}

bool rp_os_may_write_here(void)
{
    /* A write past the limit raises SIGXFSZ, which only the sampler's thread blocks. */
    struct rlimit limit = {0};
    return rp_syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 &&
           limit.rlim_cur >= RP_MIB;
}
