#include "sampler/annotations.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/os.h"

#define MAX_EVENTS_IN_WINDOW 1000
/* An operation that never ends, or an event of a session that is not profiled, stops mattering. */
#define MAX_WAITING_NS (600 * RP_SECOND)
#define LEDGER_PATIENCE_NS (200 * RP_MS)

struct event_lists {
    struct rp_waiting_event waiting[RP_MAX_WAITING_EVENTS];
    struct rp_rum_event late[RP_MAX_WAITING_EVENTS];
};

static bool map_lists(struct rp_annotations *annotations)
{
    struct event_lists *lists = annotations->waiting ? NULL : rp_sys_map(sizeof *lists);
    if (lists) {
        annotations->waiting = lists->waiting;
        annotations->late.items = lists->late;
    }
    return annotations->waiting;
}

void rp_annotations_free(struct rp_annotations *annotations)
{
    rp_sys_unmap(annotations->waiting, sizeof(struct event_lists));
}

static void write_view(const struct rp_view *view, struct rp_window_output *output, int64_t time_ns,
                       int64_t seen_ns)
{
    rp_window_write(&output->writer, view, rp_window_output_time(output, time_ns),
                    rp_window_output_time(output, seen_ns), view->id, view->name);
}

/* The end of an event that the window already holds needs no room of its own. */
static void write_event(struct rp_annotations *annotations, struct rp_window_output *output,
                        const struct rp_rum_event *event, bool is_new)
{
    if (is_new && annotations->written_count++ >= MAX_EVENTS_IN_WINDOW)
        output->losses[RP_LOSS_RUM_EVENT]++;
    else
        rp_rum_event_write(&output->writer, event);
}

static void stop_waiting(struct rp_annotations *annotations, size_t index)
{
    struct rp_waiting_event *item = &annotations->waiting[index];
    memmove(item, item + 1, (--annotations->waiting_count - index) * sizeof *item);
}

static bool end_open_event(struct rp_annotations *annotations, const struct rp_rum_event *ended)
{
    for (size_t i = 0; i < annotations->waiting_count; i++) {
        const struct rp_rum_event *event = &annotations->waiting[i].event;
        if (!event->has_ended && event->type == ended->type && strcmp(event->id, ended->id) == 0) {
            stop_waiting(annotations, i);
            return true;
        }
    }
    return false;
}

/* The oldest event that has ended goes; an operation that never will, only if there is none. */
static void make_room(struct rp_annotations *annotations, struct rp_window_output *output)
{
    size_t oldest = 0;
    while (oldest < annotations->waiting_count && !annotations->waiting[oldest].event.has_ended)
        oldest++;
    oldest %= annotations->waiting_count;
    output->losses[RP_LOSS_RUM_EVENT] +=
        output->plan->is_picked && !annotations->waiting[oldest].is_listed;
    stop_waiting(annotations, oldest);
}

/* A watchdog may report a hang whose end still lies ahead. */
static bool lasts_beyond(const struct rp_rum_event *event, int64_t epoch_ns)
{
    return !event->has_ended ||
           (event->type != RP_EVENT_VITAL && event->start_epoch_ns + event->duration_ns > epoch_ns);
}

static void take_event(struct rp_annotations *annotations, struct rp_window_output *output,
                       const struct rp_rum_event *event)
{
    bool was_open = end_open_event(annotations, event);
    annotations->has_unsaved_hang |=
        event->type == RP_EVENT_HANG && (was_open || !event->has_ended);
    bool has_window = output->file.fd >= 0;
    rp_late_events_add(&annotations->late, output, event);
    annotations->late.is_unsaved |= annotations->last_window_waits;
    annotations->has_news = true;
    if (has_window)
        write_event(annotations, output, event, !was_open);
    if (has_window && !lasts_beyond(event, rp_epoch_ns()))
        return;
    if (annotations->waiting_count == RP_MAX_WAITING_EVENTS)
        make_room(annotations, output);
    annotations->waiting[annotations->waiting_count++] =
        (struct rp_waiting_event){*event, has_window};
}

void rp_annotations_take(struct rp_annotations *annotations, struct rp_window_output *output,
                         const struct rp_sampler_command *command, int64_t now_ns)
{
    bool has_window = output->file.fd >= 0;
    if (command->kind == RP_SAMPLER_COMMAND_VIEW) {
        annotations->view = command->view;
        if (has_window)
            write_view(&command->view, output, command->time_ns, now_ns);
    } else if (command->kind == RP_SAMPLER_COMMAND_OFFSET) {
        annotations->server_offset_ns = command->server_offset_ns;
        if (has_window)
            rp_window_write(&output->writer, offset, (uint64_t)command->server_offset_ns);
    } else if (map_lists(annotations)) {
        take_event(annotations, output, &command->event);
    } else {
        output->losses[RP_LOSS_RUM_EVENT]++;
    }
}

