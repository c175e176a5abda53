/*
 * A hang is reported when it is over, and the windows that it overlaps may be sealed by then. This
 * stores such events in the spool, where the uploader finds them and adds them to those profiles.
 * The annotations call it, on the sampler's thread. A zeroed list is empty.
 */
#ifndef RP_SAMPLER_LATE_EVENTS_H
#define RP_SAMPLER_LATE_EVENTS_H

#include "sampler/command_queue.h"
#include "sampler/window_output.h"

#define RP_MAX_WAITING_EVENTS 1024

struct rp_waiting_event {
    struct rp_rum_event event;
    bool is_listed; /* some profile has it already */
};

/* The events since a window was sealed. Each save replaces the one file that holds them. */
struct rp_late_events {
    struct rp_sealed_window after;
    int64_t saved_epoch_ns; /* of the first save, which names the file; or 0 */
    bool is_unsaved;
    size_t count;
    struct rp_rum_event *items; /* the annotations give it room for RP_MAX_WAITING_EVENTS */
    struct rp_window_writer writer;
};

/* Keeps the event if it is a hang or a long task that began before the last seal. */
void rp_late_events_add(struct rp_late_events *late, struct rp_window_output *output,
                        const struct rp_rum_event *event);

/*
 * Also stores those of `waiting` that are not listed, which the last sealed window then lists even
 * if it does not overlap them. It stays unsaved while the plan holds its windows back.
 */
void rp_late_events_save(struct rp_late_events *late, struct rp_window_output *output,
                         const struct rp_plan *plan, const struct rp_waiting_event *waiting,
                         size_t waiting_count);

/* Forgets the events, and leaves their file as it is. */
void rp_late_events_clear(struct rp_late_events *late);

void rp_rum_event_write(struct rp_window_writer *writer, const struct rp_rum_event *event);

#endif
