/* The stub's signal handler. It is also the only place in which the stub hears the observer. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/random.h"
#include "sampler/labels.h"
#include "sampler/linux/handler.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/timer.h"
#include "sdk/stub/stub.h"

#define REDRAW_SAMPLES 25
#define PATIENCE_NS (3 * RP_SECOND)

/* Only librumprof gives a thread labels. */
size_t rp_labels_snapshot_own(char *snapshot) /* NOLINT(readability-non-const-parameter) */
{
    (void)snapshot;
    return 0;
}

/* Until it is reaped, which under --exec is never, it still takes signals but has no memory. */
static bool has_ended(int process)
{
    char byte;
    struct iovec local = {&byte, 1}, nowhere = {NULL, 1};
    return rp_syscall(SYS_kill, process, 0) == -ESRCH ||
           rp_syscall(SYS_process_vm_readv, process, &local, 1, &nowhere, 1, 0) == -ESRCH;
}

static int64_t wanted_period(struct rp_stub_page *page)
{
    if (page->unheard_signals++ == 0)
        rp_stub->unheard_since_ns = rp_monotonic_ns();
    int64_t period_ns = page->period_ns;
    if (period_ns < 0 || !rp_stub_is_unheard(page, PATIENCE_NS))
        return period_ns;
    bool is_gone = rp_stub->observer_id > 0 && has_ended(rp_stub->observer_id);
    return is_gone ? RP_STUB_PERIOD_NEVER : RP_STUB_PERIOD_OFF;
}

/* One period may pick the same few ticks of a loop. Arming anew forgets undelivered expiries. */
static bool needs_arming(int64_t period_ns, int64_t wanted_ns, int overruns)
{
    int64_t difference_ns = period_ns > wanted_ns ? period_ns - wanted_ns : wanted_ns - period_ns;
    return 4 * difference_ns > wanted_ns ||
           (period_ns > 0 && overruns == 0 &&
            rp_mix64((uint64_t)rp_monotonic_ns()) % REDRAW_SAMPLES == 0);
}

static void take_expiry(struct rp_stub_page *page, const siginfo_t *info, const ucontext_t *context)
{
    if (rp_stub->vfork_thread && rp_stub->vfork_thread == (uintptr_t)pthread_self())
        rp_stub->vfork_thread = 0;
    int64_t wanted_ns = wanted_period(page), period_ns = rp_stub_timer_period(info->si_timerid);
    if (wanted_ns < 0)
        rp_stub_stop(RP_STUB_UNWANTED);
    if (wanted_ns < 0 || period_ns < 0)
        return;
    bool is_proved = rp_stub->awaited_proof == 0 || rp_stub->awaited_proof == page->proof;
    if (wanted_ns > 0 && is_proved && rp_stub_make_room(page)) {
        uint64_t generation = rp_stub_list_modules(page);
        if (period_ns > 0)
            rp_handler_take_sample(info, context, generation, (int)rp_syscall(SYS_gettid),
                                   period_ns);
    }
    if (needs_arming(period_ns, wanted_ns, info->si_overrun))
        rp_stub_arm(info->si_timerid, wanted_ns);
    if (wanted_ns > 0 && rp_stub->has_slow_timers &&
        atomic_exchange(&rp_stub->has_slow_timers, false))
        rp_stub_arm_all(wanted_ns);
    if (rp_stub->spare_users > 0 && rp_spare_has_seen_terminal(page))
        rp_stub_delete_spare_timers();
    if (is_proved && page->has_requests && atomic_exchange(&page->has_requests, 0))
        rp_stub_serve_requests(page);
}

void rp_stub_handle_signal(int signal, siginfo_t *info, void *context)
{
    bool is_sample = info && rp_signal_is_sample(info);
    if (!is_sample && signal != RP_SPARE_SIGNAL) {
        rp_host_signal_deliver(signal, info, context);
    } else if (rp_stub_enter()) {
        struct rp_stub_page *page = rp_stub_live_page();
        if (!is_sample)
            rp_spare_give_up(context);
        else if (page)
            take_expiry(page, info, context);
        rp_handler_finish(signal, context);
        rp_stub_leave();
    }
}
