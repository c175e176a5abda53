/* Keeps the sampler's signal open and ours, while the host sees what it asked for. */
#include <errno.h>
#include <stdatomic.h>

#include "sampler/linux/signals.h"
#include "sdk/preload/wrappers.h"

/*
 * A sample taken in a handler puts a second signal frame on that handler's stack. Once a thread has
 * a small alternate stack, the signals in `shielded` are therefore handled with ours blocked.
 */
static _Atomic bool has_small_stack;
static _Atomic uint64_t shielded;

void rp_mask_to_kernel(const struct rp_preload_interface *profiler, sigset_t *set, bool unblocks)
{
    if (sigismember(set, profiler->signal)) {
        sigaddset(set, profiler->stand_in_signal);
        if (!unblocks)
            sigdelset(set, profiler->signal);
    } else if (rp_mask_is_nearly_full(rp_signal_bits(set))) {
        sigdelset(set, profiler->stand_in_signal);
    }
}

static void to_host(const struct rp_preload_interface *profiler, sigset_t *set)
{
    if (!sigismember(set, profiler->stand_in_signal))
        return;
    sigaddset(set, profiler->signal);
    if (!rp_mask_is_nearly_full(rp_signal_bits(set)))
        sigdelset(set, profiler->stand_in_signal);
}

static int change_mask(int (*change)(int, const sigset_t *, sigset_t *), int how,
                       const sigset_t *set, sigset_t *old)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (!profiler)
        return change(how, set, old);
    sigset_t real;
    if (set) {
        real = *set;
        rp_mask_to_kernel(profiler, &real, how == SIG_UNBLOCK);
    }
    int result = change(how, set ? &real : NULL, old);
    if (result == 0 && old)
        to_host(profiler, old);
    if (set)
        rp_after_mask_change();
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

static int change_other_action(const struct rp_preload_interface *profiler, int signal,
                               const struct sigaction *action, struct sigaction *old)
{
    struct sigaction real;
    bool shields = action && (action->sa_flags & SA_ONSTACK) && has_small_stack;
    if (action) {
        real = *action;
        rp_mask_to_kernel(profiler, &real.sa_mask, false);
        if (shields)
            sigaddset(&real.sa_mask, profiler->signal);
    }
    if (RP_NEXT(sigaction)(signal, action ? &real : NULL, old) != 0)
        return -1;
    if (action)
        rp_after_action_change(signal);
    uint64_t bit = RP_SIGNAL_BIT(signal);
    uint64_t before = !action   ? shielded
                      : shields ? atomic_fetch_or(&shielded, bit)
                                : atomic_fetch_and(&shielded, ~bit);
    if (old) {
        if (before & bit)
            sigdelset(&old->sa_mask, profiler->signal);
        to_host(profiler, &old->sa_mask);
    }
    return 0;
}

RP_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (profiler && signal != profiler->signal)
        return change_other_action(profiler, signal, action, old);
    if (profiler && profiler->exchange_action(action, old))
        return 0;
    return RP_NEXT(sigaction)(signal, action, old);
}

RP_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (RP_NEXT(sigaltstack)(stack, old) != 0)
        return -1;
    if (!profiler || !stack || (stack->ss_flags & SS_DISABLE) ||
        !profiler->is_small_stack(stack->ss_size) || atomic_exchange(&has_small_stack, true))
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
    const struct rp_preload_interface *profiler = rp_profiler;
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    if (profiler && !(flags & SA_NODEFER))
        sigaddset(&action.sa_mask, profiler->signal);
    if (profiler && signal == profiler->signal && handler != SIG_ERR &&
        profiler->exchange_action(&action, &old))
        return old.sa_handler;
    sighandler_t before = change(signal, handler);
    if (profiler)
        rp_after_action_change(signal);
    return before;
}

RP_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return change_handler(RP_NEXT(signal), SA_RESTART, number, handler);
}

RP_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return change_handler(RP_NEXT(__sysv_signal), (int)(SA_RESETHAND | SA_NODEFER), number,
                          handler);
}

/* What `signal` is called in a program compiled as strict ISO C. */
RP_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return sysv_signal(number, handler);
}
