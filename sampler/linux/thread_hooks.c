#include "sampler/linux/thread_hooks.h"
#include <pthread.h>

#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/random.h"
#include "sampler/linux/life_event.h"
#include "sampler/linux/stack_bounds.h"
#include "sampler/linux/timer.h"

/* The value under this key: these flags, and above them the thread's timer plus 1. */
enum { IS_FOLLOWED = 1, IS_EXITING = 2, TIMER_SHIFT = 2 };
static pthread_key_t key;
static bool has_key, has_stand_in;
static _Atomic int64_t timer_period_ns;
/* By thread id, which is in the upper half. A collision only costs the earlier thread its entry. */
static _Atomic uint64_t lent_timers[512];

static int timer_in(const void *value)
{
    return (int)((uintptr_t)value >> TIMER_SHIFT) - 1;
}

static void report_exit(void *value)
{
    /* Asks for a second round, so that the host's own destructors are counted. */
    if (!((uintptr_t)value & IS_EXITING)) {
        pthread_setspecific(key, (void *)((uintptr_t)value | IS_EXITING));
        return;
    }
    uint64_t mask = rp_signals_block_all();
    struct rp_life_event *life = rp_life_event_begin(RP_EVENT_EXIT, 0);
    if (life) {
        /* Here, since each timer takes one of the user's slots for pending signals. */
        life->timer = timer_in(value);
        rp_timer_delete(life->timer);
        rp_queue_commit(&life->event, sizeof *life);
    }
    rp_signals_set_mask(mask);
}

/* Our handler never has this flag. For the host's, a thread must block the signal for real. */
static bool is_signal_yielded(void)
{
    struct rp_kernel_action action = {0};
    rp_syscall(SYS_rt_sigaction, RP_SIGNAL, NULL, &action, sizeof action.mask);
    return action.flags & SA_ONSTACK;
}

static void report_birth(uint64_t start_routine, uint64_t bounds, bool is_older, bool defers_timer)
{
    uint64_t mask = rp_signals_block_all();
    if (has_stand_in && (mask & RP_SIGNAL_BIT(RP_SIGNAL)) && !is_signal_yielded())
        mask = rp_mask_with_stand_in(mask);
    struct rp_life_event *life = rp_life_event_begin(RP_EVENT_BIRTH, 0);
    int timer = -1;
    if (life) {
        int64_t period_ns = timer_period_ns;
        bool may_have_timer = period_ns > 0 && !(mask & RP_SIGNAL_BIT(RP_SIGNAL));
        life->defers_timer = may_have_timer && defers_timer;
        if (may_have_timer && !defers_timer)
            timer = rp_timer_create(life->task, bounds, RP_SIGNAL);
        if (timer >= 0)
            life->period_ns = rp_timer_arm(timer, period_ns, rp_mix64((uint64_t)life->time_ns));
        life->timer = timer = RP_MAX(timer, -1);
        life->start_routine = start_routine;
        life->bounds = bounds;
        life->is_older = is_older;
        rp_queue_commit(&life->event, sizeof *life);
    }
    if (has_key)
        pthread_setspecific(key, (void *)((uintptr_t)(timer + 1) << TIMER_SHIFT | IS_FOLLOWED));
    rp_signals_set_mask(mask);
}

void rp_thread_hooks_prepare(bool is_wrapped)
{
    if (rp_main_stack_bounds() != 0)
        return;
    has_key = pthread_key_create(&key, report_exit) == 0;
    has_stand_in = is_wrapped;
    rp_stack_bounds_prepare();
}

void rp_thread_hooks_forget_parent(void)
{
    if (has_key)
        pthread_setspecific(key, NULL);
    /* Reading first spares the child a copy of the page. */
    for (size_t i = 0; i < RP_COUNT(lent_timers); i++)
        if (lent_timers[i] != 0)
            lent_timers[i] = 0;
}

void rp_thread_hooks_adopt_caller(bool defers_timer)
{
    report_birth(0, rp_main_stack_bounds(), true, defers_timer);
}

void rp_thread_hooks_set_period(int64_t period_ns)
{
    timer_period_ns = period_ns;
}

void rp_thread_hooks_begin(uint64_t start_routine, size_t stack_size)
{
    report_birth(start_routine, rp_stack_bounds_of_new_thread(stack_size), false, false);
}

void rp_thread_hooks_lend_timer(int task, int timer)
{
    lent_timers[(size_t)task % RP_COUNT(lent_timers)] = (uint64_t)task << 32 | (uint32_t)timer;
}

void rp_thread_hooks_mute(uint64_t mask)
{
    (void)mask;
    uint64_t task = (uint64_t)rp_syscall(SYS_gettid);
    uint64_t lent = lent_timers[task % RP_COUNT(lent_timers)];
    if (lent >> 32 == task)
        rp_timer_delete((int)lent);
    if (has_key)
        rp_timer_delete(timer_in(pthread_getspecific(key)));
}

void rp_thread_hooks_yield_signal(void)
{
    timer_period_ns = 0;
    rp_thread_hooks_mute(UINT64_MAX);
}
