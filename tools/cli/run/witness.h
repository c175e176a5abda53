/*
 * Our end of tools/witness, a helper process in our process group, which tells a signal to the
 * whole group from one to rumprof alone. job.c asks it on the main thread before it forwards a
 * signal.
 */
#ifndef RP_TOOLS_CLI_RUN_WITNESS_H
#define RP_TOOLS_CLI_RUN_WITNESS_H

#include <signal.h>
#include <stdbool.h>

struct rp_witness {
    pid_t pid; /* 0 when there is none; every call still works */
    int socket;
};

/* Call it with every signal blocked. */
void rp_witness_start(struct rp_witness *witness);
void rp_witness_stop(struct rp_witness *witness);

/* Whether this signal went to the rest of our process group too. */
bool rp_witness_saw(struct rp_witness *witness, const siginfo_t *signal);

/* Until the next call, we get SIGCONT from witness->pid whenever `process` is not stopped. */
void rp_witness_wake_with(struct rp_witness *witness, pid_t process);

#endif
