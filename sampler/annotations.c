#include "sampler/annotations.h"

#include <string.h>

#include "base/clock.h"

#define MAX_EVENTS_IN_WINDOW 1000
/* An operation that never ends, or an event that met no window, stops mattering. */
#define MAX_WAITING_NS (600 * RP_SECOND)

static void write_view(const struct rp_view *view, struct rp_window_output *output, int64_t time_ns,
                       int64_t seen_ns)
{
    rp_window_write(&output->writer, view, rp_window_output_time(output, time_ns),
                    rp_window_output_time(output, seen_ns), view->id, view->name);
}

/* The end of an operation that the window already holds needs no room of its own. */
static void write_event(struct rp_annotations *annotations, struct rp_window_output *output,
                        const struct rp_rum_event *event, bool is_new)
{
    if (is_new && annotations->written_count++ >= MAX_EVENTS_IN_WINDOW) {
        output->losses[RP_LOSS_RUM_EVENT]++;
        return;
    }
    rp_window_write(&output->writer, event, event->type, event->id, event->name,
                    (uint64_t)event->start_epoch_ns, (uint64_t)event->duration_ns,
                    event->has_ended);
}

static void stop_waiting(struct rp_annotations *annotations, size_t index)
{
    struct rp_rum_event *event = &annotations->waiting[index];
    memmove(event, event + 1, (--annotations->waiting_count - index) * sizeof *event);
}

static bool end_operation(struct rp_annotations *annotations, const char *id)
{
    for (size_t i = 0; i < annotations->waiting_count; i++) {
        if (!annotations->waiting[i].has_ended && strcmp(annotations->waiting[i].id, id) == 0) {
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
    while (oldest < annotations->waiting_count && !annotations->waiting[oldest].has_ended)
        oldest++;
    stop_waiting(annotations, oldest % annotations->waiting_count);
    output->losses[RP_LOSS_RUM_EVENT]++;
}

static void take_event(struct rp_annotations *annotations, struct rp_window_output *output,
                       const struct rp_rum_event *event)
{
    bool was_open = event->type == RP_EVENT_VITAL && end_operation(annotations, event->id);
    bool has_window = output->file.fd >= 0;
    if (has_window)
        write_event(annotations, output, event, !was_open);
    if (has_window && event->has_ended)
        return;
    if (annotations->waiting_count == RP_MAX_WAITING_EVENTS)
        make_room(annotations, output);
    annotations->waiting[annotations->waiting_count++] = *event;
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
    } else {
        take_event(annotations, output, &command->event);
    }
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
    int64_t oldest_ns = annotations->waiting_count ? rp_epoch_ns() - MAX_WAITING_NS : 0;
    size_t kept = 0;
    for (size_t i = 0; i < annotations->waiting_count; i++) {
        const struct rp_rum_event *event = &annotations->waiting[i];
        if (event->start_epoch_ns < oldest_ns - event->duration_ns)
            continue;
        write_event(annotations, output, event, true);
        if (!event->has_ended)
            annotations->waiting[kept++] = *event;
    }
    annotations->waiting_count = kept;
}

void rp_annotations_end_session(struct rp_annotations *annotations)
{
    annotations->waiting_count = 0;
}
