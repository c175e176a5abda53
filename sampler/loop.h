/*
 * The loop is what the sampler's thread does, and when: it follows plans, ticks, writes checkpoints
 * and begins new windows. sampler.c calls it inside a host. An observer outside has one for each
 * process, and calls them all on its one thread.
 */
#ifndef RP_SAMPLER_LOOP_H
#define RP_SAMPLER_LOOP_H

#include "sampler/consent_sync.h"
#include "sampler/window_output.h"

/* What a process keeps from one run of the sampler to the next. Zeroed at first. */
struct rp_history {
    struct rp_window_history windows;
    struct rp_consent_sync consent_sync;
};

struct rp_loop;

/* On a thread of the host. If the plan samples, it does so from now. NULL when memory ran out. */
struct rp_loop *rp_loop_new(const struct rp_plan *plan, struct rp_history *history);

/* On any thread, while the loop is not open. It leaves any reason in a window. */
void rp_loop_free(struct rp_loop *loop, const char *reason);

/* Leaves a window that says why this process is not sampled. */
void rp_loop_decline(const struct rp_plan *plan, struct rp_history *history, const char *reason);

/* The rest run on the sampler's thread. */
void rp_loop_open(struct rp_loop *loop);
/* While nothing is sampled, that is idle_until_ns. */
int64_t rp_loop_next_wake_ns(const struct rp_loop *loop, int64_t idle_until_ns);
const struct rp_plan *rp_loop_plan(const struct rp_loop *loop);

/* Carries out what the command queue holds. */
void rp_loop_catch_up(struct rp_loop *loop);

/* Does whatever is due. False once the host has no thread left. */
bool rp_loop_step(struct rp_loop *loop, int64_t now_ns);

void rp_loop_secure_files(struct rp_loop *loop);
void rp_loop_flush(struct rp_loop *loop);

/* Seals the window. With a note, the loop may be opened again, and goes on from this instant. */
void rp_loop_close(struct rp_loop *loop, const char *note);

/* These are the parts of a step, for an observer outside, which keeps time for many loops. */
void rp_loop_follow(struct rp_loop *loop, const struct rp_plan *plan, int64_t posted_ns);
void rp_loop_wake(struct rp_loop *loop, int64_t planned_ns, int64_t now_ns);
void rp_loop_tick(struct rp_loop *loop, int64_t now_ns, double stretch);
/* For a process that has moved. */
int64_t rp_loop_checkpoint_interval_ns(const struct rp_loop *loop);
/* Begins a new window if that is due, and else may write a checkpoint. Returns when one is due. */
int64_t rp_loop_write(struct rp_loop *loop, int64_t now_ns, bool checkpoints, bool has_just_ticked);
/* So many other processes get no window. `reason` is a constant. */
void rp_loop_note_refusals(struct rp_loop *loop, const char *reason, uint64_t count);

#endif
