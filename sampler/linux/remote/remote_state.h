/*
 * This is what the files of this folder know of one process outside, which is the observer's
 * target. All of them run in the observer's own process, which has one thread and may use malloc.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_REMOTE_STATE_H
#define RP_SAMPLER_LINUX_REMOTE_REMOTE_STATE_H

#include "sampler/linux/observer_state.h"
#include "sampler/linux/queue_reader.h"
#include "sampler/linux/remote/remote.h"
#include "sampler/linux/stub_page.h"

struct rp_remote {
    struct rp_target target; /* first */
    enum rp_sampler_choice choice;
    int host_process_id; /* in its own pid namespace */
    bool is_nested;      /* that namespace is not the observer's */
    /* /proc/PID, and its `mem`, which reads nothing after exec. Negative if gone or forbidden. */
    int folder, memory_file;
    struct rp_identity identity; /* as last known */
    struct rp_remote_start start;
    struct rp_remote_start last; /* the latest readings that belong to this program */
    int64_t end_ns;              /* once it has ended, or run another program; else 0 */
    bool is_copy;                /* of its parent: it had not called exec when it was found */
    bool has_own_sampler;

    struct rp_observer *observer;   /* NULL while nothing is sampled */
    struct rp_address_space *space; /* likewise */
    struct rp_perf *perf;           /* NULL until perf samples one of its threads */

    bool has_said_hello;
    enum rp_stub_state hello_state;
    struct rp_stub_page *page; /* NULL without a stub */
    size_t page_size;          /* with its queues */
    unsigned queue_count;      /* that it has room for */
    struct rp_queue_reader readers[RP_MAX_QUEUES];
};

static inline struct rp_remote *rp_remote_of(const struct rp_observer *observer)
{
    return (struct rp_remote *)observer->target;
}

#endif
