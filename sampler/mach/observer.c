/* The Mach observer: each tick reads every thread's counter, and suspends those that have moved. */
#include "sampler/observer.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/mach/observer_state.h"

#define MAX_HOLD_UP_NS (2 * RP_MS)
#define MAX_READINGS 3

static const char no_resume_note[] =
    "A sandbox refuses thread_resume, so no thread is suspended. Times are measured, but have no "
    "stacks.";

const char *rp_observer_refusal(void)
{
    return NULL;
}

/* Nothing here needs a wrapper, or minds one. */
bool rp_observer_expect_wrappers(void)
{
    return true;
}

/* A child inherits neither the observer's pages nor its port rights. */
void rp_observer_forget_parent(void)
{
}

static int64_t read_own_cpu_ns(struct rp_observer *observer)
{
    struct rp_mach_reading reading;
    if (observer->own_port != MACH_PORT_NULL &&
        rp_mach_read_thread(observer->own_port, &reading) == RP_MACH_ANSWERED)
        observer->own_cpu_ns = observer->earlier_own_cpu_ns + reading.counter_ns;
    return observer->own_cpu_ns;
}

/* Where the kernel gives no total, that of the followed threads stands in for it. */
static struct rp_totals read_totals(struct rp_observer *observer)
{
    int64_t known_ns = read_own_cpu_ns(observer) + observer->threads_cpu_ns;
    int64_t process_ns = rp_mach_process_cpu_ns();
    if (process_ns >= 0) {
        if (!observer->has_process_base)
            observer->process_base_ns = process_ns - known_ns;
        observer->has_process_base = true;
        observer->unfollowed_cpu_ns = process_ns - observer->process_base_ns - known_ns;
    }
    return (struct rp_totals){rp_monotonic_ns(), known_ns + observer->unfollowed_cpu_ns,
                              observer->own_cpu_ns};
}

struct rp_observer *rp_observer_new(struct rp_recorder *recorder, bool is_on_host_thread,
                                    struct rp_totals *start)
{
    struct rp_observer *observer = rp_sys_map(sizeof *observer);
    if (!observer)
        return NULL;
    observer->recorder = recorder;
    observer->own_port = is_on_host_thread ? MACH_PORT_NULL : rp_mach_own_thread();
    int64_t start_ns = observer->now_ns = observer->scan_ns = rp_monotonic_ns();
    rp_mach_scan_threads(observer, NULL);
    *start = read_totals(observer);
    start->time_ns = start_ns;
    return observer;
}

void rp_observer_free(struct rp_observer *observer)
{
    rp_mach_release_threads(observer);
    rp_modules_free(observer->frames.modules);
    rp_sys_unmap(observer, sizeof *observer);
}

bool rp_observer_attach(struct rp_observer *observer)
{
    struct rp_modules **modules = &observer->frames.modules;
    observer->own_port = rp_mach_own_thread();
    if (!rp_mach_capture_prepare(&observer->capture, &observer->trace))
        rp_recorder_note(observer->recorder, no_resume_note);
    if (!*modules)
        *modules = rp_modules_new(&observer->capture.memory,
                                  &(struct rp_module_roots){.loader_state = rp_mach_dyld_state()});
    if (!*modules)
        return false;
    observer->recorder->executable = rp_modules_executable(*modules);
    return true;
}

void rp_observer_detach(struct rp_observer *observer)
{
    observer->earlier_own_cpu_ns = observer->own_cpu_ns;
    observer->own_port = MACH_PORT_NULL;
}

void rp_observer_begin(struct rp_observer *observer)
{
    for (size_t i = 0; !observer->has_begun && i < observer->used_count; i++)
        if (observer->threads[i].port != MACH_PORT_NULL)
            rp_recorder_add(observer->recorder, &observer->threads[i].thread);
    observer->has_begun = true;
}

int64_t rp_observer_own_queued_ns(const struct rp_observer *observer)
{
    (void)observer;
    return 0;
}

void rp_observer_secure_files(struct rp_observer *observer)
{
    (void)observer;
}

void rp_observer_tick(struct rp_observer *observer, int64_t now_ns, double stretch)
{
    observer->now_ns = RP_MAX(observer->now_ns, now_ns);
    observer->weight_ns = (int64_t)((double)observer->recorder->output.plan->period_ns * stretch);
    observer->has_fresh_modules = false;
    rp_mach_scan_threads(observer, rp_mach_look);
}

/* A thread that has not run, as in an app that the system froze, is still where it was. */
void rp_observer_overslept(struct rp_observer *observer, int64_t since_ns, int64_t now_ns)
{
    observer->now_ns = now_ns;
    for (size_t i = 0; i < observer->used_count; i++) {
        struct rp_mach_thread *followed = &observer->threads[i];
        struct rp_mach_reading reading;
        if (followed->port == MACH_PORT_NULL ||
            (followed->thread.state == RP_THREAD_BLOCKED &&
             rp_mach_read_thread(followed->port, &reading) == RP_MACH_ANSWERED &&
             reading.counter_ns == followed->looked_counter_ns))
            continue;
        followed->looked_counter_ns = -1;
        rp_recorder_state(observer->recorder, &followed->thread,
                          RP_MAX(since_ns, followed->seen_ns), RP_THREAD_UNOBSERVED, NULL);
    }
}

/* Only leaving its CPU brings a running thread's counter up to date. */
static bool close_account(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    rp_mach_refresh_name(observer, followed);
    if (followed->is_runnable &&
        rp_mach_capture(&observer->capture, followed->port, followed->thread.system_id,
                        &observer->trace) == RP_MACH_ANSWERED)
        rp_mach_count(observer, followed, observer->capture.counter_ns);
    return true;
}

/*
 * What threads use between the reading of their counters and of the task's would be counted in two
 * windows, so a reading that was held up is repeated.
 */
static struct rp_totals read_counters(struct rp_observer *observer, bool is_window_end)
{
    for (int attempt = 1;; attempt++) {
        int64_t own_ns = read_own_cpu_ns(observer);
        observer->now_ns = rp_monotonic_ns();
        rp_mach_scan_threads(observer, is_window_end ? close_account : NULL);
        struct rp_totals totals = read_totals(observer);
        int64_t held_up_ns = totals.time_ns - observer->now_ns - (totals.own_cpu_ns - own_ns);
        if (!is_window_end || held_up_ns <= MAX_HOLD_UP_NS || attempt == MAX_READINGS)
            return totals;
    }
}

struct rp_totals rp_observer_settle(struct rp_observer *observer, enum rp_thoroughness how)
{
    struct rp_totals totals =
        how == RP_JUST_TICKED ? read_totals(observer) : read_counters(observer, how == RP_READ_ALL);
    for (struct rp_thread *thread = observer->recorder->threads; thread; thread = thread->next)
        rp_recorder_clock(observer->recorder, thread, totals.time_ns);
    return totals;
}

bool rp_observer_has_threads(const struct rp_observer *observer)
{
    return observer->live_count > 0 || !observer->knows_all_threads;
}
