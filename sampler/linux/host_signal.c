/* Most of this can run in a signal handler. */
#include "sampler/linux/host_signal.h"

#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"
#include "sampler/os.h"

#define SAVED_ACTIONS 8
#define HANDLER_ROOM (16 * RP_KIB) /* for the host's handler, beside its signal frame and ours */

/* Each change takes a fresh slot, so a handler on another thread never reads half of one. */
static struct sigaction host_actions[SAVED_ACTIONS];
static _Atomic unsigned next_slot, current_slot;
static void (*our_handler)(int, siginfo_t *, void *);
static bool has_stand_in;
static const int often_ignored[] = {SIGCHLD, SIGWINCH, SIGHUP};
/* A vfork child shares our memory, and must not change its parent's action. Zero after fork. */
static _Atomic uint32_t *owner;

static bool is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == our_handler;
}

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void remember(const struct sigaction *action)
{
    unsigned slot = ++next_slot % SAVED_ACTIONS;
    host_actions[slot] = *action;
    current_slot = slot;
}

/* As Go's does, whose stacks are too small for a signal frame. Ours cannot run there. */
static bool needs_alternate_stack(const struct sigaction *action)
{
    return is_handler(action) && (action->sa_flags & SA_ONSTACK) && (action->sa_flags & SA_SIGINFO);
}

/*
 * Every signal, the C library's own too: a jump or a cancellation must not abandon a half-written
 * sample. But a signal that is blocked is queued even if it is ignored, and cuts another thread's
 * wait short.
 */
static uint64_t handler_mask(void)
{
    uint64_t mask = ~(RP_SIGNAL_BIT(SIGKILL) | RP_SIGNAL_BIT(SIGSTOP));
    for (size_t i = 0; i < RP_COUNT(often_ignored); i++) {
        struct sigaction action;
        if (rp_libc_sigaction(often_ignored[i], NULL, &action) == 0 && !is_handler(&action))
            mask &= ~RP_SIGNAL_BIT(often_ignored[i]);
    }
    return mask;
}

/* False when the host's handler has to keep the signal. */
static bool take_over(void)
{
    const struct sigaction *host = &host_actions[current_slot];
    bool restarts = !is_handler(host) || (host->sa_flags & SA_RESTART);
    /* No SA_ONSTACK: a host's alternate stack may be smaller than a signal frame. */
    struct sigaction ours = {.sa_sigaction = our_handler,
                             .sa_flags = SA_SIGINFO | (restarts ? SA_RESTART : 0)};
    *(uint64_t *)&ours.sa_mask = handler_mask();
    struct sigaction old;
    if (rp_libc_sigaction(RP_SIGNAL, &ours, &old) != 0 || is_ours(&old))
        return true;
    if (needs_alternate_stack(&old)) {
        rp_libc_sigaction(RP_SIGNAL, &old, NULL);
        return false;
    }
    remember(&old);
    return !is_handler(&old) || take_over();
}

void rp_host_signal_forget_parent(void)
{
    if (owner)
        *owner = rp_sys_process_id();
}

bool rp_host_signal_install(void (*handler)(int, siginfo_t *, void *), bool is_wrapped)
{
    has_stand_in = is_wrapped;
    if (!owner) {
        our_handler = handler;
        owner = rp_os_map_per_process(sizeof *owner);
    }
    rp_host_signal_forget_parent();
    struct sigaction now;
    return rp_libc_sigaction(RP_SIGNAL, NULL, &now) == 0 && !needs_alternate_stack(&now) &&
           take_over();
}

enum rp_signal_owner rp_host_signal_check(void)
{
    struct sigaction now;
    if (rp_libc_sigaction(RP_SIGNAL, NULL, &now) != 0)
        return RP_SIGNAL_OURS;
    if (is_ours(&now) && (rp_signal_bits(&now.sa_mask) == handler_mask() || take_over()))
        return RP_SIGNAL_OURS;
    return is_handler(&now) ? RP_SIGNAL_HOSTS : RP_SIGNAL_NOBODYS;
}

void rp_host_signal_follow(int signal)
{
    for (size_t i = 0; i < RP_COUNT(often_ignored); i++)
        if (signal == often_ignored[i])
            rp_host_signal_check();
}

void rp_host_signal_restore_action(void)
{
    struct sigaction now;
    if (rp_libc_sigaction(RP_SIGNAL, NULL, &now) == 0 && is_ours(&now))
        rp_libc_sigaction(RP_SIGNAL, &host_actions[current_slot], NULL);
}

bool rp_host_signal_retake(void)
{
    return take_over();
}

