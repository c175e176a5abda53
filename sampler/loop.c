#include "sampler/loop.h"

#include <string.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/annotations.h"
#include "sampler/budget.h"
#include "sampler/hang_detector.h"
#include "sampler/observer.h"
#include "sampler/os.h"
#include "sampler/ticker.h"

#define ROLL_SIZE (16 * RP_MIB)
#define MAX_WINDOW_SIZE (64 * RP_MIB)
#define MANY_BIRTHS_A_SECOND 500
/* A wake-up that is later than this, and not for want of a CPU, shows that the process was stopped.
 */
#define FROZEN_NS (20 * RP_MS)
/* No stop within a sleep shows. At the default rate, ticks are closer than this. */
#define MAX_WATCHING_SLEEP_NS (16 * RP_MS)

static const char cannot_roll_note[] =
    "The spool stopped taking new windows, as happens when a process drops root, so this window "
    "ran long. Give the process's user its own spool.";

static const char consent_unstored_note[] =
    "The consent could not be written to the spool, as after a change of user, so a service may "
    "still send what was recorded before.";
static const char no_memory_note[] =
    "The sampler could not map its memory, and did not start. Check ulimit -v.";

struct rp_loop {
    struct rp_plan plan;
    struct rp_history *history;
    struct rp_observer *observer; /* NULL while nothing is sampled */
    struct rp_budget budget;
    struct rp_totals totals; /* at the last checkpoint */
    struct rp_ticker ticker;
    double ticks_skipped;
    uint64_t thread_count; /* of the window, at the last checkpoint */
    bool has_many_births;
    bool ticked, is_overlong, was_opened;
    struct rp_recorder recorder;
    struct rp_annotations annotations;
    int64_t watched_ns; /* when the hang detector last had a step */
    int64_t own_queued_ns,
        own_queued_at_ns; /* how long this thread has lacked a CPU, and as of when */
    struct rp_hang_detector hangs;
};

static void start_observer(struct rp_loop *loop, bool is_on_host_thread)
{
    loop->observer = rp_observer_new(&loop->recorder, is_on_host_thread, &loop->totals);
    if (!loop->observer) {
        rp_window_output_note(&loop->recorder.output, no_memory_note);
        loop->totals.time_ns = rp_monotonic_ns();
    }
    loop->budget = rp_budget_start();
    loop->ticker = rp_ticker_start(loop->totals.time_ns);
    loop->recorder.output.due_ns = INT64_MAX;
    loop->watched_ns = rp_monotonic_ns();
    rp_hang_detector_restart(&loop->hangs, loop->watched_ns);
}

static void stop_observer(struct rp_loop *loop)
{
    if (loop->observer)
        rp_observer_free(loop->observer);
    loop->observer = NULL;
    rp_recorder_clear(&loop->recorder);
}

struct rp_loop *rp_loop_new(const struct rp_plan *plan, struct rp_history *history)
{
    struct rp_loop *loop = rp_sys_map(sizeof *loop);
    if (!loop)
        return NULL;
    loop->plan = *plan;
    loop->history = history;
    rp_window_output_init(&loop->recorder.output, &loop->plan, &history->windows);
    loop->totals.time_ns = rp_monotonic_ns();
    if (plan->purpose != RP_PURPOSE_NONE)
        start_observer(loop, true);
    else
        history->windows.gap_reason = plan->idle_reason;
    return loop;
}

static void leave_reason(struct rp_window_output *output, int64_t time_ns, const char *reason)
{
    output->history->latest_note = reason;
    if (output->plan->purpose == RP_PURPOSE_NONE || rp_plan_is_held(output->plan))
        return;
    if (rp_os_may_write_here() && rp_window_output_prepare(output, time_ns)) {
        rp_window_output_begin(output, (struct rp_totals){.time_ns = time_ns});
        rp_window_output_note(output, reason);
        rp_window_output_checkpoint(output, (struct rp_totals){.time_ns = rp_monotonic_ns()},
                                    RP_SEAL_LAST);
    }
    rp_window_output_close_folder(output);
}

