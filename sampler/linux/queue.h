/*
 * This queue carries events from the host's threads to the sampler's. Producers fill one half while
 * the sampler reads the other, and each half restarts at its beginning, so few pages are ever
 * touched. The producers' calls are safe in a signal handler and never wait.
 */
#ifndef RP_SAMPLER_LINUX_QUEUE_H
#define RP_SAMPLER_LINUX_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts every event. */
struct rp_event {
    uint32_t size; /* the queue's */
    uint32_t kind;
};

/* Empties the queue and lets producers in. False when memory ran out. */
bool rp_queue_open(void);

/* Turns producers away. The memory stays mapped, since a handler may still be writing. */
void rp_queue_close(void);

/* In a forked child, for a kernel that wipes no pages at fork. */
void rp_queue_forget_parent(void);

/* NULL when it is closed, or full, which is counted. Every event must then be committed. */
void *rp_queue_reserve(size_t size);
/* `size` may be less than was reserved. */
void rp_queue_commit(struct rp_event *event, size_t size);

/* Stops new events from joining those that rp_queue_visit will give. */
void rp_queue_cut(void);
/* Visits the events before the cut, in order. False, and none, while one is still being written. */
bool rp_queue_visit(void (*visit)(void *context, const struct rp_event *event), void *context);

/* Since the last call. */
uint64_t rp_queue_take_drops(void);

/* Gives back the pages that a burst touched. */
void rp_queue_trim(void);

#endif
