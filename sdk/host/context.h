/*
 * The context is all that the host has told us. The app's threads and the sampler's share it under
 * one lock, which is never held across a system call that can wait. Unlocking tells the sampler of
 * any change of plan.
 */
#ifndef RP_SDK_HOST_CONTEXT_H
#define RP_SDK_HOST_CONTEXT_H

#include "rumprof.h"
#include "sampler/command_queue.h"
#include "sdk/host/policy.h"
#include "sdk/settings/app_identity.h"

/* An operation or a hang that has begun. */
struct rp_open_event {
    struct rp_rum_event event;
    int64_t begin_ns; /* on the monotonic clock */
    bool is_private;  /* consent was denied at some time in it, or its beginning was lost */
};

struct rp_open_events {
    size_t count;
    struct rp_open_event items[RUMPROF_MAX_OPERATIONS]; /* oldest first */
};

struct rp_context {
    struct rp_policy_inputs inputs; /* its config is NULL while there is no sampler */
    struct rp_plan plan;            /* the last that the sampler was given */
    struct rp_app_identity identity;
    const struct rp_sampler_config *own_config; /* takes over once the app gives a session's id */
    struct rp_view view;
    int64_t server_offset_ns;
    int64_t launch_epoch_ns; /* 0 in a prewarmed process, whose start is no launch */
    bool launch_has_finished, launch_spool_differs;
    int64_t operations_linger_until_ns; /* a short operation still gets a profile of some length */
    struct rp_open_events operations, hangs;
};

struct rp_context *rp_context_lock(void);
void rp_context_unlock(void);

/* With the lock: decides the plan for a sampler that is about to start, and posts nothing. */
struct rp_plan rp_context_first_plan(struct rp_context *context);

/* With the lock, once that sampler runs: tells it the view, and all that has changed since. */
void rp_context_attach(struct rp_context *context);

/* With the lock: nothing more is posted, and what belonged to that run is forgotten. */
void rp_context_detach(struct rp_context *context);

/* With the lock: posts a change of plan now, ahead of what is posted next. */
void rp_context_replan(struct rp_context *context);

void rp_context_forget_open_events(struct rp_context *context);

/* On the sampler's thread: takes in changes on disk. Returns when it is next due, a second on. */
int64_t rp_flag_poll(int64_t now_ns);

/* In a forked child, where another thread may have been in the middle of a change. */
void rp_context_forget_parent(void);

/* Cuts a long text. NULL is empty. */
void rp_copy_text(char text[RP_TEXT_SIZE], const char *from);
/* False, copying nothing, for NULL, an empty id or a long one. */
bool rp_copy_id(char id[RP_ID_SIZE], const char *from);

/* Needs no lock, and calls nothing. */
bool rp_context_was_ever_locked(void);

#endif
