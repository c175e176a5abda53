/* The stub arms its own timers. This finds the threads that they fail, for perf or for a note. */
#include <string.h>

#include "base/clock.h"
#include "sampler/linux/own_thread.h"
#include "sampler/linux/remote/perf_source.h"

#define SILENT_PERIODS 10 /* of CPU time without a sample, before the timer is suspect */
#define RETRY_PERIODS 2
/* Until one of its slow timers has fired, a stub does not know that sampling is on again. */
#define WAKING_CPU_NS (150 * RP_MS)

#define NO_STACKS "CPU time is measured, but has no stacks"
static const char no_stub_note[] =
    "Some " NO_STACKS ", because no timer of rumprof's was in that process: it is attached to, "
    "static, setuid, in a sandbox or without /proc from its start, or was still being loaded.";
static const char no_perf_note[] = "Some " NO_STACKS ", because perf could not follow its thread.";
static const char blocked_note[] =
    "Some threads block SIGURG in a way that rumprof cannot undo, so that " NO_STACKS
    ". They use a "
    "system call of their own or a small alternate stack, or they keep SIGURG for themselves where "
    "SIGWINCH cannot replace it. If the program has a terminal, start it with `setsid`.";
static const char silent_spare_note[] =
    "The program keeps SIGURG for itself, and has blocked or taken SIGWINCH where no wrapper saw "
    "it, so its " NO_STACKS ".";
static const char no_timer_note[] =
    "A CPU timer could not be created, so some " NO_STACKS ". Check the limit on pending signals "
    "(ulimit -i), and any seccomp filter.";
static const char silent_note[] =
    "The program replaced the SIGURG handler by a system call of its own, so its " NO_STACKS ".";
static const char io_uring_note[] =
    "A thread waits in io_uring_enter, which a CPU timer can cut short. It has lost its timer, so "
    "its " NO_STACKS ".";
static const char no_memory_note[] =
    "The program could not share memory with the observer, so its " NO_STACKS ". Check ulimit -f, "
    "-n and -v.";
static const char signal_taken_note[] =
    "The program has a SIGURG handler that cannot be shared, as code written in Go does, so "
    "its " NO_STACKS ".";
static const char killed_note[] =
    "This process started while the kill switch was on, and so has no timer. Its " NO_STACKS ": it "
    "needs a restart for those.";
static const char sandboxed_note[] = "The program installed a seccomp filter that might kill it "
                                     "for a sample, so rumprof removed its "
                                     "timers. From then on its " NO_STACKS ".";

static const char *why_stub_rests(enum rp_stub_state state)
{
    switch (state) {
    case RP_STUB_SAMPLES:
        return NULL;
    case RP_STUB_SIGNAL_TAKEN:
        return signal_taken_note;
    case RP_STUB_NO_MEMORY:
        return no_memory_note;
    case RP_STUB_KILLED_AT_START:
        return killed_note;
    case RP_STUB_SANDBOXED:
        return sandboxed_note;
    default:
        return no_stub_note;
    }
}

static int64_t silence_ns(const struct rp_observer *observer)
{
    return SILENT_PERIODS * observer->period_ns +
           (rp_remote_of(observer)->has_rested ? WAKING_CPU_NS : 0);
}

/* A timer is silent during a long system call too, but then its thread's user time stands still. */
static bool has_fallen_silent(struct rp_observer *observer, struct rp_task *task)
{
    int64_t user_ns = RP_PROCFS_TICK_NS * (int64_t)rp_procfs_read_stat_field(observer->task_folder,
                                                                             task->keys[RP_BY_ID],
                                                                             RP_STAT_USER_TIME);
    if (task->silent_user_ns == 0)
        task->silent_user_ns = user_ns + silence_ns(observer) + 4 * RP_PROCFS_TICK_NS;
    return user_ns > task->silent_user_ns;
}

/* NULL while the stub's timer serves the task, or may yet. */
static const char *why_untimed(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_remote *remote = rp_remote_of(observer);
    if (!remote->has_said_hello)
        return remote->choice == RP_SAMPLER_PERF ? no_perf_note : no_stub_note;
    const char *reason = why_stub_rests(rp_stub_memory_state(remote));
    if (reason || task->uses_io_uring)
        return reason ? reason : io_uring_note;

    if (task->has_stub_timer && task->has_spare_timer)
        return has_fallen_silent(observer, task) ? silent_spare_note : NULL;

    /* One look proves little: libc blocks all signals for a moment, as when it starts a thread. */
    bool was_blocking = task->was_blocking;
    task->was_blocking = rp_mask_read(observer, task, false) == RP_MASK_BLOCKS;
    if (task->was_blocking)
        return was_blocking ? blocked_note : NULL;
    if (task->has_stub_timer)
        return has_fallen_silent(observer, task) ? silent_note : NULL;
    if (task->was_asked_to_arm)
        return task->has_spare_timer ? blocked_note : no_timer_note;
    task->was_asked_to_arm = rp_stub_memory_request(remote, RP_STUB_ARM, task->keys[RP_BY_HOST_ID]);
    return task->was_asked_to_arm ? NULL : no_timer_note;
}

