/*
 * A group is the processes that have the same settings and user. A new one reads those settings
 * with the code that a host would use itself, and opens its spool. A privileged observer opens what
 * a host names only as that host could. groups.c calls this, on the observer's one thread.
 */
#ifndef RP_TOOLS_OBSERVER_GROUP_H
#define RP_TOOLS_OBSERVER_GROUP_H

#include "base/buffer.h"
#include "sampler/linux/remote/identity.h"
#include "sampler/ticker.h"
#include "sdk/host/policy.h"
#include "sdk/host/setup.h"
#include "sdk/stub/hello.h"

struct rp_group {
    struct rp_buffer settings; /* sorted, each NAME=VALUE and a NUL */
    uid_t user;
    char *program;     /* NULL unless it names the service */
    bool is_unvouched; /* it is root's, but only by the look of its first process */
    size_t process_count;
    int64_t unused_since_ns;

    /* Whose rights its files are opened with, and its processes read. */
    struct rp_identity identity;
    struct rp_setup *setup; /* NULL: its processes are not profiled */
    const char *refusal;    /* a constant, if that is not their own wish */
    struct rp_policy_inputs inputs;
    struct rp_plan plan;
    uint32_t plan_number; /* changes with the plan */
    int kill_switch_socket;

    struct rp_ticker ticker;
    int64_t next_tick_ns; /* INT64_MAX while it samples nothing */
    bool is_ticking;      /* at this wake-up */
};

struct rp_groups {
    const struct rp_observer_address *address; /* NULL where there are no stubs */
    uint32_t plan_count;                       /* changes with any group's plan */
    RP_ARRAY(struct rp_group *) list;          /* the first is the command's own */
};

/* Who asks for a group. */
struct rp_applicant {
    const char *environment; /* entries that each end with a NUL. Only settings count */
    size_t environment_size;
    struct rp_identity identity;
    const char *program;
    /* Its settings were read from /proc, where a setuid program shows its caller's. */
    bool is_unvouched;
    int folder; /* its /proc/PID, or negative */
};

/* Sets the group's identity, and its setup or else its refusal, if it has either. */
void rp_group_set_up(struct rp_group *group, const struct rp_groups *groups,
                     const struct rp_applicant *applicant);

#endif
