/*
 * A queue carries events from the host's threads to the observer, in this process or another.
 * Producers fill one half while the observer reads the other, and each half restarts at its
 * beginning, so few pages are ever touched. This is the producers' side. Reserving and committing
 * are safe in a signal handler, and never wait.
 */
#ifndef RP_SAMPLER_LINUX_QUEUE_H
#define RP_SAMPLER_LINUX_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A process's queue grows by giving way to a larger one. */
#define RP_MAX_QUEUES 3

/* `head` holds these two bits, and below them how much of the current half is reserved. */
#define RP_QUEUE_OPEN (UINT64_C(1) << 63)
#define RP_QUEUE_SECOND_HALF (UINT64_C(1) << 62)
#define RP_QUEUE_USED (RP_QUEUE_SECOND_HALF - 1)

/* Starts every event. */
struct rp_event {
    uint32_t size; /* the queue's */
    uint32_t kind;
};

/* What both sides write. */
struct rp_queue_counters {
    _Atomic uint64_t head, drops;
    _Atomic uint64_t committed[2];
};

/* Where a queue lies in the caller's address space. */
struct rp_queue {
    struct rp_queue_counters *counters;
    char *bytes;
    size_t half_size;
};

/*
 * Sends this process's events there from now on. One thread at a time may call it, and all but the
 * first call are signal-safe. False when memory ran out, or past RP_MAX_QUEUES.
 */
bool rp_queue_add(struct rp_queue queue);
/* The one that was added last in this very process, or NULL. */
const struct rp_queue *rp_queue_current(void);
/* In a forked child, for a kernel that wipes no pages at fork. */
void rp_queue_forget_parent(void);

/* NULL when it is closed, or full, which is counted. Every event must then be committed. */
void *rp_queue_reserve(size_t size);
/* `size` may be less than was reserved. */
void rp_queue_commit(struct rp_event *event, size_t size);

#endif
