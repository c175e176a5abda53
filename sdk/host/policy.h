/*
 * The policy decides what the sampler should be doing, as a plain function of its inputs. The
 * context asks it at each unlock, on the app's threads and the sampler's.
 */
#ifndef RP_SDK_HOST_POLICY_H
#define RP_SDK_HOST_POLICY_H

#include "flags/flags.h"
#include "sampler/plan.h"

struct rp_flag_watch;

/* Times are on the monotonic clock. */
struct rp_policy_inputs {
    const struct rp_sampler_config *config;
    struct rp_flag_watch *watch; /* it and install_id last as long as the config */
    const char *install_id;
    uint32_t notes_number;
    struct rp_flag_layer layers[RP_LAYER_COUNT];
    enum rp_consent consent;
    bool follows_stored_consent; /* in a forked child, until it sets its own */
    unsigned blockers;
    bool is_enabled;
    bool is_unattended; /* started from outside, by a user who wants a profile whatever the ids */
    int64_t enabled_ns;
    int64_t launch_until_ns;     /* 0 unless this launch is being profiled */
    int64_t operations_until_ns; /* until when operations ask for a profile */
    char application_id[RP_UUID_SIZE], session_id[RP_UUID_SIZE];
    float session_rate;
    uint32_t session_number;
    bool has_had_session;
    uint64_t install_seed;
};

/* `before` is the plan in force, or a zeroed one. */
struct rp_plan rp_policy_decide(const struct rp_policy_inputs *inputs, const struct rp_plan *before,
                                int64_t now_ns);

/* Whether the sampler needs to hear of `plan`. */
bool rp_policy_differs(const struct rp_plan *plan, const struct rp_plan *before);

#endif
