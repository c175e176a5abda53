/*
 * The loop is what the sampler's thread does, and when: it follows plans, ticks, writes checkpoints
 * and begins new windows. Only sampler.c calls it.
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

#endif
