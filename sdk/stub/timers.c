/*
 * Each thread's timer. No other process can make or arm one, so the stub keeps a table, which any
 * thread's handler can act on. The kernel does not use a deleted timer's number again, so acting on
 * a stale one does no harm.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/random.h"
#include "base/sys.h"
#include "sampler/linux/host_signal.h"
#include "sampler/linux/life_event.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/stack_bounds.h"
#include "sampler/linux/thread_hooks.h"
#include "sampler/linux/timer.h"
#include "sdk/preload/wrappers.h"
#include "sdk/stub/stub.h"
#include "sdk/stub/weak.h"

/* The odd nanosecond tells it from any period that is drawn. */
#define SLOW_PERIOD_NS (100 * RP_MS + 1)
/* A thread that loses so many spare timers so quickly goes without one for a while. */
#define MAX_DELETIONS 256
#define DELETIONS_SPAN_NS (50 * RP_MS)
#define RESPITE_NS (250 * RP_MS)

/* An entry holds why its thread has no timer, or else the timer's number plus 1, and this flag. */
enum { NO_TIMER = 0, MUTED = -1, RETIRED = -2 };
#define SENDS_SPARE (INT64_C(1) << 32)

/* Its value is the thread's entry, plus 1 once the thread has begun to exit. */
static pthread_key_t key;
static bool has_key;
/* The entry of every thread for which the table has no room. */
static struct rp_stub_thread unlisted = {.timer = RETIRED};

static bool is_spare(int64_t timer)
{
    return timer >= SENDS_SPARE;
}

/* -1 if there is none. */
static int number_of(int64_t timer)
{
    return timer > 0 ? (int)(timer % SENDS_SPARE - 1) : -1;
}

static struct rp_stub_thread *find(int task)
{
    for (unsigned i = 0; i < rp_stub->used; i++)
        if (rp_stub->threads[i].task == task)
            return &rp_stub->threads[i];
    return NULL;
}

static struct rp_stub_thread *entry_under_key(void)
{
    return has_key ? (void *)((uintptr_t)pthread_getspecific(key) & ~(uintptr_t)1) : NULL;
}

/* A thread that no wrapper saw has nothing under the key. */
static struct rp_stub_thread *own_entry(void)
{
    struct rp_stub_thread *thread = entry_under_key();
    return thread ? thread : find((int)rp_syscall(SYS_gettid));
}

/* Returns the timer that it has deleted, or a negative value. */
static int take_timer(struct rp_stub_thread *thread, int reason)
{
    int64_t before = thread == &unlisted ? RETIRED : atomic_exchange(&thread->timer, reason);
    rp_stub->muted_count += (reason == MUTED) - (before == MUTED);
    rp_timer_delete(number_of(before));
    if (is_spare(before))
        rp_spare_release();
    return number_of(before);
}

static struct rp_stub_thread *claim(int task)
{
    for (unsigned i = 0; i < RP_STUB_MAX_THREADS; i++) {
        struct rp_stub_thread *thread = &rp_stub->threads[i];
        int none = 0;
        if (thread->task != 0 || !atomic_compare_exchange_strong(&thread->task, &none, task))
            continue;
        unsigned used = rp_stub->used;
        while (used <= i && !atomic_compare_exchange_weak(&rp_stub->used, &used, i + 1)) {
        }
        take_timer(thread, NO_TIMER);
        thread->bounds = RP_BOUNDS_UNKNOWN;
        thread->deletions = 0;
        return thread;
    }
    return &unlisted;
}

static struct rp_stub_thread *find_or_claim(int task)
{
    struct rp_stub_thread *thread = find(task);
    return thread ? thread : claim(task);
}

int64_t rp_stub_arm(int timer, int64_t period_ns)
{
    if (period_ns > 0)
        return rp_timer_arm(timer, period_ns, rp_mix64((uint64_t)(rp_monotonic_ns() + timer)));
    rp_stub->has_slow_timers = true;
    const struct timespec slow = {0, SLOW_PERIOD_NS};
    rp_syscall(SYS_timer_settime, timer, 0, &((struct itimerspec){slow, slow}), NULL);
    return RP_STUB_PERIOD_OFF;
}