static void save_late_events(struct rp_annotations *annotations, struct rp_window_output *output,
                             const struct rp_plan *plan)
{
    rp_late_events_save(&annotations->late, output, plan, annotations->waiting,
                        annotations->last_window_waits ? annotations->waiting_count : 0);
    annotations->has_news = false;
}

void rp_annotations_save(struct rp_annotations *annotations, struct rp_window_output *output)
{
    if (annotations->has_news)
        save_late_events(annotations, output, output->plan);
    if (output->plan->purpose == RP_PURPOSE_NONE)
        rp_window_output_store_lost_events(output);
}

void rp_annotations_begin_window(struct rp_annotations *annotations,
                                 struct rp_window_output *output)
{
    if (output->file.fd < 0)
        return;
    annotations->written_count = 0;
    if (annotations->view.id[0])
        write_view(&annotations->view, output, 0, 0);
    if (annotations->server_offset_ns != 0)
        rp_window_write(&output->writer, offset, (uint64_t)annotations->server_offset_ns);
    int64_t start_ns = (int64_t)output->next.start_epoch_ns;
    size_t kept = 0;
    for (size_t i = 0; i < annotations->waiting_count; i++) {
        struct rp_waiting_event item = annotations->waiting[i];
        bool goes_on = lasts_beyond(&item.event, start_ns);
        bool is_open_hang = item.event.type == RP_EVENT_HANG && !item.event.has_ended;
        annotations->has_unsaved_hang |= is_open_hang;
        bool is_stale = !is_open_hang && item.event.start_epoch_ns + item.event.duration_ns <
                                             start_ns - MAX_WAITING_NS;
        if (item.is_listed ? is_stale || !goes_on : is_stale && !output->plan->is_picked)
            continue;
        write_event(annotations, output, &item.event, true);
        item.is_listed = true;
        if (goes_on)
            annotations->waiting[kept++] = item;
    }
    annotations->waiting_count = kept;
}

void rp_annotations_lose_window(struct rp_annotations *annotations, struct rp_window_output *output)
{
    size_t count = RP_MIN(annotations->written_count, MAX_EVENTS_IN_WINDOW);
    output->losses[RP_LOSS_RUM_EVENT] += count - RP_MIN(count, annotations->waiting_count);
    for (size_t i = 0; i < annotations->waiting_count; i++)
        annotations->waiting[i].is_listed = false;
}

/* No window follows the one that waits, so that one keeps the events that it was given. */
static void leave_to_last_window(struct rp_annotations *annotations,
                                 struct rp_window_output *output, const struct rp_plan *plan)
{
    save_late_events(annotations, output, plan);
    if (annotations->last_window_waits && !annotations->late.is_unsaved) {
        for (size_t i = 0; i < annotations->waiting_count; i++)
            annotations->waiting[i].is_listed = true;
        rp_late_events_clear(&annotations->late);
    }
    annotations->last_window_waits = false;
}

/* What one session left unsaid must not ride in another's window. */
static void end_session(struct rp_annotations *annotations, struct rp_window_output *output)
{
    for (size_t i = 0; output->plan->is_picked && i < annotations->waiting_count; i++)
        output->losses[RP_LOSS_RUM_EVENT] += !annotations->waiting[i].is_listed;
    annotations->waiting_count = 0;
}

void rp_annotations_follow(struct rp_annotations *annotations, struct rp_window_output *output,
                           const struct rp_plan *plan)
{
    if (plan->consent == RP_CONSENT_DENIED) {
        annotations->waiting_count = 0;
        annotations->last_window_waits = false;
        rp_late_events_clear(&annotations->late);
        output->history->last_sealed.end_epoch_ns = 0;
    } else if (plan->session_number != output->plan->session_number) {
        leave_to_last_window(annotations, output, plan);
        end_session(annotations, output);
    } else if (annotations->last_window_waits && plan->purpose != RP_PURPOSE_NONE) {
        /* The next window takes them after all. */
        annotations->last_window_waits = false;
        annotations->late.is_unsaved |= annotations->late.saved_epoch_ns != 0;
        save_late_events(annotations, output, plan);
    } else if (plan->pauses_uploads) {
        save_late_events(annotations, output, plan);
    } else {
        leave_to_last_window(annotations, output, plan);
    }
}

void rp_annotations_close(struct rp_annotations *annotations, struct rp_window_output *output)
{
    leave_to_last_window(annotations, output, output->plan);
    end_session(annotations, output);
    /* There is no later chance, and a service holds the ledger's lock only for a moment. */
    int64_t deadline_ns = rp_monotonic_ns() + LEDGER_PATIENCE_NS;
    _Atomic uint32_t never_woken = 0;
    while (rp_window_output_store_lost_events(output) == -EWOULDBLOCK &&
           rp_monotonic_ns() < deadline_ns)
        rp_os_wait(&never_woken, 0, RP_MS);
}
