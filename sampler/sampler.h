/*
 * This is the entry to the one sampler of this process, which writes windows from a thread of its
 * own. The SDK and the preload library call it. Every function is thread-safe and keeps errno.
 */
#ifndef RP_SAMPLER_SAMPLER_H
#define RP_SAMPLER_SAMPLER_H

#include "sampler/command_queue.h"

/*
 * Says that the preload library reports threads and keeps our signal open, and takes that signal.
 * It comes before any start. False when this process cannot be sampled.
 */
bool rp_sampler_expect_wrappers(void);

/*
 * Called on the sampler's thread once a plan has run out, and at the time that it last returned.
 * While sampling, that waits for the next tick or checkpoint, and so adds no wake-up.
 */
typedef int64_t rp_sampler_poll(int64_t now_ns);

/*
 * Starts the sampler's thread. Returns 0, -EALREADY or another negative errno value. Where it
 * cannot sample, it leaves a window that says why. A forked child has no sampler until it starts
 * one.
 */
int rp_sampler_start(const struct rp_plan *plan, rp_sampler_poll *poll, bool is_child);

/* The first thing that a forked child does, whether or not it will start a sampler. */
void rp_sampler_forget_parent(void);

/* Never waits on the disk. False when the sampler is not running, or has no room for an event. */
bool rp_sampler_post(const struct rp_sampler_command *command);

/* Returns once all that was posted has been carried out. False when that took too long. */
bool rp_sampler_catch_up(void);

/* The same, and then seals the window. */
bool rp_sampler_flush(int64_t timeout_ns);

/*
 * Seals the last window and ends the sampler's thread. False when that is still at work, on a disk
 * that hangs. Safe in a signal handler.
 */
bool rp_sampler_stop(void);

/* Whether the sampler was started in this very process, and has not stopped. */
bool rp_sampler_is_running(void);

/* Over this process's life, up to the last checkpoint. */
struct rp_sampler_report {
    uint64_t windows_sealed, losses[RP_LOSS_COUNT];
    const char *note; /* the latest, or NULL */
};
void rp_sampler_report(struct rp_sampler_report *report);

/* Returns once the sampler has opened its files, which the host is about to put out of reach. */
void rp_sampler_secure_files(void);

/*
 * Ends the sampler's thread for a call that it would break. When this returns true, call
 * rp_sampler_resume on the same thread. `note`, a constant or empty, goes into the profile.
 */
bool rp_sampler_pause(const char *note);
void rp_sampler_resume(void);

#endif