int64_t rp_stub_timer_period(int timer)
{
    struct itimerspec schedule = {0};
    if (rp_syscall(SYS_timer_gettime, timer, &schedule) != 0)
        return -1;
    int64_t period_ns = schedule.it_interval.tv_sec * RP_SECOND + schedule.it_interval.tv_nsec;
    return period_ns == SLOW_PERIOD_NS ? RP_STUB_PERIOD_OFF : period_ns;
}

void rp_stub_arm_all(int64_t period_ns)
{
    for (unsigned i = 0; i < rp_stub->used; i++) {
        int timer = number_of(rp_stub->threads[i].timer);
        if (timer >= 0 && rp_stub_timer_period(timer) == RP_STUB_PERIOD_OFF)
            rp_stub_arm(timer, period_ns);
    }
}

/* Gives the thread a timer if it may have one. Returns the period that it drew. */
static int64_t create_timer(struct rp_stub_page *page, struct rp_stub_thread *thread, int signal)
{
    int64_t before = thread->timer, flag = signal == RP_SPARE_SIGNAL ? SENDS_SPARE : 0;
    int task = thread->task;
    if (before > 0 || before == RETIRED || task == 0 || page->state != RP_STUB_SAMPLES ||
        (flag && !rp_spare_acquire(page)))
        return 0;
    int timer = rp_timer_create(task, thread->bounds, signal);
    if (timer < 0 || !atomic_compare_exchange_strong(&thread->timer, &before, flag + timer + 1)) {
        rp_timer_delete(timer);
        if (flag)
            rp_spare_release();
        return 0;
    }
    rp_stub->muted_count -= before == MUTED;
    /* Whoever has stepped aside meanwhile may have passed this entry already. */
    if (page->state == RP_STUB_SAMPLES)
        return rp_stub_arm(timer, page->period_ns);
    take_timer(thread, flag ? MUTED : NO_TIMER);
    return 0;
}

/* `task` is 0 for the calling thread. */
static void report_timer(int task, const struct rp_stub_thread *thread, int64_t period_ns)
{
    struct rp_life_event *life = rp_life_event_begin(RP_EVENT_TIMER, task);
    if (!life)
        return;
    int64_t timer = thread->timer;
    life->timer = number_of(timer);
    life->is_spare = is_spare(timer);
    life->period_ns = period_ns;
    life->bounds = thread->bounds;
    rp_queue_commit(&life->event, sizeof *life);
}

void rp_stub_create_all_timers(struct rp_stub_page *page)
{
    for (unsigned i = 0; i < rp_stub->used; i++) {
        struct rp_stub_thread *thread = &rp_stub->threads[i];
        int task = thread->task;
        if (task != 0 && thread->timer == NO_TIMER)
            report_timer(task, thread, create_timer(page, thread, RP_SIGNAL));
    }
}

void rp_stub_delete_all_timers(void)
{
    for (unsigned i = 0; i < rp_stub->used; i++) {
        int64_t timer = rp_stub->threads[i].timer;
        if (timer > 0)
            take_timer(&rp_stub->threads[i], is_spare(timer) ? MUTED : NO_TIMER);
    }
}

void rp_stub_delete_spare_timers(void)
{
    for (unsigned i = 0; i < rp_stub->used; i++) {
        struct rp_stub_thread *thread = &rp_stub->threads[i];
        if (!is_spare(thread->timer))
            continue;
        take_timer(thread, MUTED);
        report_timer(thread->task, thread, 0);
    }
}

