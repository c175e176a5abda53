/*
 * These functions bring the spool in line with a plan: they store the consent, pause uploads, and
 * release or delete pending windows. The loop calls them on the sampler's thread, and resumes
 * uploads on whichever thread frees it.
 */
#ifndef RP_SAMPLER_CONSENT_SYNC_H
#define RP_SAMPLER_CONSENT_SYNC_H

#include "sampler/plan.h"

/* Zeroed at first. It outlives each run of the sampler, since pending windows do. */
struct rp_consent_sync {
    void *pending_pin, *pause_pin;
    uint64_t pinned_spool; /* a hash of its path */
    bool has_pending;      /* windows of this process may be waiting for consent */
    bool has_failed;       /* to store the last consent */
};

/* Comes first, so that a service stops uploading before anything else happens. */
void rp_consent_sync_announce(struct rp_consent_sync *state, const struct rp_plan *plan,
                              const struct rp_plan *before);

/* Comes between the end of one window and the start of the next. */
void rp_consent_sync_settle(struct rp_consent_sync *state, const struct rp_plan *plan,
                            const struct rp_plan *before, const char *runtime_id);

/* Settling does this too. What could not be moved then gets another chance with each window. */
void rp_consent_sync_release(struct rp_consent_sync *state, const struct rp_plan *plan,
                             const char *runtime_id);

/* The sampler has stopped, so its conditions no longer hold. */
void rp_consent_sync_resume_uploads(struct rp_consent_sync *state);

#endif
