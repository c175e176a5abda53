/*
 * The rollout decides which sessions and installs record CPU time. The SDK's policy asks it on any
 * thread, and so does the CLI. docs/reference/flags.md gives the hash, which must never change.
 */
#ifndef RP_FLAGS_ROLLOUT_H
#define RP_FLAGS_ROLLOUT_H

#include "flags/flags.h"

#define RP_DEFAULT_INSTALL_ID_SIZE 512

/* The ledger stores their numbers. */
enum rp_cohort {
    RP_COHORT_WALL,    /* the CPU flag is off */
    RP_COHORT_CONTROL, /* it is on, but the rollout does not reach this id */
    RP_COHORT_CPU,
};

struct rp_rollout {
    bool records_cpu_time;
    enum rp_cohort cohort;
    const char *reason; /* a constant, which names the flag that settled it */
    double position;    /* from 0 to 99.9999: the id is in every rollout above this percent */
    struct rp_flag_decision cpu_time, percent;
};

/*
 * Goes by the session, or by the install when `session_id` is NULL or empty. The percent applies
 * whichever layer turned CPU time on. Whether anything is profiled at all is not decided here.
 */
struct rp_rollout rp_rollout_decide(const struct rp_flag_layer layers[RP_LAYER_COUNT],
                                    const char *session_id, const char *install_id);

double rp_rollout_position(const char *id);

/* The value of the tag profiling_cohort. */
const char *rp_cohort_name(enum rp_cohort cohort);

/* What stands for --install-id when none is given: HOST/SERVICE. */
void rp_rollout_default_install_id(char id[RP_DEFAULT_INSTALL_ID_SIZE], const char *service);

#endif
