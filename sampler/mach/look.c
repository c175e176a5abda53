/* One look at a thread: whether to suspend it, and what its stack then stands for. */
#include "base/clock.h"
#include "base/macros.h"
#include "sampler/mach/observer_state.h"
#include "sampler/os.h"

#define ATTEMPTS 2
/* It has none of its own. This is what Apple's tools show, after the queue that it serves. */
#define MAIN_THREAD_NAME "com.apple.main-thread"
#define MAX_NAME_AGE_NS (2 * RP_SECOND)

void rp_mach_refresh_name(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    char name[MAXTHREADNAMESIZE];
    /* A thread can only name itself, so one that has not run keeps its name. */
    if (!followed->has_stale_name || !rp_mach_thread_name(followed->port, name))
        return;
    bool is_main = !name[0] && followed->thread.system_id == rp_os_main_thread_id();
    rp_recorder_rename(observer->recorder, &followed->thread, is_main ? MAIN_THREAD_NAME : name);
    followed->has_stale_name = false;
    followed->name_due_ns =
        observer->now_ns + RP_MIN(observer->now_ns - followed->thread.start_ns, MAX_NAME_AGE_NS);
}

static void resolve(struct rp_observer *observer, int64_t captured_ns)
{
    struct rp_modules *modules = observer->frames.modules;
    rp_modules_begin_round(modules, captured_ns);
    rp_modules_set_moment(modules, captured_ns, 0);
    rp_mach_frames_resolve(&observer->frames, &observer->capture, &observer->trace);
    observer->recorder->executable = rp_modules_executable(modules);
}

static void set_state(struct rp_observer *observer, struct rp_mach_thread *followed,
                      enum rp_thread_state state)
{
    rp_recorder_state(observer->recorder, &followed->thread, observer->now_ns, state,
                      state == RP_THREAD_BLOCKED ? &observer->trace : NULL);
}

static void record_failure(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    observer->trace.count = observer->trace.labels_size = 0;
    observer->trace.root = RP_MARKER_BLOCKED_UNREADABLE;
    followed->looked_counter_ns = -1;
    set_state(observer, followed, followed->is_runnable ? RP_THREAD_RUNNING : RP_THREAD_BLOCKED);
}

/*
 * The kernel calls a thread running while it waits for a CPU, too. Suspending one that is on a CPU
 * moves its counter. Any other was pushed off one, or has been woken inside a blocking call.
 */
static void record_runnable(struct rp_observer *observer, struct rp_mach_thread *followed,
                            bool was_on_cpu, int64_t captured_ns)
{
    struct rp_mach_capture *capture = &observer->capture;
    /* Until it runs, it is where the last look found it. */
    if (followed->counter_ns == followed->looked_counter_ns)
        return;
    /* A new thread has its entry point in its registers before it has ever run. */
    if (capture->leaf.pc == 0 || followed->counter_ns == 0 ||
        (!was_on_cpu && rp_mach_follows_system_call(&capture->memory, capture->leaf.pc))) {
        set_state(observer, followed, RP_THREAD_WOKEN);
        return;
    }
    resolve(observer, captured_ns);
    rp_recorder_running(observer->recorder, &followed->thread, captured_ns, &observer->trace,
                        observer->weight_ns);
    set_state(observer, followed, RP_THREAD_RUNNING);
}

/* The state is from before the suspension, which makes any thread look blocked. */
static enum rp_mach_answer take_stack(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    for (int attempt = 1;; attempt++) {
        int64_t counter_ns = followed->counter_ns, captured_ns = rp_monotonic_ns();
        enum rp_mach_answer answer = rp_mach_capture(&observer->capture, followed->port,
                                                     followed->thread.system_id, &observer->trace);
        if (answer != RP_MACH_ANSWERED)
            return answer;
        rp_mach_count(observer, followed, observer->capture.counter_ns);
        bool has_run = followed->counter_ns != counter_ns;
        if (followed->is_runnable) {
            record_runnable(observer, followed, has_run, captured_ns);
        } else if (!has_run) {
            resolve(observer, captured_ns);
            set_state(observer, followed, RP_THREAD_BLOCKED);
        } else if (attempt == ATTEMPTS) {
            set_state(observer, followed, RP_THREAD_WOKEN);
        } else {
            /* It woke in between, so that stack may be a wait's or its work's. */
            struct rp_mach_reading reading;
            if ((answer = rp_mach_read_thread(followed->port, &reading)) != RP_MACH_ANSWERED)
                return answer;
            followed->is_runnable = reading.is_runnable;
            rp_mach_count(observer, followed, reading.counter_ns);
            continue;
        }
        followed->looked_counter_ns = followed->counter_ns;
        return RP_MACH_ANSWERED;
    }
}

bool rp_mach_look(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    if (observer->now_ns >= followed->name_due_ns)
        rp_mach_refresh_name(observer, followed);
    /* The counter of a thread that stays on a CPU need not move, so that alone proves no rest. */
    if (!followed->is_runnable && followed->counter_ns == followed->looked_counter_ns &&
        followed->thread.state == RP_THREAD_BLOCKED)
        return true;
    /* Libraries that went before this tick cast no doubt on its stacks. */
    if (!observer->has_fresh_modules)
        rp_modules_begin_round(observer->frames.modules, observer->now_ns - 1);
    observer->has_fresh_modules = true;
    enum rp_mach_answer answer = take_stack(observer, followed);
    /* KERN_INVALID_ARGUMENT is also what a living thread says to a flavor that it refuses. */
    struct rp_mach_reading reading;
    if (answer == RP_MACH_DEAD && rp_mach_read_thread(followed->port, &reading) != RP_MACH_DEAD)
        answer = RP_MACH_FAILED;
    if (answer == RP_MACH_FAILED)
        record_failure(observer, followed);
    return answer != RP_MACH_DEAD;
}
