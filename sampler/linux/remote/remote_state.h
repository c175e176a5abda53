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
    int memory_folder; /* `folder`, or a live thread's if the main one had ended when we came */
    int pagemap_file;  /* shows an exec where no stub does */
    int kept_root, kept_mounts;  /* its root and mount namespace, once it has generated code */
    struct rp_identity identity; /* as last known */
    struct rp_remote_start start;
    struct rp_remote_start last; /* the latest readings that belong to this program */
    int64_t end_ns;              /* once it has ended, or run another program; else 0 */
    enum rp_remote_news ending;
    int64_t polled_cpu_ns;
    bool is_still;
    bool is_copy; /* of its parent: it had not called exec when it was found */
    bool has_own_sampler, is_dismissed;

    struct rp_observer *observer;   /* NULL while nothing is sampled */
    struct rp_address_space *space; /* likewise */

    bool has_said_hello;
    enum rp_stub_state hello_state;
    struct rp_stub_page *page; /* NULL without a stub */
    int page_file;             /* it has a lock for as long as the host has it mapped */
    bool is_resting;           /* the queues are closed, and the timers slow */
    bool has_rested;
    size_t page_size;     /* with its queues */
    unsigned queue_count; /* that it has room for */
    struct rp_queue_reader readers[RP_MAX_QUEUES];
};

static inline struct rp_remote *rp_remote_of(const struct rp_observer *observer)
{
    return (struct rp_remote *)observer->target;
}

/* stub_memory.c: the memory that a stub shares. */

/* False, and no page, unless `file` is a memfd that cannot shrink under us. */
bool rp_stub_memory_map(struct rp_remote *remote, int file);
void rp_stub_memory_unmap(struct rp_remote *remote);
/* Until the host calls exec or ends. */
bool rp_stub_memory_is_in_use(const struct rp_remote *remote);
/* The page's, or else the hello's. */
enum rp_stub_state rp_stub_memory_state(const struct rp_remote *remote);
/* The queues that the stub has mapped so far. */
unsigned rp_stub_memory_queue_count(const struct rp_remote *remote);
void rp_stub_memory_rest(struct rp_remote *remote);
void rp_stub_memory_resume(struct rp_remote *remote, int64_t period_ns);
/* False when there is no room for it yet. */
bool rp_stub_memory_request(struct rp_remote *remote, enum rp_stub_request request, int host_id);

/* stub_source.c: the stub's timers, as a source. It also says why a thread has no stacks. */
extern const struct rp_source_ops rp_stub_source;

/* stub_events.c: reads a stub's queues, and checks all that is in them. */
void rp_stub_events_drain(struct rp_observer *observer);
/* Makes a private copy, with its path ended. False if `size` is too small for the short form. */
bool rp_stub_events_copy_module(struct rp_module_event *copy, const void *event, size_t size);

/* perf_map_place.c: as open_perf_map in target.h, and what undoes its holding of the root. */
int rp_remote_open_perf_map(struct rp_observer *observer, struct rp_perf_map_place *place);
void rp_remote_release_root(struct rp_remote *remote);

/* remote_target.c: its clocks and threads. */
extern const struct rp_target_ops rp_remote_target_ops;
/* Negative once the main thread is gone. */
int64_t rp_remote_main_thread_cpu_ns(const struct rp_remote *remote);

#endif
