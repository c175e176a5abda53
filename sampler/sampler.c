/* The sampler's life: who starts, pauses and ends its thread. */
#include "sampler/sampler.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/loop.h"
#include "sampler/observer.h"
#include "sampler/os.h"

/* How long a host waits for the sampler before it goes on without it. */
#define PATIENCE_NS (2 * RP_SECOND)
#define SECURE_FOR_NS RP_SECOND

static const char no_thread_note[] =
    "Sampling ended: the sampler's thread could not be started. The process is at its limit of "
    "threads, or has unshared its pid namespace, after which only its children can be profiled.";

static const char no_room_note[] =
    "The sampler could not map its memory and leave enough to the program, so it does not run. "
    "Check ulimit -v.";

static const char overdue_pause_note[] =
    "Sampling ended: the sampler's thread was too slow to make way for a call such as unshare or "
    "setuid, as it can be on a disk that hangs.";

enum request { NO_REQUEST, CATCH_UP, SECURE_FILES, FLUSH, PAUSE, STOP };

/* All zero in a child, which has no sampler until it starts its own. */
struct control {
    _Atomic uint32_t lock; /* held by the one host thread that may make a request */
    _Atomic uint32_t request;
    _Atomic uint32_t wakes; /* changes whenever the sampler is to wake */
    _Atomic uint32_t owner; /* a vfork child shares this memory, but not the process id */
    _Atomic int64_t secure_until_ns;
    _Atomic bool must_stop; /* a stop that could not even be asked for in time */
    bool opens_late;
    const char *pause_note;
    rp_sampler_poll *poll;
    int64_t poll_ns;
    struct rp_loop *_Atomic loop;
    struct rp_history history;
};

static struct control *_Atomic control;

/* Waits for the word to become zero. False when that took too long. */
static bool await_zero(_Atomic uint32_t *word, int64_t deadline_ns)
{
    for (uint32_t value; (value = *word) != 0;) {
        int64_t left_ns = deadline_ns - rp_monotonic_ns();
        if (left_ns <= 0)
            return false;
        rp_os_wait(word, value, left_ns);
    }
    return true;
}

static void release(_Atomic uint32_t *word)
{
    *word = 0;
    rp_os_wake(word);
}

/* Not a mutex: _exit may come from a signal handler that interrupted the lock's holder. */
static bool lock(int64_t deadline_ns)
{
    while (atomic_exchange(&control->lock, 1) != 0)
        if (!await_zero(&control->lock, deadline_ns))
            return false;
    return true;
}

static void wake_sampler(void)
{
    control->wakes++;
    rp_os_wake(&control->wakes);
}

/* Returns early if the sampler has been woken since `seen` was read. */
static void sleep_until_due(uint32_t seen)
{
    int64_t wake_ns = rp_loop_next_wake_ns(control->loop, control->poll_ns);
    for (int64_t left_ns; control->wakes == seen && (left_ns = wake_ns - rp_monotonic_ns()) > 0;)
        rp_os_wait(&control->wakes, seen, left_ns);
}

/* Returns the request that ended it, if one did. */
static enum request serve(struct rp_loop *loop)
{
    for (;;) {
        uint32_t seen = control->wakes;
        enum request request = (enum request)control->request;
        int64_t now_ns = rp_monotonic_ns();
        if (now_ns >= RP_MIN(control->poll_ns, rp_loop_plan(loop)->expiry_ns))
            control->poll_ns = control->poll(now_ns);
        if (request == NO_REQUEST) {
            if (control->must_stop || !rp_loop_step(loop, now_ns))
                return NO_REQUEST;
            sleep_until_due(seen);
            continue;
        }
        rp_loop_catch_up(loop);
        if (request >= PAUSE)
            return request;
        if (request == SECURE_FILES)
            rp_loop_secure_files(loop);
        else if (request == FLUSH)
            rp_loop_flush(loop);
        release(&control->request);
    }
}

static void discard_loop(const char *reason)
{
    control->owner = 0;
    rp_command_queue_close();
    rp_loop_free(control->loop, reason);
    control->loop = NULL;
}

/* Only one side succeeds: the sampler as it finishes a pause, or the host as it gives up on it. */
static bool settle_pause(void)
{
    uint32_t expected = PAUSE;
    return atomic_compare_exchange_strong(&control->request, &expected, NO_REQUEST);
}

static bool run_sampler(void)
{
    /* Most forked children exec before the first tick, and then leave no file. */
    if (control->opens_late)
        sleep_until_due(0);
    control->opens_late = false;
    rp_loop_open(control->loop);
    bool pauses = serve(control->loop) == PAUSE;
    rp_loop_close(control->loop, pauses ? control->pause_note : NULL);
    if (pauses && settle_pause()) {
        rp_os_wake(&control->request);
        return true;
    }
    discard_loop(pauses ? overdue_pause_note : NULL);
    bool is_awaited = control->request >= PAUSE;
    release(&control->request);
    return is_awaited;
}

