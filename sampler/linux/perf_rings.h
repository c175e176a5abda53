/*
 * A ring is memory that the kernel locks, of which an ordinary user may have little. This shares it
 * out among the threads of all the observer's processes, the busiest first. The perf source calls
 * it, on the observer's thread and under any identity.
 */
#ifndef RP_SAMPLER_LINUX_PERF_RINGS_H
#define RP_SAMPLER_LINUX_PERF_RINGS_H

#include "base/list.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/perf_event.h"

struct rp_perf_ring {
    RP_LIST_LINK(struct rp_perf_ring) of_process, of_pool;
    struct rp_task *task;
    struct rp_perf_event event;
    /* The share of a CPU that its thread has lately used, and the readings that that ends with. */
    double load;
    int64_t weighed_ns, weighed_cpu_ns;
    int64_t grown_ns;
    uint64_t generation; /* the loader's, from before all that the ring holds */
    unsigned samples_since_drawn, seen_periods, unseen_periods;
    bool is_past_exec;
};

/*
 * Sets task->perf, if need be at the cost of a thread with less than half its `load`. Returns 0,
 * -ENOBUFS when there is no room, or why the event could not be opened.
 */
int rp_perf_ring_open(struct rp_observer *observer, struct rp_task *task, int64_t period_ns,
                      double load);
/* Clears its task's `perf`. What it holds is lost. */
void rp_perf_ring_close(struct rp_perf_ring *ring);
/* For one that was full and has been read. That closes it if it cannot even keep its size. */
void rp_perf_ring_grow(struct rp_observer *observer, struct rp_perf_ring *ring);
/* Unmaps what the rings share, if none is open. */
void rp_perf_rings_trim(void);
/* In a forked child, which has none of its parent's rings. */
void rp_perf_rings_forget_parent(void);

#endif