void rp_loop_free(struct rp_loop *loop, const char *reason)
{
    stop_observer(loop);
    if (reason)
        leave_reason(&loop->recorder.output, loop->totals.time_ns, reason);
    rp_consent_sync_resume_uploads(&loop->history->consent_sync);
    loop->history->windows.gap_reason = "the profiler was disabled";
    rp_annotations_free(&loop->annotations);
    rp_sys_unmap(loop, sizeof *loop);
}

void rp_loop_decline(const struct rp_plan *plan, struct rp_history *history, const char *reason)
{
    struct rp_window_output *output = rp_sys_map(sizeof *output);
    if (!output)
        return;
    rp_window_output_init(output, plan, &history->windows);
    leave_reason(output, rp_monotonic_ns(), reason ? reason : no_memory_note);
    rp_sys_unmap(output, sizeof *output);
}

const struct rp_plan *rp_loop_plan(const struct rp_loop *loop)
{
    return &loop->plan;
}

static void begin_window(struct rp_loop *loop)
{
    rp_window_output_begin(&loop->recorder.output, loop->totals);
    rp_recorder_begin_window(&loop->recorder);
    rp_annotations_begin_window(&loop->annotations, &loop->recorder.output);
    loop->thread_count = loop->recorder.thread_count;
    loop->is_overlong = false;
}

/* For an observer that is new to this thread. */
static void begin_sampling(struct rp_loop *loop)
{
    if (loop->observer && !rp_observer_attach(loop->observer))
        stop_observer(loop);
    if (!loop->observer) {
        leave_reason(&loop->recorder.output, loop->totals.time_ns, no_memory_note);
        return;
    }
    rp_window_output_prepare(&loop->recorder.output, loop->totals.time_ns);
    begin_window(loop);
    rp_observer_begin(loop->observer);
}

void rp_loop_open(struct rp_loop *loop)
{
    if (!loop->was_opened) {
        rp_consent_sync_announce(&loop->history->consent_sync, &loop->plan, NULL);
        rp_consent_sync_settle(&loop->history->consent_sync, &loop->plan, NULL,
                               loop->history->windows.runtime_id);
    }
    loop->was_opened = true;
    if (loop->plan.purpose != RP_PURPOSE_NONE)
        begin_sampling(loop);
}

static int64_t next_tick_ns(const struct rp_loop *loop)
{
    return rp_ticker_next_ns(&loop->ticker, loop->plan.period_ns, loop->budget.stretch);
}

/* No look can find a thread before its birth is taken in, which rare ticks leave to checkpoints. */
int64_t rp_loop_checkpoint_interval_ns(const struct rp_loop *loop)
{
    return loop->has_many_births ? RP_CHECKPOINT_NS / 5 : RP_CHECKPOINT_NS;
}

static int64_t next_work_ns(const struct rp_loop *loop)
{
    int64_t write_ns = RP_MIN(loop->totals.time_ns + rp_loop_checkpoint_interval_ns(loop),
                              loop->recorder.output.due_ns);
    int64_t watch_ns = rp_watchdog_is_used() ? loop->watched_ns + MAX_WATCHING_SLEEP_NS : INT64_MAX;
    return RP_MIN(next_tick_ns(loop), RP_MIN(write_ns, watch_ns));
}

int64_t rp_loop_next_wake_ns(const struct rp_loop *loop, int64_t idle_until_ns)
{
    return RP_MIN(loop->observer ? next_work_ns(loop) : idle_until_ns, loop->plan.expiry_ns);
}

