#include "sampler/consent_sync.h"

#include <string.h>

#include "base/crc32.h"
#include "base/sys.h"

static bool has_new_consent(const struct rp_plan *plan, const struct rp_plan *before)
{
    return plan->consent != RP_CONSENT_UNASKED && !plan->repeats_consent &&
           (!before || before->repeats_consent || plan->consent != before->consent ||
            plan->config != before->config);
}

static void store(struct rp_consent_sync *state, const struct rp_plan *plan)
{
    /* A process that had not yet heard of the denial may have written more. */
    if (plan->consent != RP_CONSENT_DENIED &&
        rp_consent_load(plan->config->spool) == RP_CONSENT_DENIED)
        rp_consent_purge(plan->config->spool);
    state->has_failed = rp_consent_store(plan->config->spool, plan->consent) != 0;
}

void rp_consent_sync_resume_uploads(struct rp_consent_sync *state)
{
    rp_sys_unpin(state->pause_pin);
    state->pause_pin = NULL;
}

void rp_consent_sync_announce(struct rp_consent_sync *state, const struct rp_plan *plan,
                              const struct rp_plan *before)
{
    const char *spool = plan->config->spool;
    if (!plan->pauses_uploads || (before && plan->config != before->config))
        rp_consent_sync_resume_uploads(state);
    if (plan->pauses_uploads && !state->pause_pin)
        state->pause_pin = rp_pause_hold(spool);
    if (has_new_consent(plan, before) && plan->consent != RP_CONSENT_GRANTED)
        store(state, plan);
}

void rp_consent_sync_release(struct rp_consent_sync *state, const struct rp_plan *plan,
                             const char *runtime_id)
{
    if (state->has_pending && plan->consent == RP_CONSENT_GRANTED)
        state->has_pending = !rp_pending_release(plan->config->spool, runtime_id);
}

void rp_consent_sync_settle(struct rp_consent_sync *state, const struct rp_plan *plan,
                            const struct rp_plan *before, const char *runtime_id)
{
    const char *spool = plan->config->spool;
    bool is_granted = plan->consent == RP_CONSENT_GRANTED;
    if (plan->purges)
        rp_consent_purge(spool);
    if (is_granted && has_new_consent(plan, before))
        store(state, plan);
    rp_consent_sync_release(state, plan, runtime_id);
    if (has_new_consent(plan, before))
        rp_pending_sweep(spool);

    if (plan->purpose == RP_PURPOSE_NONE || !rp_plan_is_held(plan))
        return;
    state->has_pending = true;
    uint64_t hash = rp_crc32(spool, strlen(spool));
    if (state->pending_pin && state->pinned_spool == hash)
        return;
    rp_sys_unpin(state->pending_pin);
    state->pending_pin = rp_pending_hold(spool, runtime_id);
    state->pinned_spool = hash;
}