uint64_t rp_stub_announce(struct rp_stub_page *page, uint64_t start_routine, uint64_t bounds,
                          uint64_t mask)
{
    /* An entry with this id is of a thread that ended without a word, or was made on request. */
    struct rp_stub_thread *thread = find_or_claim((int)rp_syscall(SYS_gettid));
    if (page->state == RP_STUB_SAMPLES)
        mask = rp_mask_with_stand_in(mask);
    bool is_blocked = mask & RP_SIGNAL_BIT(RP_SIGNAL);
    take_timer(thread, is_blocked ? MUTED : NO_TIMER);
    thread->bounds = bounds;
    int64_t period_ns = is_blocked ? 0 : create_timer(page, thread, RP_SIGNAL);
    rp_stub_make_room(page);
    struct rp_life_event *life = rp_life_event_begin(RP_EVENT_BIRTH, 0);
    if (life) {
        life->timer = number_of(thread->timer);
        life->period_ns = period_ns;
        life->start_routine = start_routine;
        life->bounds = bounds;
        life->is_older = start_routine == 0;
        rp_queue_commit(&life->event, sizeof *life);
    }
    if (has_key)
        pthread_setspecific(key, thread);
    return mask;
}

void rp_stub_thread_began(uint64_t start_routine, size_t stack_size)
{
    struct rp_stub_page *page = rp_stub_live_page();
    if (!page || !rp_stub_enter())
        return;
    uint64_t bounds = rp_stack_bounds_of_new_thread(stack_size);
    rp_signals_set_mask(rp_stub_announce(page, start_routine, bounds, rp_signals_block_all()));
    rp_stub_leave();
}

static void report_exit(void *value)
{
    /* Asks for a second round, so that the host's own destructors are counted. */
    if (!((uintptr_t)value & 1)) {
        pthread_setspecific(key, (char *)value + 1);
        return;
    }
    if (!rp_stub_live_page() || !rp_stub_enter())
        return;
    struct rp_stub_thread *thread = (void *)((char *)value - 1);
    uint64_t mask = rp_signals_block_all();
    int timer = take_timer(thread, RETIRED);
    thread->task = 0;
    struct rp_life_event *life = rp_life_event_begin(RP_EVENT_EXIT, 0);
    if (life) {
        life->timer = timer;
        rp_queue_commit(&life->event, sizeof *life);
    }
    rp_signals_set_mask(mask);
    rp_stub_leave();
}

void rp_stub_timers_prepare(void)
{
    has_key = RP_HAS_THREAD_LIBRARY && pthread_key_create(&key, report_exit) == 0;
}

void rp_stub_report_clocks(void)
{
    int own_task = (int)rp_syscall(SYS_gettid);
    for (unsigned i = 0; i < rp_stub->used; i++) {
        int task = rp_stub->threads[i].task;
        struct rp_life_event *life =
            task ? rp_life_event_begin(RP_EVENT_CLOCK, task == own_task ? 0 : task) : NULL;
        if (life)
            rp_queue_commit(&life->event, sizeof *life);
    }
}

static bool has_live_spare_timer(const struct rp_stub_thread *thread)
{
    int64_t timer = thread->timer;
    return is_spare(timer) && rp_timer_health(number_of(timer)) == RP_TIMER_ARMED;
}

static void serve(struct rp_stub_page *page, enum rp_stub_request request, int task)
{
    bool is_alive = rp_thread_cpu_ns(task) >= 0;
    struct rp_stub_thread *thread = is_alive ? find_or_claim(task) : find(task);
    if (!thread)
        return;
    if (!is_alive) {
        take_timer(thread, RETIRED);
        atomic_compare_exchange_strong(&thread->task, &task, 0);
    } else if (request == RP_STUB_ARM && has_live_spare_timer(thread)) {
        /* The request is older than that timer, and the thread may block RP_SIGNAL by now. */
        report_timer(task, thread, 0);
    } else if (request == RP_STUB_ARM) {
        /* One that it has may be an earlier thread's, or have fallen silent. */
        if (thread->timer > 0)
            take_timer(thread, NO_TIMER);
        /* Likewise its bounds. */
        if (task != rp_stub->id)
            thread->bounds = RP_BOUNDS_UNKNOWN;
        report_timer(task, thread, create_timer(page, thread, RP_SIGNAL));
    } else {
        take_timer(thread, RETIRED);
        report_timer(task, thread, 0);
    }
}

void rp_stub_serve_requests(struct rp_stub_page *page)
{
    for (size_t i = 0; i < RP_STUB_REQUESTS; i++) {
        uint64_t request = page->requests[i] ? atomic_exchange(&page->requests[i], 0) : 0;
        if ((int)request > 0)
            serve(page, request >> 32, (int)request);
    }
}