static void report_hang(void *context, const struct rp_hang *hang)
{
    struct rp_loop *loop = context;
    struct rp_sampler_command command = {
        .kind = RP_SAMPLER_COMMAND_EVENT,
        .event = {RP_EVENT_HANG, hang->has_ended,
                  loop->history->windows.epoch_offset_ns + hang->start_ns,
                  hang->end_ns - hang->start_ns, .thread = hang->thread}};
    memcpy(command.event.id, hang->id, sizeof hang->id);
    rp_annotations_take(&loop->annotations, &loop->recorder.output, &command, hang->end_ns);
}

/* It may have begun at any time since the last step. */
static int64_t find_frozen_ns(struct rp_loop *loop, int64_t now_ns)
{
    int64_t late_ns = now_ns - RP_MAX(next_work_ns(loop), loop->watched_ns);
    if (late_ns <= FROZEN_NS && now_ns - loop->own_queued_at_ns < RP_CHECKPOINT_NS)
        return 0;
    int64_t queued_ns = rp_observer_own_queued_ns(loop->observer);
    if (loop->own_queued_at_ns != 0)
        late_ns -= RP_MAX(0, queued_ns - loop->own_queued_ns);
    loop->own_queued_ns = queued_ns;
    loop->own_queued_at_ns = now_ns;
    return late_ns > FROZEN_NS ? now_ns - loop->watched_ns : 0;
}

static void detect_hangs(struct rp_loop *loop, int64_t now_ns, bool is_last)
{
    if (loop->observer && rp_watchdog_slot_count() > 0) {
        struct rp_hang_step step = {now_ns, find_frozen_ns(loop, now_ns), is_last, report_hang,
                                    loop};
        rp_recorder_lose(&loop->recorder, RP_LOSS_RUM_EVENT,
                         rp_hang_detector_step(&loop->hangs, &step));
    }
    loop->watched_ns = now_ns;
}

static void settle(struct rp_loop *loop, enum rp_thoroughness how)
{
    struct rp_totals before = loop->totals;
    loop->totals = rp_observer_settle(loop->observer, how);
    int64_t own_ns = loop->totals.own_cpu_ns - before.own_cpu_ns;
    rp_budget_charge(&loop->budget, (struct rp_spending){
                                        .elapsed_ns = loop->totals.time_ns - before.time_ns,
                                        .host_cpu_ns = loop->totals.process_cpu_ns -
                                                       before.process_cpu_ns - own_ns,
                                        .own_cpu_ns = own_ns,
                                        .ticked = loop->ticked,
                                    });
    loop->ticked = false;
    int64_t births = (int64_t)(loop->recorder.thread_count - loop->thread_count);
    loop->has_many_births =
        births * RP_SECOND > MANY_BIRTHS_A_SECOND * (loop->totals.time_ns - before.time_ns);
    loop->thread_count = loop->recorder.thread_count;
    uint64_t skipped = (uint64_t)loop->ticks_skipped;
    rp_recorder_lose(&loop->recorder, RP_LOSS_TICKS_SKIPPED, skipped);
    loop->ticks_skipped -= (double)skipped;
}

/* The next file is made first: where that fails, the open one is all that the process has. */
static void roll(struct rp_loop *loop)
{
    struct rp_window_output *output = &loop->recorder.output;
    settle(loop, RP_READ_ALL);
    if (!rp_window_output_prepare(output, loop->totals.time_ns) && output->file.fd >= 0 &&
        !output->is_short_of_space && output->writer.written < MAX_WINDOW_SIZE) {
        rp_window_output_note(output, cannot_roll_note);
        output->due_ns = loop->totals.time_ns + loop->plan.window_ns;
        loop->is_overlong = true;
        rp_window_output_checkpoint(output, loop->totals, RP_SEAL_NONE);
        return;
    }
    rp_window_output_checkpoint(output, loop->totals, RP_SEAL_ROLLED);
    rp_consent_sync_release(&loop->history->consent_sync, &loop->plan,
                            loop->history->windows.runtime_id);
    begin_window(loop);
}

