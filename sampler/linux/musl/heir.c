#include "sampler/linux/musl/heir.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/worker.h"
#include "linux_context.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/own_thread.h"
#include "sampler/os.h"
#include "sampler/sampler.h"

#define STACK_SIZE RP_MIB /* for the host's exit handlers */
/* The word of a thread's descriptor that points at the previous one. The next follows. */
#define PREVIOUS_THREAD (RP_THREAD_STORAGE_IS_ABOVE_DESCRIPTOR ? 1 : 2)

enum { NO_SAMPLER, NO_HEIR, HEIR_STARTS, HEIR_WAITS, HEIR_GOES_FIRST, HEIR_GOES_LAST };

static _Atomic uint32_t state;
static _Atomic unsigned anchor_count;
static _Atomic int heir_id, ending_sampler_id;
static _Atomic uintptr_t heir;
static sigset_t anchors_mask;
static pthread_key_t key;
static bool has_key;

static bool advance(uint32_t from, uint32_t to)
{
    bool has_advanced = atomic_compare_exchange_strong(&state, &from, to);
    rp_os_wake(&state);
    return has_advanced;
}

/* Whether musl's list holds the caller and that thread alone. Neither of ours adds to it. */
static bool is_alone_with(uintptr_t thread)
{
    const volatile uintptr_t *links = (uintptr_t *)pthread_self() + PREVIOUS_THREAD;
    return links[0] == thread && links[1] == thread;
}

static void *inherit(void *unused)
{
    rp_syscall(SYS_prctl, PR_SET_NAME, RP_EXIT_THREAD_NAME);
    heir = (uintptr_t)pthread_self();
    heir_id = (int)rp_os_thread_id();
    advance(HEIR_STARTS, HEIR_WAITS);
    while (state == HEIR_WAITS)
        rp_os_wait(&state, HEIR_WAITS, 3600 * RP_SECOND);
    if (state == HEIR_GOES_LAST)
        rp_own_thread_await_end(ending_sampler_id);
    /* Then the return is a call of exit. */
    if (is_alone_with((uintptr_t)pthread_self()))
        rp_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &anchors_mask, NULL, NSIG / 8);
    return unused;
}

static void leave_heir(void)
{
    if (!advance(NO_HEIR, HEIR_STARTS)) {
        /* A sampler that is just ending must not outlive the caller either. */
        if (state != HEIR_WAITS && ending_sampler_id != 0)
            rp_own_thread_await_end(ending_sampler_id);
        return;
    }
    if (rp_own_thread_create(inherit, STACK_SIZE, &anchors_mask) == 0) {
        while (state == HEIR_STARTS)
            rp_os_wait(&state, HEIR_STARTS, RP_SECOND);
        return;
    }
    /* The host's output comes before its profile. */
    advance(HEIR_STARTS, NO_HEIR);
    rp_sampler_stop();
}

static void end_anchor(void *unused)
{
    (void)unused;
    if (--anchor_count == 0)
        leave_heir();
}

static void anchor_caller(void)
{
    if (has_key && !pthread_getspecific(key) && pthread_setspecific(key, &key) == 0)
        anchor_count++;
}

static void renew_in_child(void)
{
    state = NO_SAMPLER;
    ending_sampler_id = 0;
    anchor_count = has_key && pthread_getspecific(key);
    anchor_caller();
}

void rp_heir_prepare(void)
{
    has_key = pthread_key_create(&key, end_anchor) == 0;
    pthread_atfork(NULL, NULL, renew_in_child);
    anchor_caller();
}

void rp_libc_uncount_thread(void)
{
    state = NO_HEIR;
    ending_sampler_id = 0;
    anchor_caller();
    if (anchor_count == 0)
        leave_heir();
}

bool rp_libc_has_helper_thread(void)
{
    return state == HEIR_WAITS;
}

bool rp_libc_has_seen_host_end(void)
{
    return state == HEIR_WAITS && is_alone_with(heir);
}

bool rp_libc_recount_thread(bool is_awaited)
{
    /* Threads that end by the system call stay in the list, and nobody is to call exit then. */
    bool was_bypassed = !is_awaited && rp_os_is_last_thread() && !rp_libc_has_seen_host_end();
    bool goes_first = is_awaited || was_bypassed;
    ending_sampler_id = (int)rp_os_thread_id();
    for (uint32_t seen; (seen = state) != NO_SAMPLER && !advance(NO_HEIR, NO_SAMPLER);) {
        if (seen == HEIR_WAITS) {
            advance(HEIR_WAITS, goes_first ? HEIR_GOES_FIRST : HEIR_GOES_LAST);
            if (goes_first)
                rp_own_thread_await_end(heir_id);
            break;
        }
        rp_os_wait(&state, HEIR_STARTS, RP_MS);
    }
    return !was_bypassed;
}