static void arm_if_open(void *tasks, const char *name)
{
    struct rp_task_status status;
    int task = (int)rp_procfs_number(&name, 10);
    /* Its id in /proc may be of another pid namespace. */
    if (rp_procfs_read_status(*(int *)tasks, task, &status) && !find((int)status.innermost_id) &&
        !(status.blocked_signals & RP_SIGNAL_BIT(RP_SIGNAL)))
        serve(rp_stub->page, RP_STUB_ARM, (int)status.innermost_id);
}

void rp_stub_arm_older_threads(void)
{
    uint64_t mask = rp_signals_block_all();
    int tasks = rp_procfs_open_tasks();
    rp_sys_list(tasks, arm_if_open, &tasks);
    rp_sys_close(tasks);
    rp_signals_set_mask(mask);
}

void rp_stub_retire_thread(void)
{
    struct rp_stub_thread *thread = entry_under_key();
    if ((thread && thread->timer == RETIRED) || !rp_stub_live_page() || !rp_stub_enter())
        return;
    if (rp_stub_is_own_process()) {
        uint64_t mask = rp_signals_block_all();
        if (!thread) {
            thread = find_or_claim((int)rp_syscall(SYS_gettid));
            if (has_key)
                pthread_setspecific(key, thread);
        }
        take_timer(thread, RETIRED);
        report_timer(0, thread, 0);
        rp_signals_set_mask(mask);
    }
    rp_stub_leave();
}

static void count_deletion(struct rp_stub_thread *thread)
{
    int64_t now_ns = rp_monotonic_ns();
    if (now_ns - thread->counted_since_ns > DELETIONS_SPAN_NS) {
        thread->counted_since_ns = now_ns;
        thread->deletions = 0;
    }
    thread->deletions++;
}

static bool has_respite(const struct rp_stub_thread *thread)
{
    return thread->deletions >= MAX_DELETIONS &&
           rp_monotonic_ns() - thread->counted_since_ns < RESPITE_NS;
}

/* The signal that the calling thread's timer could send under `mask`, or 0. */
static int usable_signal(const struct rp_stub_thread *thread, uint64_t mask)
{
    if (!(mask & RP_SIGNAL_BIT(RP_SIGNAL)))
        return RP_SIGNAL;
    return mask & RP_SIGNAL_BIT(RP_SPARE_SIGNAL) || has_respite(thread) ? 0 : RP_SPARE_SIGNAL;
}

/* For the calling thread, which is muted: a timer for a signal that `mask` leaves open. */
static int64_t unmute(struct rp_stub_page *page, struct rp_stub_thread *thread, uint64_t mask)
{
    int signal = usable_signal(thread, mask);
    return signal ? create_timer(page, thread, signal) : 0;
}

void rp_stub_unmute(uint64_t mask)
{
    const struct rp_stub_thread *thread = own_entry();
    if (thread && thread->timer == MUTED)
        rp_thread_hooks_mute(mask);
}

void rp_thread_hooks_mute(uint64_t mask)
{
    struct rp_stub_page *page = rp_stub_live_page();
    if (!page || !rp_stub_enter())
        return;
    struct rp_stub_thread *thread = own_entry();
    int64_t timer = thread ? thread->timer : NO_TIMER;
    if (timer == MUTED || (timer > 0 && !is_spare(timer))) {
        uint64_t handler_mask = rp_signals_block_all();
        take_timer(thread, MUTED);
        report_timer(0, thread, unmute(page, thread, mask));
        rp_signals_set_mask(handler_mask);
    }
    rp_stub_leave();
}

static struct rp_stub_thread *own_entry_if_spare(void)
{
    if (!rp_stub_live_page() || rp_stub->spare_users <= 0 || !rp_stub_enter())
        return NULL;
    struct rp_stub_thread *thread = own_entry();
    rp_stub_leave();
    return thread && is_spare(thread->timer) ? thread : NULL;
}

bool rp_has_spare_timer(void)
{
    return own_entry_if_spare();
}