void rp_loop_tick(struct rp_loop *loop, int64_t now_ns, double stretch)
{
    if (!loop->observer)
        return;
    rp_observer_tick(loop->observer, now_ns, stretch);
    loop->ticks_skipped += stretch - 1;
    loop->ticked = true;
}

static void end_window(struct rp_loop *loop, enum rp_seal seal, bool discards)
{
    struct rp_window_output *output = &loop->recorder.output;
    if (discards)
        rp_window_output_discard(output);
    else
        rp_window_output_checkpoint(output, loop->totals, seal);
}

void rp_loop_follow(struct rp_loop *loop, const struct rp_plan *plan, int64_t posted_ns)
{
    struct rp_window_output *output = &loop->recorder.output;
    struct rp_plan before = loop->plan;
    bool samples = plan->purpose != RP_PURPOSE_NONE;
    bool ends_window = loop->observer && (!samples || plan->window_action != RP_WINDOW_KEEP);
    if (!samples || plan->session_number != before.session_number)
        detect_hangs(loop, RP_MAX(posted_ns, loop->watched_ns), true);
    if (ends_window) {
        /* What the host has run since it asked belongs to what comes next. */
        loop->recorder.cutoff_ns = posted_ns;
        settle(loop, RP_READ_ALL);
        loop->recorder.cutoff_ns = 0;
    }
    if (loop->observer && plan->session_number != before.session_number)
        rp_hang_detector_restart(&loop->hangs, loop->totals.time_ns);
    rp_annotations_follow(&loop->annotations, output, plan);
    rp_consent_sync_announce(&loop->history->consent_sync, plan, &before);
    bool is_blocked = output->file.fd >= 0 && ends_window && plan->pauses_uploads &&
                      plan->consent != RP_CONSENT_DENIED;
    uint64_t sealed_count = loop->history->windows.sealed_count;
    if (ends_window && !samples)
        rp_window_output_say_stop(output, plan->idle_reason);
    if (ends_window)
        end_window(loop, RP_SEAL_ROLLED, plan->window_action == RP_WINDOW_DISCARD);
    if (is_blocked && plan->window_action == RP_WINDOW_DISCARD)
        rp_annotations_lose_window(&loop->annotations, output);
    else if (is_blocked && plan->session_number == before.session_number)
        loop->annotations.last_window_waits = loop->history->windows.sealed_count > sealed_count &&
                                              loop->history->consent_sync.pause_pin;
    /* Otherwise the folder stays open, since after chroot it could not be found again. */
    if (output->file.fd < 0 &&
        (plan->config != before.config || rp_plan_is_held(plan) != rp_plan_is_held(&before)))
        rp_window_output_close_folder(output);
    loop->plan = *plan;
    rp_consent_sync_settle(&loop->history->consent_sync, plan, &before,
                           loop->history->windows.runtime_id);
    if (loop->history->consent_sync.has_failed)
        loop->history->windows.latest_note = consent_unstored_note;

    if (!samples) {
        if (loop->observer) {
            rp_observer_detach(loop->observer);
            loop->history->windows.gap_reason = plan->idle_reason;
        }
        stop_observer(loop);
    } else if (!loop->observer) {
        start_observer(loop, false);
        begin_sampling(loop);
    } else if (ends_window) {
        rp_window_output_prepare(output, loop->totals.time_ns);
        begin_window(loop);
    } else {
        rp_window_output_amend(output, &before);
    }
}

static void catch_up(struct rp_loop *loop, int64_t now_ns)
{
    const struct rp_sampler_command *commands;
    uint64_t dropped;
    size_t count = rp_command_queue_take(&commands, &dropped);
    rp_recorder_lose(&loop->recorder, RP_LOSS_RUM_EVENT, dropped);
    for (size_t i = 0; i < count; i++) {
        if (commands[i].kind == RP_SAMPLER_COMMAND_PLAN)
            rp_loop_follow(loop, &commands[i].plan, commands[i].time_ns);
        else
            rp_annotations_take(&loop->annotations, &loop->recorder.output, &commands[i], now_ns);
    }
    detect_hangs(loop, RP_MAX(now_ns, loop->watched_ns), false);
    rp_annotations_save(&loop->annotations, &loop->recorder.output);
}

