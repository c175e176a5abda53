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
/* Of those that were set up before there was a profiler to judge them. */
static _Atomic size_t smallest_early_stack = SIZE_MAX;

/* It outlasts `rp_profiler`, as masks that hold the stand-in do. */
static const struct rp_preload_interface *_Atomic served;
/* Only a hint, since a vfork child may set it. It spares most hosts the question. */
static _Atomic bool may_have_yielded;

static bool has_hosts_handler(const struct rp_preload_interface *profiler)
{
    struct sigaction action;
    return !profiler->exchange_action(NULL, NULL) &&
           RP_NEXT(sigaction)(profiler->signal, NULL, &action) == 0 &&
           action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/* Whether the kernel gives the signal straight to the host, for whom no stand-in then blocks it. */
static bool has_yielded(void)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    return !profiler || (may_have_yielded && has_hosts_handler(profiler));
}

void rp_mask_to_kernel(const struct rp_preload_interface *profiler, sigset_t *set, bool unblocks)
{
    if (!sigismember(set, profiler->signal)) {
        if (rp_mask_is_nearly_full(rp_signal_bits(set)))
            sigdelset(set, profiler->stand_in_signal);
    } else if (unblocks) {
        sigaddset(set, profiler->stand_in_signal);
    } else if (!has_yielded()) {
        sigaddset(set, profiler->stand_in_signal);
        sigdelset(set, profiler->signal);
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

/*
 * No other thread can mend the caller's mask, so that waits for a call such as this. The stand-in
 * stays, since by now the host may mean it.
 */
static void block_for_real(const struct rp_preload_interface *profiler, rp_mask_function *change)
{
    sigset_t mask;
    sigemptyset(&mask);
    if (change(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, profiler->stand_in_signal) &&
        sigaddset(&mask, profiler->signal) == 0)
        change(SIG_SETMASK, &mask, NULL);
}

int rp_change_mask(rp_mask_function *change, int how, const sigset_t *set, sigset_t *old)
{
    const struct rp_preload_interface *profiler = served;
    if (!profiler)
        return change(how, set, old);
    /* A caller's sets may be as small as the kernel's. */
    sigset_t real, before;
    sigemptyset(&real);
    sigemptyset(&before);
    if (set) {
        *(uint64_t *)&real = rp_signal_bits(set);
        rp_mask_to_kernel(profiler, &real, how == SIG_UNBLOCK);
        if (how != SIG_UNBLOCK)
            rp_before_blocking(&real);
    }
    if (!old)
        old = &before;
    int result = change(how, set ? &real : NULL, old);
    if (result != 0)
        return result;
    if (sigismember(old, profiler->stand_in_signal) && !sigismember(old, profiler->signal) &&
        has_yielded())
        block_for_real(profiler, change);
    to_host(profiler, old);
    rp_after_mask_change();
    return 0;
}

RP_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return rp_change_mask(RP_NEXT(sigprocmask), how, set, old);
}

RP_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return rp_change_mask(RP_NEXT(pthread_sigmask), how, set, old);
}

static int change_other_action(const struct rp_preload_interface *profiler, int signal,
                               const struct sigaction *action, struct sigaction *old)
{
    struct sigaction real;
    bool shields = action && (action->sa_flags & SA_ONSTACK) && has_small_stack;
    if (action) {
        real = *action;
        rp_mask_to_kernel(profiler, &real.sa_mask, false);
        shields = shields && !sigismember(&real.sa_mask, profiler->signal);
        if (shields)
            sigaddset(&real.sa_mask, profiler->signal);
    }
    bool is_lent = rp_lend_spare_signal(signal);
    int result = RP_NEXT(sigaction)(signal, action ? &real : NULL, old);
    if (is_lent)
        rp_reclaim_spare_signal();
    if (result != 0)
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

/* Installs anew each handler whose mask may have to be another now. */
static void renew_handlers(const struct rp_preload_interface *profiler)
{
    int saved_errno = errno;
    struct sigaction action;
    for (int signal = 1; signal < NSIG; signal++)
        if (signal != profiler->signal &&
            change_other_action(profiler, signal, NULL, &action) == 0 &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
            ((action.sa_flags & SA_ONSTACK) || sigismember(&action.sa_mask, profiler->signal)))
            change_other_action(profiler, signal, &action, NULL);
    errno = saved_errno;
}

static void note_stack(const struct rp_preload_interface *profiler, size_t size)
{
    if (profiler->is_small_stack(size) && !atomic_exchange(&has_small_stack, true))
        renew_handlers(profiler);
}

bool rp_wrappers_have_small_stack(void)
{
    return has_small_stack;
}

void rp_wrappers_serve(const struct rp_preload_interface *profiler)
{
    if (rp_profiler == profiler)
        return;
    served = profiler;
    rp_profiler = profiler;
    if (has_hosts_handler(profiler))
        may_have_yielded = true;
    note_stack(profiler, smallest_early_stack);
}

void rp_wrappers_restore_masks(void)
{
    renew_handlers(served);
    sigset_t mask;
    sigemptyset(&mask);
    RP_NEXT(pthread_sigmask)(SIG_BLOCK, NULL, &mask);
    to_host(served, &mask);
    RP_NEXT(pthread_sigmask)(SIG_SETMASK, &mask, NULL);
    rp_after_mask_change();
}

void rp_wrappers_follow_action(int signal)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (!profiler || signal != profiler->signal || !has_hosts_handler(profiler))
        return;
    may_have_yielded = true;
    rp_wrappers_restore_masks();
}

RP_EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    const struct rp_preload_interface *profiler = served;
    if (profiler && signal != profiler->signal)
        return change_other_action(profiler, signal, action, old);
    int result = profiler && rp_profiler && profiler->exchange_action(action, old)
                     ? 0
                     : RP_NEXT(sigaction)(signal, action, old);
    if (action)
        rp_wrappers_follow_action(signal);
    return result;
}

RP_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    if (RP_NEXT(sigaltstack)(stack, old) != 0)
        return -1;
    if (!stack || (stack->ss_flags & SS_DISABLE))
        return 0;
    const struct rp_preload_interface *profiler = rp_profiler;
    if (profiler)
        note_stack(profiler, stack->ss_size);
    else if (stack->ss_size < smallest_early_stack)
        smallest_early_stack = stack->ss_size;
    return 0;
}

/* musl declares neither. */
sighandler_t __sysv_signal(int number, sighandler_t handler);
sighandler_t sysv_signal(int number, sighandler_t handler);

static sighandler_t change_handler(sighandler_t (*change)(int, sighandler_t), int flags, int signal,
                                   sighandler_t handler)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    /* musl's signal, which is also its __sysv_signal, leaves the mask empty. */
    if (profiler && !(flags & SA_NODEFER) && change != RP_NEXT(__sysv_signal))
        sigaddset(&action.sa_mask, profiler->signal);
    if (profiler && signal == profiler->signal && handler != SIG_ERR &&
        profiler->exchange_action(&action, &old))
        return old.sa_handler;
    bool is_lent = rp_lend_spare_signal(signal);
    sighandler_t before = change(signal, handler);
    if (is_lent)
        rp_reclaim_spare_signal();
    if (profiler)
        rp_after_action_change(signal);
    rp_wrappers_follow_action(signal);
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
