/*
 * The annotations are the view, the clock offset and the RUM events that each new window must be
 * told. Every event of a profiled session reaches a profile, or is counted as lost. The loop keeps
 * them, on the sampler's thread. A zeroed set is empty.
 */
#ifndef RP_SAMPLER_ANNOTATIONS_H
#define RP_SAMPLER_ANNOTATIONS_H

#include "sampler/late_events.h"

struct rp_annotations {
    struct rp_view view;
    int64_t server_offset_ns;
    size_t written_count; /* events in the open window */
    /* The session's last window cannot leave yet, so it can list what no later window does. */
    bool last_window_waits;
    /* A hang has begun or ended since the last checkpoint, and one that is open there was fatal. */
    bool has_unsaved_hang;
    bool has_news; /* for the late events' file */
    size_t waiting_count;
    /* Events that go on past the open window, or came while there was none. Oldest first. */
    struct rp_waiting_event *waiting; /* mapped with the first event, as the late ones are */
    struct rp_late_events late;
};

/* Takes any command but a plan. now_ns is that of the next look at the threads. */
void rp_annotations_take(struct rp_annotations *annotations, struct rp_window_output *output,
                         const struct rp_sampler_command *command, int64_t now_ns);

/* After a run of commands: stores what they left for earlier windows, and what they lost. */
void rp_annotations_save(struct rp_annotations *annotations, struct rp_window_output *output);

void rp_annotations_begin_window(struct rp_annotations *annotations,
                                 struct rp_window_output *output);

/* Counts the events of a window that is discarded although they were wanted. */
void rp_annotations_lose_window(struct rp_annotations *annotations,
                                struct rp_window_output *output);

/* Before `plan` takes effect, and so before it lets any window leave. */
void rp_annotations_follow(struct rp_annotations *annotations, struct rp_window_output *output,
                           const struct rp_plan *plan);

/* Once the last window has ended. */
void rp_annotations_close(struct rp_annotations *annotations, struct rp_window_output *output);

void rp_annotations_free(struct rp_annotations *annotations);

#endif