void rp_loop_catch_up(struct rp_loop *loop)
{
    catch_up(loop, rp_monotonic_ns());
}

void rp_loop_secure_files(struct rp_loop *loop)
{
    if (loop->observer)
        rp_observer_secure_files(loop->observer);
}

void rp_loop_flush(struct rp_loop *loop)
{
    if (loop->observer && !loop->plan.is_provisional)
        roll(loop);
}

void rp_loop_note_refusals(struct rp_loop *loop, const char *reason, uint64_t count)
{
    rp_recorder_note(&loop->recorder, reason);
    rp_recorder_lose(&loop->recorder, RP_LOSS_WINDOW_UNWRITTEN, count);
}

void rp_loop_wake(struct rp_loop *loop, int64_t planned_ns, int64_t now_ns)
{
    if (loop->observer && now_ns - planned_ns > RP_OVERSLEPT_NS)
        rp_observer_overslept(loop->observer, planned_ns, now_ns);
}

int64_t rp_loop_write(struct rp_loop *loop, int64_t now_ns, bool checkpoints, bool has_just_ticked)
{
    struct rp_window_output *output = &loop->recorder.output;
    if (!loop->observer)
        return INT64_MAX;
    bool is_full = output->writer.written >= (loop->is_overlong ? MAX_WINDOW_SIZE : ROLL_SIZE);
    if (now_ns >= output->due_ns || (is_full && !loop->plan.is_provisional)) {
        roll(loop);
    } else if (checkpoints) {
        settle(loop, has_just_ticked ? RP_JUST_TICKED : RP_READ_ACTIVE);
        rp_window_output_checkpoint(output, loop->totals, RP_SEAL_NONE);
    }
    return output->due_ns;
}

bool rp_loop_step(struct rp_loop *loop, int64_t now_ns)
{
    rp_loop_wake(loop, next_work_ns(loop), now_ns);
    catch_up(loop, now_ns);
    if (!loop->observer) {
        loop->totals.time_ns = now_ns;
        return !rp_os_is_last_thread();
    }

    bool is_tick = now_ns >= next_tick_ns(loop);
    if (is_tick) {
        rp_loop_tick(loop, now_ns, loop->budget.stretch);
        rp_ticker_advance(&loop->ticker, now_ns, loop->plan.period_ns, loop->budget.stretch);
    }
    /* A checkpoint rides on the last tick before it is due, which saves a wake-up. */
    int64_t checkpoint_ns = loop->totals.time_ns + rp_loop_checkpoint_interval_ns(loop);
    bool is_urgent = loop->annotations.has_unsaved_hang;
    loop->annotations.has_unsaved_hang = false;
    rp_loop_write(loop, now_ns,
                  is_urgent || now_ns >= checkpoint_ns ||
                      (is_tick && next_tick_ns(loop) > checkpoint_ns),
                  is_tick);
    return rp_observer_has_threads(loop->observer);
}

void rp_loop_close(struct rp_loop *loop, const char *note)
{
    if (loop->observer) {
        detect_hangs(loop, rp_monotonic_ns(), true);
        settle(loop, RP_READ_ALL);
        if (note && note[0])
            rp_window_output_note(&loop->recorder.output, note);
        end_window(loop, note ? RP_SEAL_ROLLED : RP_SEAL_LAST, loop->plan.is_provisional);
        rp_observer_detach(loop->observer);
    }
    if (!note)
        rp_annotations_close(&loop->annotations, &loop->recorder.output);
    rp_consent_sync_release(&loop->history->consent_sync, &loop->plan,
                            loop->history->windows.runtime_id);
    rp_window_output_close_folder(&loop->recorder.output);
}
