/*
 * The annotations are the view, the clock offset and the RUM events that each new window must be
 * told. The loop keeps them, on the sampler's thread. A zeroed set is empty.
 */
#ifndef RP_SAMPLER_ANNOTATIONS_H
#define RP_SAMPLER_ANNOTATIONS_H

#include "sampler/command_queue.h"
#include "sampler/window_output.h"

#define RP_MAX_WAITING_EVENTS 1024

struct rp_annotations {
    struct rp_view view;
    int64_t server_offset_ns;
    size_t written_count; /* events in the open window */
    size_t waiting_count;
    /* Operations that are open, and events that came while there was no window. Oldest first. */
    struct rp_rum_event waiting[RP_MAX_WAITING_EVENTS];
};

/* Takes any command but a plan. now_ns is that of the next look at the threads. */
void rp_annotations_take(struct rp_annotations *annotations, struct rp_window_output *output,
                         const struct rp_sampler_command *command, int64_t now_ns);

void rp_annotations_begin_window(struct rp_annotations *annotations,
                                 struct rp_window_output *output);

/* What one session left unsaid must not ride in another's window. */
void rp_annotations_end_session(struct rp_annotations *annotations);

#endif
