#include "sampler/late_events.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/sys.h"

void rp_rum_event_write(struct rp_window_writer *writer, const struct rp_rum_event *event)
{
    rp_window_write(writer, event, event->type, event->id, event->name,
                    (uint64_t)event->start_epoch_ns, (uint64_t)event->duration_ns, event->has_ended,
                    event->thread);
}

void rp_late_events_clear(struct rp_late_events *late)
{
    late->count = 0;
    late->saved_epoch_ns = 0;
    late->is_unsaved = false;
}

/* Each sealed window begins a new file, which takes over what could not be saved so far. */
static void follow_seals(struct rp_late_events *late, const struct rp_window_output *output)
{
    struct rp_sealed_window last = output->history->last_sealed;
    if (late->after.end_epoch_ns == last.end_epoch_ns)
        return;
    late->after = last;
    late->saved_epoch_ns = 0;
    if (!late->is_unsaved)
        late->count = 0;
}

void rp_late_events_add(struct rp_late_events *late, struct rp_window_output *output,
                        const struct rp_rum_event *event)
{
    follow_seals(late, output);
    if (event->type == RP_EVENT_VITAL || event->start_epoch_ns >= late->after.end_epoch_ns ||
        late->count == RP_MAX_WAITING_EVENTS)
        return;
    late->items[late->count++] = *event;
    late->is_unsaved = true;
}

static int open_folder(const struct rp_window_output *output)
{
    int spool = rp_window_output_reach_spool(output);
    if (spool < 0)
        return spool;
    rp_sys_make_folder(spool, RP_LATE_EVENTS_FOLDER);
    int folder = rp_sys_open(spool, RP_LATE_EVENTS_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    rp_sys_close(spool);
    return folder;
}

void rp_late_events_save(struct rp_late_events *late, struct rp_window_output *output,
                         const struct rp_plan *plan, const struct rp_waiting_event *waiting,
                         size_t waiting_count)
{
    if (!late->is_unsaved || rp_plan_is_held(plan))
        return;
    follow_seals(late, output);
    bool is_first = late->saved_epoch_ns == 0;
    if (is_first)
        late->saved_epoch_ns = RP_MAX(rp_epoch_ns(), late->after.end_epoch_ns);
    struct rp_begin_record begin = {.start_epoch_ns = (uint64_t)late->saved_epoch_ns,
                                    .sequence = late->after.sequence,
                                    .runtime_id = output->history->runtime_id};
    struct rp_window_file file;
    int folder = open_folder(output);
    if (folder >= 0 && rp_window_file_create(&file, folder, &begin) == 0) {
        struct rp_window_writer *writer = &late->writer;
        rp_window_writer_start(writer, file.fd, &begin);
        for (size_t i = 0; i < late->count; i++)
            rp_rum_event_write(writer, &late->items[i]);
        for (size_t i = 0; i < waiting_count; i++)
            if (!waiting[i].is_listed)
                rp_rum_event_write(writer, &waiting[i].event);
        rp_window_write(writer, checkpoint, .seal = waiting_count ? RP_SEAL_LAST : RP_SEAL_ROLLED);
        if (rp_window_writer_flush(writer) == 0)
            late->is_unsaved = rp_window_file_seal(&file, folder) != 0;
        if (late->is_unsaved)
            rp_window_file_discard(&file, folder);
        output->quota.added_bytes += is_first ? rp_quota_charge(writer->written) : 0;
    }
    rp_sys_close(folder);
}
