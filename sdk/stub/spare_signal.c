/*
 * A thread that keeps the host's own RP_SIGNAL pending has to block it for real, and so its timer
 * sends RP_SPARE_SIGNAL instead. The stub's handler has that signal only while such a timer exists,
 * and only while nobody else has a use for it. Most of this can run in a signal handler.
 */
#include <stdatomic.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "sampler/linux/life_event.h"
#include "sampler/linux/signals.h"
#include "sdk/preload/wrappers.h"
#include "sdk/stub/stub.h"

#define RESTORING (-1) /* in place of the count of users */
#define NO_SESSION (-1)

/* A forked child inherits all of these. */
static struct rp_kernel_action host_action;
static _Atomic bool was_installed, was_sent;
static long session_with_terminal = NO_SESSION;

void rp_spare_note_terminal(void)
{
    session_with_terminal = RP_MAX(rp_syscall(SYS_getsid, 0), 0);
}

bool rp_spare_has_seen_terminal(const struct rp_stub_page *page)
{
    uint32_t seen = page->terminal;
    return seen == RP_STUB_TERMINAL_AS_MEMBER ? rp_syscall(SYS_getsid, 0) != rp_stub->id
                                              : seen != RP_STUB_NO_TERMINAL;
}

/* A new session begins without one, and the observer sees whether it gains one. */
static bool may_have_terminal(const struct rp_stub_page *page)
{
    return rp_spare_has_seen_terminal(page) ||
           (session_with_terminal != NO_SESSION &&
            RP_MAX(rp_syscall(SYS_getsid, 0), 0) == session_with_terminal);
}

static struct rp_kernel_action action_of(int signal)
{
    struct rp_kernel_action action = {.handler = (uint64_t)SIG_ERR};
    rp_syscall(SYS_rt_sigaction, signal, NULL, &action, sizeof action.mask);
    return action;
}

static bool set_action(const struct rp_kernel_action *action)
{
    return rp_syscall(SYS_rt_sigaction, RP_SPARE_SIGNAL, action, NULL, sizeof action->mask) == 0;
}

static bool is_ours(struct rp_kernel_action action)
{
    return action.handler == (uint64_t)rp_stub_handle_signal;
}

/* The default action also discards the samples that are still pending. */
void rp_spare_restore_action(void)
{
    if (was_installed && is_ours(action_of(RP_SPARE_SIGNAL)))
        set_action(&host_action);
}

/* A copy of our other action, in place of the default one only: SIG_IGN has to outlast exec. */
static bool install(void)
{
    struct rp_kernel_action now = action_of(RP_SPARE_SIGNAL), ours = action_of(RP_SIGNAL);
    if (!is_ours(ours) || (!is_ours(now) && now.handler != (uint64_t)SIG_DFL))
        return false;
    if (!is_ours(now))
        host_action = now;
    was_installed = true;
    ours.flags |= SA_RESTART;
    return set_action(&ours);
}

void rp_spare_release(void)
{
    int users = rp_stub->spare_users;
    while (!atomic_compare_exchange_weak(&rp_stub->spare_users, &users,
                                         users == 1 ? RESTORING : users - 1)) {
    }
    if (users == 1) {
        rp_spare_restore_action();
        rp_stub->spare_users = 0;
    }
}

bool rp_spare_acquire(const struct rp_stub_page *page)
{
    if (was_sent || rp_wrappers_have_small_stack() || may_have_terminal(page))
        return false;
    int users = rp_stub->spare_users;
    do {
        if (users == RESTORING)
            return false;
    } while (!atomic_compare_exchange_weak(&rp_stub->spare_users, &users, users + 1));
    if (rp_stub->spare_lenders == 0 && install())
        return true;
    rp_spare_release();
    return false;
}

void rp_spare_renew_handler(void)
{
    if (rp_stub->spare_users <= 0 || !rp_stub_is_own_process())
        return;
    uint64_t mask = rp_signals_block_all();
    if (rp_spare_acquire(rp_stub->page))
        rp_spare_release();
    rp_signals_set_mask(mask);
}

void rp_spare_give_up(const ucontext_t *context)
{
    if (rp_stub_is_own_process()) {
        was_sent = true;
        rp_stub_delete_spare_timers();
        if (context)
            rp_stub_unmute(rp_signal_bits(&context->uc_sigmask));
    } else {
        rp_spare_restore_action();
    }
}

/* Another thread may be halfway through making or deleting one. */
static void await_no_users(void)
{
    uint64_t mask = rp_signals_block_all();
    int64_t deadline_ns = rp_monotonic_ns() + RP_STUB_PATIENCE_NS;
    rp_stub_delete_spare_timers();
    while (rp_stub->spare_users != 0 && rp_monotonic_ns() < deadline_ns) {
        rp_syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50 * RP_US}, NULL);
        rp_stub_delete_spare_timers();
    }
    rp_signals_set_mask(mask);
}

bool rp_lend_spare_signal(int signal)
{
    if (signal != RP_SPARE_SIGNAL || !rp_stub || !rp_stub_enter())
        return false;
    rp_stub->spare_lenders++;
    if (rp_stub->spare_users != 0 && rp_stub_is_own_process())
        await_no_users();
    /* A child of vfork or of a raw clone has the handler without a timer. */
    rp_spare_restore_action();
    return true;
}

void rp_reclaim_spare_signal(void)
{
    rp_stub->spare_lenders--;
    rp_stub_leave();
    rp_after_mask_change();
}
