/* Keeps the sampler's signal open and ours, while the host sees what it asked for. */
#include <errno.h>
#include <stdatomic.h>

#include "sdk/preload/preload.h"

/*
 * A sample taken in a handler puts a second signal frame on that handler's stack. Once a thread has
 * a small alternate stack, the signals in `shielded` are therefore handled with ours blocked.
 */
static _Atomic bool has_small_stack;
static _Atomic uint64_t shielded;

/* A set made by sigfillset, which names the stand-in without meaning it. */
static bool is_nearly_full(const sigset_t *set)
{
    return __builtin_popcountll(*(const uint64_t *)set) > 32;
}

void rp_mask_to_kernel(sigset_t *set, bool unblocks)
{
    if (sigismember(set, rp_profiler->signal)) {
        sigaddset(set, rp_profiler->stand_in_signal);
        if (!unblocks)
            sigdelset(set, rp_profiler->signal);
    } else if (is_nearly_full(set)) {
        sigdelset(set, rp_profiler->stand_in_signal);
    }
}

static void to_host(sigset_t *set)
{
    if (!sigismember(set, rp_profiler->stand_in_signal))
        return;
    sigaddset(set, rp_profiler->signal);
    if (!is_nearly_full(set))
        sigdelset(set, rp_profiler->stand_in_signal);
}

static int change_mask(int (*change)(int, const sigset_t *, sigset_t *), int how,
                       const sigset_t *set, sigset_t *old)
{
    if (!rp_profiler)
        return change(how, set, old);
    sigset_t real;
    if (set) {
        real = *set;
        rp_mask_to_kernel(&real, how == SIG_UNBLOCK);
    }
    int result = change(how, set ? &real : NULL, old);
    if (result == 0 && old)
        to_host(old);
    return result;
}

RP_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(RP_NEXT(sigprocmask), how, set, old);
}

RP_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(RP_NEXT(pthread_sigmask), how, set, old);
}

static int change_other_action(int signal, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction real;
    bool shields = action && (action->sa_flags & SA_ONSTACK) && has_small_stack;
    if (action) {
        real = *action;
        rp_mask_to_kernel(&real.sa_mask, false);
        if (shields)
            sigaddset(&real.sa_mask, rp_profiler->signal);
    }
    if (RP_NEXT(sigaction)(signal, action ? &real : NULL, old) != 0)
        return -1;
    uint64_t bit = UINT64_C(1) << (signal - 1);
    uint64_t before = !action   ? shielded
                      : shields ? atomic_fetch_or(&shielded, bit)
                                : atomic_fetch_and(&shielded, ~bit);
    if (old) {
        if (before & bit)
            sigdelset(&old->sa_mask, rp_profiler->signal);
        to_host(&old->sa_mask);
    }
    return 0;
}

RP_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    if (rp_profiler && signal != rp_profiler->signal)
        return change_other_action(signal, action, old);
    if (rp_profiler && rp_profiler->exchange_action(action, old))
        return 0;
    return RP_NEXT(sigaction)(signal, action, old);
}

RP_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    if (RP_NEXT(sigaltstack)(stack, old) != 0)
        return -1;
    if (!rp_profiler || !stack || (stack->ss_flags & SS_DISABLE) ||
        !rp_profiler->is_small_stack(stack->ss_size) || atomic_exchange(&has_small_stack, true))
        return 0;
    int saved_errno = errno;
    struct sigaction action;
    for (int signal = 1; signal < NSIG; signal++)
        if (sigaction(signal, NULL, &action) == 0 && (action.sa_flags & SA_ONSTACK))
            sigaction(signal, &action, NULL);
    errno = saved_errno;
    return 0;
}

static sighandler_t change_handler(sighandler_t (*change)(int, sighandler_t), int flags, int signal,
                                   sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    if (rp_profiler && !(flags & SA_NODEFER))
        sigaddset(&action.sa_mask, rp_profiler->signal);
    if (rp_profiler && signal == rp_profiler->signal && handler != SIG_ERR &&
        rp_profiler->exchange_action(&action, &old))
        return old.sa_handler;
    return change(signal, handler);
}

RP_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return change_handler(RP_NEXT(signal), SA_RESTART, number, handler);
}

RP_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return change_handler(RP_NEXT(sysv_signal), (int)(SA_RESETHAND | SA_NODEFER), number, handler);
}

/* What `signal` is called in a program compiled as strict ISO C. */
RP_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return sysv_signal(number, handler);
}
