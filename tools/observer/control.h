/* These messages pass between outside.c, in a command, and the observer's process. Each request has
 * one reply. */
#ifndef RP_TOOLS_OBSERVER_CONTROL_H
#define RP_TOOLS_OBSERVER_CONTROL_H

#include "base/error.h"
#include "sampler/linux/remote/remote.h"
#include "sdk/stub/hello.h"

struct rp_outside_options {
    /* The command's. For `attach`, one with the settings that every target gets. */
    char *const *environment;
    enum rp_sampler_choice choice;
    bool attaches;
    bool outlives_caller; /* the spool is a lasting one, so daemons stay profiled */
};

struct rp_outside_report {
    uint32_t process_count, thread_count; /* that it follows now */
    uint32_t sdk_count;                   /* processes that it has left to their own SDK */
    int64_t cpu_ns;                       /* the observer's own */
};

enum rp_control_kind {
    RP_CONTROL_LISTEN,
    RP_CONTROL_PREPARE,
    RP_CONTROL_FOLLOW,
    RP_CONTROL_FOLLOW_EXEC, /* from when the socket closes */
    RP_CONTROL_FLUSH,
    RP_CONTROL_STOP,
    RP_CONTROL_ASK,
    RP_CONTROL_RELEASE, /* as when the socket closes */
};

struct rp_control_request {
    uint32_t number;
    enum rp_control_kind kind;
    pid_t process;
};

struct rp_control_reply {
    uint32_t number; /* its request's, since the command may have given up on an earlier one */
    int result;
    bool stays; /* after its release */
    struct rp_outside_report report;
    struct rp_error error;
};

/* The observer's process. It has nothing open but `control`. */
_Noreturn void rp_observer_serve(int control, const struct rp_observer_address *address,
                                 const struct rp_outside_options *options);

#endif
