/*
 * This is what `rumprof run` asks the signal witness, a helper process with one thread, over a
 * socket that is the witness's standard input.
 */
#ifndef RP_TOOLS_WITNESS_PROTOCOL_H
#define RP_TOOLS_WITNESS_PROTOCOL_H

#include <sys/types.h>

#define RP_WITNESS_PROGRAM "signal-witness"

struct rp_witness_request {
    enum {
        RP_WITNESS_ASK,  /* did `process` send you `signal` too? Answered with one bool */
        RP_WITNESS_WAKE, /* continue me once `process` is no longer stopped. Not answered */
    } kind;
    int signal;
    pid_t process;
};

#endif