/* Afterwards a sample could be pending already, where the host would see it. */
void rp_before_blocking(const sigset_t *set)
{
    struct rp_stub_thread *thread = sigismember(set, RP_SPARE_SIGNAL) ? own_entry_if_spare() : NULL;
    if (!thread || !rp_stub_enter())
        return;
    if (rp_stub_is_own_process()) {
        uint64_t mask = rp_signals_block_all();
        /* A handler's mask blocks it already, and no call would tell of that handler's return. */
        if (!(mask & RP_SIGNAL_BIT(RP_SPARE_SIGNAL))) {
            take_timer(thread, MUTED);
            report_timer(0, thread, 0);
            count_deletion(thread);
        }
        rp_signals_set_mask(mask);
    }
    rp_stub_leave();
}

void rp_thread_hooks_yield_signal(void)
{
    struct rp_stub_page *page = rp_stub_live_page();
    uint32_t samples = RP_STUB_SAMPLES;
    if (page && atomic_compare_exchange_strong(&page->state, &samples, RP_STUB_SIGNAL_TAKEN))
        rp_stub_delete_all_timers();
}

/* Whether the calling thread's mask allows a timer where it has none, or the usual for a spare. */
static bool can_do_better(const struct rp_stub_thread *thread)
{
    int64_t timer = thread->timer;
    if (timer != MUTED && !is_spare(timer))
        return false;
    uint64_t mask = 0;
    rp_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return timer == MUTED
               ? usable_signal(thread, mask) != 0
               : !(mask & (RP_SIGNAL_BIT(RP_SIGNAL) | RP_SIGNAL_BIT(RP_STAND_IN_SIGNAL)));
}

void rp_after_mask_change(void)
{
    struct rp_stub_page *page = rp_stub_live_page();
    bool is_taken = page && page->state == RP_STUB_SIGNAL_TAKEN;
    if (!page || (rp_stub->muted_count <= 0 && rp_stub->spare_users <= 0 && !is_taken) ||
        !rp_stub_enter())
        return;
    struct rp_stub_thread *thread = own_entry();
    if (thread &&
        (is_taken ? thread->timer == MUTED || thread->timer == NO_TIMER : can_do_better(thread)) &&
        rp_stub_is_own_process()) {
        uint64_t mask = rp_signals_block_all();
        bool had_spare = is_spare(thread->timer);
        /* When the signal is ours again, a thread that blocks it for real must get no timer. */
        if (is_taken)
            take_timer(thread, mask & RP_SIGNAL_BIT(RP_SIGNAL) ? MUTED : NO_TIMER);
        else if (had_spare)
            take_timer(thread, MUTED);
        int64_t period_ns = unmute(page, thread, mask);
        if (thread->timer > 0 || had_spare)
            report_timer(0, thread, period_ns);
        rp_signals_set_mask(mask);
    }
    rp_stub_leave();
}

int64_t rp_before_masked_wait(void)
{
    if (!rp_stub_live_page() || !rp_stub_enter())
        return NO_TIMER;
    const struct rp_stub_thread *thread = own_entry();
    rp_stub_leave();
    return thread ? thread->timer : NO_TIMER;
}

/* A handler that ran in the wait may have chosen a timer by the wait's mask, which is gone now. */
void rp_after_masked_wait(int64_t timer)
{
    if (!rp_stub_live_page() || !rp_stub_enter())
        return;
    struct rp_stub_thread *thread = own_entry();
    bool has_changed = thread && thread->timer != timer && rp_stub_is_own_process();
    if (has_changed) {
        uint64_t mask = rp_signals_block_all();
        int signal = is_spare(thread->timer) ? RP_SPARE_SIGNAL : RP_SIGNAL;
        if (thread->timer > 0 && (mask & RP_SIGNAL_BIT(signal))) {
            take_timer(thread, MUTED);
            report_timer(0, thread, 0);
            rp_host_signal_drop_sample(signal);
        }
        rp_signals_set_mask(mask);
    }
    rp_stub_leave();
    if (has_changed)
        rp_after_mask_change();
}
