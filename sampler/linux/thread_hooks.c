#include "sampler/linux/thread_hooks.h"
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/random.h"
#include "sampler/linux/events.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/timer.h"

/* The kernel keeps other mappings at least 128 MiB away from the main stack. */
#define MAIN_STACK_REACH (64 * RP_MIB)
#define START_FRAMES_SIZE (2 * RP_KIB) /* libc's frames, and a sanitizer's, above ours */

/* The value under this key: these flags, and above them the thread's timer plus 1. */
enum { IS_FOLLOWED = 1, IS_EXITING = 2, TIMER_SHIFT = 2 };
static pthread_key_t key;
static bool has_key, has_stand_in;
static _Atomic int64_t timer_period_ns;
static uint64_t main_bounds;
static _Atomic bool has_guarded_stack;
/* By thread id, which is in the upper half. A collision only costs the earlier thread its entry. */
static _Atomic uint64_t lent_timers[512];

static int timer_in(const void *value)
{
    return (int)((uintptr_t)value >> TIMER_SHIFT) - 1;
}

static struct rp_life_event *begin_event(enum rp_event_kind kind)
{
    struct rp_life_event *life = rp_queue_reserve(sizeof *life);
    if (!life)
        return NULL;
    *life = (struct rp_life_event){
        .event = {life->event.size, kind},
        .task = (int)rp_syscall(SYS_gettid),
        .timer = -1,
    };
    rp_syscall(SYS_prctl, PR_GET_NAME, life->name);
    life->cpu_ns = rp_thread_cpu_ns(0);
    life->time_ns = rp_monotonic_ns();
    return life;
}

/* A host's handler that jumped away would leave the event unfinished, and the queue stuck. */
static uint64_t block_signals(void)
{
    uint64_t all = UINT64_MAX, before = 0;
    rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    return before;
}

static void set_signal_mask(uint64_t mask)
{
    rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

static void report_exit(void *value)
{
    /* Asks for a second round, so that the host's own destructors are counted. */
    if (!((uintptr_t)value & IS_EXITING)) {
        pthread_setspecific(key, (void *)((uintptr_t)value | IS_EXITING));
        return;
    }
    uint64_t mask = block_signals();
    struct rp_life_event *life = begin_event(RP_EVENT_EXIT);
    if (life) {
        /* Here, since each timer takes one of the user's slots for pending signals. */
        life->timer = timer_in(value);
        rp_timer_delete(life->timer);
        rp_queue_commit(&life->event, sizeof *life);
    }
    set_signal_mask(mask);
}

static void report_birth(uint64_t start_routine, uint64_t bounds, bool is_older)
{
    const uint64_t signal_bit = RP_SIGNAL_BIT(RP_SIGNAL);
    uint64_t mask = block_signals();
    if (has_stand_in && (mask & signal_bit))
        mask = (mask & ~signal_bit) | RP_SIGNAL_BIT(RP_STAND_IN_SIGNAL);
    struct rp_life_event *life = begin_event(RP_EVENT_BIRTH);
    int timer = -1;
    if (life) {
        int64_t period_ns = timer_period_ns;
        if (period_ns > 0 && !(mask & signal_bit))
            timer = rp_timer_create(life->task, bounds);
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
    set_signal_mask(mask);
}

uint64_t rp_main_stack_bounds(void)
{
    return main_bounds;
}

void rp_thread_hooks_prepare(bool is_wrapped)
{
    if (main_bounds != 0)
        return;
    has_key = pthread_key_create(&key, report_exit) == 0;
    has_stand_in = is_wrapped;
    /* The kernel's random bytes lie on that stack, above every frame. */
    uint64_t high = getauxval(AT_RANDOM);
    struct rlimit limit = {0};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    main_bounds = rp_bounds_pack(high - RP_MIN(limit.rlim_cur, MAIN_STACK_REACH), high);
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

void rp_thread_hooks_adopt_caller(void)
{
    report_birth(0, main_bounds, true);
}

void rp_thread_hooks_set_period(int64_t period_ns)
{
    timer_period_ns = period_ns;
}

void rp_thread_hooks_begin(uint64_t start_routine, size_t stack_size)
{
    uint64_t low = rp_libc_stack_bottom(stack_size), top = rp_libc_stack_top();
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    bool is_as_expected = low < here && here < top;
    report_birth(start_routine,
                 is_as_expected ? rp_bounds_pack(low, RP_MIN(top, here + START_FRAMES_SIZE))
                                : RP_BOUNDS_UNKNOWN,
                 false);
}

void rp_thread_hooks_lend_timer(int task, int timer)
{
    lent_timers[(size_t)task % RP_COUNT(lent_timers)] = (uint64_t)task << 32 | (uint32_t)timer;
}

void rp_thread_hooks_guard(uint64_t address)
{
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    uint64_t high =
        rp_bounds_hold(main_bounds, here) ? rp_bounds_high(main_bounds) : rp_libc_stack_top();
    if (here < address && address < high)
        has_guarded_stack = true;
}

bool rp_thread_hooks_trust_bounds(void)
{
    return !has_guarded_stack;
}

void rp_thread_hooks_mute(void)
{
    uint64_t task = (uint64_t)rp_syscall(SYS_gettid);
    uint64_t lent = lent_timers[task % RP_COUNT(lent_timers)];
    if (lent >> 32 == task)
        rp_timer_delete((int)lent);
    if (has_key)
        rp_timer_delete(timer_in(pthread_getspecific(key)));
}
