/*
 * This is a command's end of the observer's process, which samples a whole tree of processes from
 * outside and writes their windows. `rumprof run` and `rumprof attach` call it on the main thread.
 * No call waits for more than a few seconds, and each does nothing once the observer has died.
 */
#ifndef RP_TOOLS_OBSERVER_OUTSIDE_H
#define RP_TOOLS_OBSERVER_OUTSIDE_H

#include "tools/observer/control.h"

struct rp_outside {
    pid_t pid; /* 0 when there is none */
    int control;
    uint32_t request_count;
    bool is_silent; /* it did not answer the last */
    struct rp_observer_address address;
    char variable[128]; /* the value of RP_OBSERVER_VARIABLE */
};

/* Why no observer can work from outside here, as a constant that begins in lower case; or NULL. */
const char *rp_outside_obstacle(void);

/* Picks the address, which the environment needs. `period_ns` is the flags' at this moment. */
void rp_outside_init(struct rp_outside *outside, int64_t period_ns);
/* Call it before any thread starts. The process sends no SIGCHLD, and is hidden from `wait`. */
int rp_outside_start(struct rp_outside *outside, const struct rp_outside_options *options,
                     struct rp_error *error);
/* Has it read the flags. Call it just before the first process starts or is followed. */
int rp_outside_prepare(struct rp_outside *outside, struct rp_error *error);

/* In the process that is about to call exec: lets the observer read it under Yama. Signal-safe. */
void rp_outside_admit(const struct rp_outside *outside);
/*
 * A child that has just called exec, which counts from its birth; or for `attach`, any from now on.
 */
void rp_outside_follow(struct rp_outside *outside, pid_t process);
/* This process, from its next exec on. If that fails, the observer ends with it. */
void rp_outside_follow_exec(struct rp_outside *outside);

/*
 * Returns once every process that has ended has its windows sealed, and every other has a
 * checkpoint. A command's last clocks are exact if it is not yet reaped. False when the observer
 * gave no answer.
 */
bool rp_outside_flush(struct rp_outside *outside);
/* Seals every window, and samples no more. The observer keeps its files open for the exporter. */
bool rp_outside_stop(struct rp_outside *outside);
bool rp_outside_ask(struct rp_outside *outside, struct rp_outside_report *report);
/* Lets it go. It ends now, or with its last process if it outlives the caller. */
void rp_outside_release(struct rp_outside *outside);

#endif
