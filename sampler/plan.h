/*
 * A plan says what the sampler is to do from some instant on. The SDK's policy decides it, on any
 * thread, and the sampler's thread gets a copy through the command queue.
 */
#ifndef RP_SAMPLER_PLAN_H
#define RP_SAMPLER_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/uuid.h"
#include "spool/consent.h"

struct rp_target;

/* It and all that it points to must stay valid until the sampler has stopped. Nothing is NULL. */
struct rp_sampler_config {
    const char *spool; /* absolute; it has been prepared */
    uint64_t spool_size;
    int64_t spool_age_ns;
    const char *process_name;
    const char *home;        /* may be empty */
    const char *run_id;      /* may be empty */
    const char *const *tags; /* key:value */
    size_t tag_count;
    /* Those that are not empty go into every window. The sampler's thread may rewrite them. */
    const char *const *notes;
    size_t note_count;
    /* Both are zero unless the observer is outside the process. The id is the process's own. */
    struct rp_target *target;
    uint32_t process_id;
};

enum rp_purpose { RP_PURPOSE_NONE, RP_PURPOSE_CONTINUOUS, RP_PURPOSE_LAUNCH, RP_PURPOSE_OPERATION };

/* What becomes of the open window, from the gentlest to the harshest. */
enum rp_window_action { RP_WINDOW_KEEP, RP_WINDOW_SEAL, RP_WINDOW_DISCARD };

struct rp_plan {
    const struct rp_sampler_config *config;
    enum rp_purpose purpose; /* none: no timer, no signal and no window */
    const char *idle_reason; /* a constant, when there is no purpose */
    enum rp_window_action window_action;
    enum rp_consent consent;
    bool repeats_consent; /* from the spool or a parent, so it is not stored */
    bool purges;          /* consent has just been denied */
    bool pauses_uploads;
    bool is_provisional; /* the window waits for a session that may not want it */
    bool is_picked;      /* a sample rate wants this session, even if nothing is sampled now */
    bool records_cpu_time;
    const char *cohort;        /* a constant */
    uint64_t flags_version;    /* of the remote document in force, or 0 */
    uint32_t overridden_flags; /* a bit for each flag that a layer above the remote one sets */
    float session_rate;
    uint32_t notes_number; /* changes with the config's notes */
    int64_t period_ns, window_ns;
    int64_t expiry_ns; /* when the plan runs out, on the monotonic clock; else INT64_MAX */
    char application_id[RP_UUID_SIZE], session_id[RP_UUID_SIZE]; /* each may be empty */
    uint32_t session_number; /* changes when one session gives way to another, or to none */
};

/* Whether its windows are kept from the service. */
static inline bool rp_plan_is_held(const struct rp_plan *plan)
{
    return plan->is_provisional || plan->consent == RP_CONSENT_PENDING;
}

#endif
