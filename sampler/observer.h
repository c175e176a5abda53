/*
 * The observer watches the host's threads, and tells the recorder. Each OS has its own, in its own
 * folder. The loop and sampler.c call it, on the sampler's thread unless said otherwise. Times are
 * on the monotonic clock.
 */
#ifndef RP_SAMPLER_OBSERVER_H
#define RP_SAMPLER_OBSERVER_H

#include "sampler/recorder.h"

struct rp_observer;

/* Why this process cannot be sampled at all, or NULL. Runs on a thread of the host. */
const char *rp_observer_refusal(void);

/* As rp_sampler_expect_wrappers. */
bool rp_observer_expect_wrappers(void);

/* As rp_sampler_forget_parent. */
void rp_observer_forget_parent(void);

/* On a thread of the host, it watches that thread from now on. NULL when memory ran out. */
struct rp_observer *rp_observer_new(struct rp_recorder *recorder, bool is_on_host_thread,
                                    struct rp_totals *start);

/* Runs on any thread, once the observer is detached. */
void rp_observer_free(struct rp_observer *observer);

/* Opens, and closes, what belongs to one run of the sampler's thread. False: out of memory. */
bool rp_observer_attach(struct rp_observer *observer);
void rp_observer_detach(struct rp_observer *observer);

/* Once a window is open: takes in the threads that are already there. */
void rp_observer_begin(struct rp_observer *observer);

/* Opens the files that it will need of each thread, while it still may. */
void rp_observer_secure_files(struct rp_observer *observer);

/* Looks at every thread that may have moved. `stretch` is the budget's. */
void rp_observer_tick(struct rp_observer *observer, int64_t now_ns, double stretch);

/* The sampler has not run since since_ns, so what it last saw of moving threads is stale. */
void rp_observer_overslept(struct rp_observer *observer, int64_t since_ns, int64_t now_ns);

enum rp_thoroughness {
    RP_JUST_TICKED, /* the tick's readings will do */
    RP_READ_ACTIVE,
    RP_READ_ALL, /* for a window's end */
};

/* Records all samples and clocks up to the instant that it returns. */
struct rp_totals rp_observer_settle(struct rp_observer *observer, enum rp_thoroughness how);

/* For how long the sampler's thread has waited for a CPU in all, or 0 if that cannot be told. */
int64_t rp_observer_own_queued_ns(const struct rp_observer *observer);

/* False once every thread of the host has ended. */
bool rp_observer_has_threads(const struct rp_observer *observer);

#endif
