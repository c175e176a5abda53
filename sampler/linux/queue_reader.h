/*
 * This is the observer's side of a queue, used on its thread. The queue may lie in memory that a
 * less privileged host can write, so nothing that is read there is trusted.
 */
#ifndef RP_SAMPLER_LINUX_QUEUE_READER_H
#define RP_SAMPLER_LINUX_QUEUE_READER_H

#include "sampler/linux/queue.h"

/* Zero it, and set the first two. */
struct rp_queue_reader {
    struct rp_queue queue;
    bool is_shared; /* with another process */

    bool is_cut, was_damaged;
    unsigned half;    /* that was cut */
    uint64_t used;    /* of that half */
    uint64_t peak[2]; /* since each half was trimmed */
    bool trims[2];
};

/* `size` bytes at `event` may be read, but they may change meanwhile. */
typedef void rp_event_visitor(void *context, uint32_t kind, const void *event, size_t size);

/* Empties the queue and lets producers in. */
void rp_queue_open(struct rp_queue_reader *reader);
/* Turns producers away. A handler may still be writing. */
void rp_queue_close(struct rp_queue_reader *reader);
bool rp_queue_is_empty(const struct rp_queue_reader *reader);
/* Stops new events from joining those that rp_queue_visit will give. */
void rp_queue_cut(struct rp_queue_reader *reader);
/* Visits the events before the cut, in order. False, and none, while one is still being written. */
bool rp_queue_visit(struct rp_queue_reader *reader, rp_event_visitor *visit, void *context);
/* Since the last call. */
uint32_t rp_queue_take_drops(struct rp_queue_reader *reader);
/* Gives back the pages that a burst touched. */
void rp_queue_trim(struct rp_queue_reader *reader);

#endif