bool rp_host_signal_exchange(const struct sigaction *action, struct sigaction *old)
{
    struct sigaction now, before = host_actions[current_slot];
    if (!owner || *owner != rp_sys_process_id() || rp_libc_sigaction(RP_SIGNAL, NULL, &now) != 0 ||
        !is_ours(&now))
        return false;
    if (action && needs_alternate_stack(action)) {
        rp_thread_hooks_yield_signal();
        rp_libc_sigaction(RP_SIGNAL, action, NULL);
    } else if (action) {
        remember(action);
        take_over();
    }
    if (old)
        *old = before;
    return true;
}

bool rp_host_signal_is_small_stack(size_t size)
{
    return size > 0 && size < 2 * getauxval(AT_MINSIGSTKSZ) + HANDLER_ROOM;
}

void rp_host_signal_shield_handlers(void)
{
    for (int signal = 1; signal < NSIG; signal++) {
        struct rp_kernel_action seen = {0}, replaced = {0};
        rp_syscall(SYS_rt_sigaction, signal, NULL, &seen, sizeof seen.mask);
        if (!(seen.flags & SA_ONSTACK) || (seen.mask & RP_SIGNAL_BIT(RP_SIGNAL)))
            continue;
        struct rp_kernel_action shielded = seen;
        shielded.mask |= RP_SIGNAL_BIT(RP_SIGNAL);
        /* If the host changed it in between, the host's stands. */
        if (rp_syscall(SYS_rt_sigaction, signal, &shielded, &replaced, sizeof seen.mask) == 0 &&
            memcmp(&replaced, &seen, sizeof seen) != 0)
            rp_syscall(SYS_rt_sigaction, signal, &replaced, NULL, sizeof seen.mask);
    }
}

static void send_again(const siginfo_t *info)
{
    long task = rp_syscall(SYS_gettid);
    /* Only a thread that names itself may pass on a signal with its sender intact. */
    if (info->si_code == SI_TKILL)
        rp_syscall(SYS_rt_tgsigqueueinfo, rp_sys_process_id(), task, info->si_signo, info);
    else
        rp_syscall(SYS_rt_sigqueueinfo, task, info->si_signo, info);
}

/* Takes the signal if it is pending. True if it was, and was no sample. */
static bool take_pending(int signal, siginfo_t *info)
{
    uint64_t bit = RP_SIGNAL_BIT(signal);
    return rp_syscall(SYS_rt_sigtimedwait, &bit, info, &(struct timespec){0}, sizeof bit) ==
               signal &&
           !rp_signal_is_sample(info);
}

void rp_host_signal_drop_sample(int signal)
{
    siginfo_t waiting = {0};
    if (take_pending(signal, &waiting))
        send_again(&waiting);
}

/* Leaves the signal pending, for sigwait, a signalfd, another thread or a later unblocking. */
static void hold(const siginfo_t *info, ucontext_t *context)
{
    sigaddset(&context->uc_sigmask, RP_SIGNAL);
    /* From here on a sample would be pending too, where the host could see it. */
    if (owner && *owner == rp_sys_process_id())
        rp_thread_hooks_mute(rp_signal_bits(&context->uc_sigmask));
    /* The kernel would merge the host's signal into a sample that is pending already. */
    siginfo_t waiting = {0};
    bool has_another = take_pending(RP_SIGNAL, &waiting);
    send_again(info);
    if (has_another)
        send_again(&waiting);
}

void rp_host_signal_deliver(int signal, siginfo_t *info, void *context)
{
    uint64_t mask = context ? rp_signal_bits(&((ucontext_t *)context)->uc_sigmask) : 0;
    /* If it is blocked for real and arrived all the same, a call such as ppoll let it in. */
    if (info && has_stand_in && (mask & RP_SIGNAL_BIT(RP_STAND_IN_SIGNAL)) &&
        !(mask & RP_SIGNAL_BIT(RP_SIGNAL))) {
        hold(info, context);
        return;
    }
    struct sigaction host = host_actions[current_slot];
    if (!is_handler(&host))
        return;
    if (host.sa_flags & SA_RESETHAND)
        remember(&(struct sigaction){.sa_handler = SIG_DFL});
    mask |= rp_signal_bits(&host.sa_mask);
    if (!(host.sa_flags & SA_NODEFER))
        mask |= RP_SIGNAL_BIT(has_stand_in ? RP_STAND_IN_SIGNAL : RP_SIGNAL);
    if (context)
        rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    if (host.sa_flags & SA_SIGINFO)
        host.sa_sigaction(signal, info, context);
    else
        host.sa_handler(signal);
}