static int start_thread(void)
{
    control->secure_until_ns = 0;
    int result = rp_os_start_thread(run_sampler);
    if (result != 0)
        discard_loop(result == -ENOMEM ? no_room_note : no_thread_note);
    return result;
}

static int start(const struct rp_plan *plan, bool is_child)
{
    const char *refusal = rp_observer_refusal();
    if (!refusal && rp_command_queue_open())
        control->loop = rp_loop_new(plan, &control->history);
    if (!control->loop) {
        rp_command_queue_close();
        rp_loop_decline(plan, &control->history, refusal);
        return refusal ? -ENOTSUP : -ENOMEM;
    }
    control->request = NO_REQUEST;
    control->must_stop = false;
    control->opens_late = is_child;
    control->owner = rp_sys_process_id();
    return start_thread();
}

static void map_control(void)
{
    control = rp_os_map_per_process(sizeof *control);
}

bool rp_sampler_expect_wrappers(void)
{
    return rp_observer_expect_wrappers();
}

int rp_sampler_start(const struct rp_plan *plan, rp_sampler_poll *poll, bool is_child)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno, result = -EAGAIN;
    pthread_once(&once, map_control);
    if (control && lock(rp_monotonic_ns() + PATIENCE_NS)) {
        result = -EALREADY;
        if (!control->loop) {
            control->poll = poll;
            control->poll_ns = 0;
            result = start(plan, is_child);
        }
        release(&control->lock);
    }
    errno = saved_errno;
    return result;
}

void rp_sampler_forget_parent(void)
{
    if (control)
        *control = (struct control){0};
    rp_command_queue_forget_parent();
    rp_observer_forget_parent();
}

bool rp_sampler_is_running(void)
{
    return control && control->owner == rp_sys_process_id();
}

bool rp_sampler_post(const struct rp_sampler_command *command)
{
    /* Zero in a child that was made without fork's handlers, where the command queue is not mapped.
     */
    if (!control || control->owner == 0 || !rp_command_queue_post(command))
        return false;
    if (command->kind == RP_SAMPLER_COMMAND_PLAN || command->is_urgent)
        wake_sampler();
    return true;
}

/*
 * Keeps the lock when it returns true. A request that timed out is still carried out, later, except
 * for a pause, from which nobody would resume.
 */
static bool ask(enum request request, const char *pause_note, int64_t timeout_ns)
{
    int64_t deadline_ns = rp_monotonic_ns() + timeout_ns;
    if (!rp_sampler_is_running() || !lock(deadline_ns))
        return false;
    bool is_done = await_zero(&control->request, deadline_ns) && rp_sampler_is_running();
    if (is_done) {
        control->pause_note = pause_note;
        control->request = request;
        wake_sampler();
        is_done =
            await_zero(&control->request, deadline_ns) || (request == PAUSE && !settle_pause());
    }
    if (!is_done)
        release(&control->lock);
    else if (request >= PAUSE)
        rp_os_await_thread_end();
    return is_done;
}

static bool ask_and_release(enum request request, int64_t timeout_ns)
{
    bool is_done = ask(request, NULL, timeout_ns);
    if (is_done)
        release(&control->lock);
    return is_done;
}

bool rp_sampler_catch_up(void)
{
    return ask_and_release(CATCH_UP, PATIENCE_NS);
}

bool rp_sampler_flush(int64_t timeout_ns)
{
    return ask_and_release(FLUSH, timeout_ns);
}

bool rp_sampler_stop(void)
{
    if (ask_and_release(STOP, PATIENCE_NS) || !rp_sampler_is_running())
        return !control || !control->loop;
    control->must_stop = true;
    wake_sampler();
    return false;
}

void rp_sampler_report(struct rp_sampler_report *report)
{
    *report = (struct rp_sampler_report){0};
    if (!control)
        return;
    const struct rp_window_history *windows = &control->history.windows;
    report->windows_sealed = windows->sealed_count;
    report->note = windows->latest_note;
    for (size_t i = 0; i < RP_LOSS_COUNT; i++)
        report->losses[i] = windows->total_losses[i];
}

void rp_sampler_secure_files(void)
{
    /* Some servers switch users for every request. */
    int64_t now_ns = rp_monotonic_ns();
    if (control && now_ns >= control->secure_until_ns && ask_and_release(SECURE_FILES, PATIENCE_NS))
        control->secure_until_ns = now_ns + SECURE_FOR_NS;
}

bool rp_sampler_pause(const char *note)
{
    return ask(PAUSE, note, PATIENCE_NS);
}

void rp_sampler_resume(void)
{
    int saved_errno = errno;
    if (control->loop)
        start_thread();
    release(&control->lock);
    errno = saved_errno;
}
