/*
 * The profiled command as a child process, with rumprof standing in for it: the command inherits
 * what we inherited, gets each signal once, and we stop and die as it does. `rumprof run` calls all
 * of this on the main thread, and `rumprof attach`, which has no command, the part about our
 * signals.
 */
#ifndef RP_TOOLS_CLI_RUN_JOB_H
#define RP_TOOLS_CLI_RUN_JOB_H

#include <stdint.h>

#include "base/array.h"
#include "tools/cli/run/witness.h"
#include "tools/observer/outside.h"

struct rp_job {
    sigset_t inherited_mask, inherited_ignored;
    RP_ARRAY(int) inherited_descriptors; /* above 2 */
    bool has_listed_descriptors;
    struct rp_witness witness;
    pid_t pid;
    int wait_status;
    int64_t cpu_ns; /* the command's, and that of the children it waited for */
};

/* Notes what we inherited, and blocks every signal. Call it before starting any thread. */
void rp_job_prepare(struct rp_job *job);

/*
 * Starts the command, then lets go of every inherited descriptor but standard error, so that a
 * pipe closes when the command closes it. Returns 0, or the negative errno value of fork or exec.
 * The observer, if there is one, follows the command.
 */
int rp_job_start(struct rp_job *job, char *const *arguments, char *const *environment,
                 struct rp_outside *observer);

/* Passes signals on until the command has ended. Its clocks can be read until it is reaped. */
void rp_job_wait(struct rp_job *job);
void rp_job_reap(struct rp_job *job);

/* Whether, since the command ended or within that time, somebody has asked us to end too. */
bool rp_job_take_interruption(const struct rp_job *job, int64_t timeout_ns);

/* Lets those requests kill us, for a wait that nothing else bounds. */
void rp_job_allow_interruption(const struct rp_job *job);

/* Returns the exit status in `wait_status`, or dies of the signal in it. */
int rp_job_mirror_status(int wait_status);

void rp_job_free(struct rp_job *job);

#endif