/* A reason is told only at its second check, when perf has had its turn. */
static void check_timer(struct rp_observer *observer, struct rp_task *task)
{
    const char *reason = why_untimed(observer, task);
    if (reason && task->untimed_note && !task->perf) {
        rp_running_count_untimed(observer, task, reason);
        if (rp_remote_of(observer)->choice == RP_SAMPLER_AUTO && rp_perf_refusal())
            rp_recorder_note(observer->recorder, rp_perf_refusal());
    }
    task->untimed_note = reason;
    task->is_timed = !reason;
    /* A large program's loader computes for a while before the stub can say hello. */
    bool is_urgent = reason ? reason != no_stub_note && !task->perf && !task->is_counted_untimed
                            : task->was_blocking;
    task->check_cpu_ns = task->thread.cpu_ns +
                         (is_urgent ? RETRY_PERIODS * observer->period_ns : silence_ns(observer));
}

/* The threads of the command `rumprof` have that name too. */
static bool is_a_sampler(struct rp_observer *observer, const struct rp_task *task)
{
    if (strcmp(task->thread.name, RP_OWN_THREAD_NAME) != 0)
        return false;
    const struct rp_task *main_task =
        rp_task_table_find(&observer->table, RP_BY_ID, observer->target->process_id);
    return main_task && strcmp(main_task->thread.name, RP_OWN_THREAD_NAME) != 0;
}

static void observe(struct rp_observer *observer, struct rp_task *task)
{
    struct rp_remote *remote = rp_remote_of(observer);
    remote->has_own_sampler |= !remote->page && is_a_sampler(observer, task);
    if (task->uses_io_uring && task->has_stub_timer &&
        rp_stub_memory_request(remote, RP_STUB_DISARM, task->keys[RP_BY_HOST_ID])) {
        task->has_stub_timer = task->is_sampled = false;
        task->check_cpu_ns = task->thread.cpu_ns;
    }
    bool has_stub = remote->page && rp_stub_memory_state(remote) == RP_STUB_SAMPLES;
    if (task->is_sampled && has_stub) {
        task->is_timed = true;
        task->untimed_note = NULL;
        task->was_blocking = false;
        task->silent_user_ns = 0;
        task->check_cpu_ns = task->thread.cpu_ns + silence_ns(observer);
    } else if (task->check_cpu_ns == 0 && has_stub && !task->is_announced) {
        /* It may be about to announce itself. */
        task->is_timed = true;
        task->check_cpu_ns = task->thread.cpu_ns + observer->period_ns / 4;
    } else if (task->thread.cpu_ns >= task->check_cpu_ns || (task->is_timed && !has_stub)) {
        check_timer(observer, task);
    }
    task->is_sampled = false;
}

/* Each timer takes one of the user's slots for pending signals. */
static void release(struct rp_observer *observer, struct rp_task *task)
{
    if (task->has_stub_timer && !task->is_announced && !observer->host_end_ns)
        rp_stub_memory_request(rp_remote_of(observer), RP_STUB_DISARM, task->keys[RP_BY_HOST_ID]);
}

static void after_tick(struct rp_observer *observer)
{
    rp_stub_memory_resume(rp_remote_of(observer), observer->period_ns);
}

static enum rp_stub_terminal read_terminal(const struct rp_observer *observer)
{
    int id = observer->target->process_id;
    char text[RP_STAT_SIZE];
    rp_procfs_read_task_file(observer->task_folder, id, "stat", text, sizeof text);
    if (rp_procfs_stat_field(text, RP_STAT_TERMINAL) == 0)
        return RP_STUB_NO_TERMINAL;
    return rp_procfs_stat_field(text, RP_STAT_SESSION) == (uint64_t)id ? RP_STUB_TERMINAL_AS_LEADER
                                                                       : RP_STUB_TERMINAL_AS_MEMBER;
}

static void check(struct rp_observer *observer, bool is_window_end)
{
    struct rp_remote *remote = rp_remote_of(observer);
    if (remote->page)
        remote->page->terminal = read_terminal(observer);
    if (rp_stub_memory_state(remote) == RP_STUB_KILLED_AT_START)
        rp_recorder_note(observer->recorder, killed_note);
    for (unsigned i = 0; is_window_end && i < remote->queue_count; i++)
        rp_queue_trim(&remote->readers[i]);
}

const struct rp_source_ops rp_stub_source = {rp_stub_events_drain, observe, release, after_tick,
                                             check};
