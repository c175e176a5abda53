#include "sdk/host/policy.h"

#include <string.h>

#include "base/clock.h"
#include "flags/rollout.h"
#include "flags/sampling.h"

static const char not_picked[] = "the sample rate did not pick this session or install";

static double flag(const struct rp_policy_inputs *inputs, enum rp_flag which)
{
    return rp_flag_decide(inputs->layers, which).value;
}

static bool is_rum_app(const struct rp_policy_inputs *inputs)
{
    return inputs->application_id[0] && !inputs->is_unattended;
}

static float continuous_rate(const struct rp_policy_inputs *inputs)
{
    struct rp_flag_decision rate = rp_flag_decide(inputs->layers, RP_FLAG_CONTINUOUS_RATE);
    return rate.layer == RP_LAYER_BUILT_IN && is_rum_app(inputs) ? RP_RUM_CONTINUOUS_RATE
                                                                 : (float)rate.value;
}

static bool is_picked(const struct rp_policy_inputs *inputs, float rate)
{
    if (inputs->session_id[0])
        return rp_sampling_picks(rp_sampling_seed_of_uuid(inputs->session_id),
                                 rp_sampling_combine(inputs->session_rate, rate));
    return !is_rum_app(inputs) && rp_sampling_picks(inputs->install_seed, rate);
}

static uint32_t find_overridden_flags(const struct rp_policy_inputs *inputs)
{
    uint32_t bits = 0;
    for (enum rp_flag which = 0; which < RP_FLAG_COUNT; which++)
        if (rp_flag_decide(inputs->layers, which).layer > RP_LAYER_REMOTE)
            bits |= 1U << which;
    return bits;
}

static const char *why_switched_off(enum rp_layer layer)
{
    switch (layer) {
    case RP_LAYER_REMOTE:
        return "is_profiling_enabled is false in the remote flags";
    case RP_LAYER_HOST:
        return "is_profiling_enabled is false by rumprof_set_flag";
    case RP_LAYER_DEFAULTS:
        return "is_profiling_enabled is false in the defaults plist";
    default:
        return "is_profiling_enabled is false";
    }
}

static const char *obstacle(const struct rp_policy_inputs *inputs)
{
    if (inputs->consent == RP_CONSENT_DENIED)
        return "consent is denied";
    struct rp_flag_decision enabled = rp_flag_decide(inputs->layers, RP_FLAG_ENABLED);
    if (inputs->layers[enabled.layer].is_unknown[RP_FLAG_ENABLED])
        return enabled.layer == RP_LAYER_REMOTE
                   ? "the remote flags are faulty, and have no last good values"
                   : "the defaults plist is faulty, and has no last good values";
    if (enabled.value == 0)
        return why_switched_off(enabled.layer);
    return inputs->blockers ? "the app is in the background, or short of power" : NULL;
}

static void choose_purpose(const struct rp_policy_inputs *inputs, struct rp_plan *plan,
                           int64_t now_ns)
{
    bool awaits_session = is_rum_app(inputs) && !inputs->session_id[0];
    int64_t patience_ns = inputs->enabled_ns + plan->window_ns;
    if (now_ns < inputs->launch_until_ns) {
        plan->purpose = RP_PURPOSE_LAUNCH;
        plan->expiry_ns = inputs->launch_until_ns;
    } else if (!inputs->is_enabled) {
        plan->idle_reason = "rumprof_enable has not been called";
    } else if (is_picked(inputs, continuous_rate(inputs))) {
        plan->purpose = RP_PURPOSE_CONTINUOUS;
    } else if (now_ns < inputs->operations_until_ns &&
               is_picked(inputs, (float)flag(inputs, RP_FLAG_OPERATION_RATE))) {
        plan->purpose = RP_PURPOSE_OPERATION;
        plan->expiry_ns = inputs->operations_until_ns;
    } else if (awaits_session && !inputs->has_had_session && now_ns < patience_ns &&
               continuous_rate(inputs) > 0) {
        plan->purpose = RP_PURPOSE_CONTINUOUS;
        plan->is_provisional = true;
        plan->expiry_ns = patience_ns;
    } else {
        plan->idle_reason = awaits_session ? "there is no session" : not_picked;
    }
}

static bool samples_alike(const struct rp_plan *a, const struct rp_plan *b)
{
    return a->purpose == b->purpose && a->period_ns == b->period_ns && a->window_ns == b->window_ns;
}

static bool is_tagged_alike(const struct rp_plan *a, const struct rp_plan *b)
{
    return a->cohort == b->cohort && a->flags_version == b->flags_version;
}

static bool has_first_session(const struct rp_plan *plan, const struct rp_plan *before)
{
    return plan->session_number == before->session_number && plan->session_id[0] &&
           !before->session_id[0];
}

/*
 * A launch goes on under the flags that it began with, unless the kill switch takes its CPU time
 * away, or it joins a session that is on the other side of the rollout.
 */
static void continue_launch(struct rp_plan *plan, const struct rp_plan *before, bool is_killed)
{
    const char *wall = rp_cohort_name(RP_COHORT_WALL);
    plan->period_ns = before->period_ns;
    plan->window_ns = before->window_ns;
    if (before->cohort != wall &&
        (is_killed || (has_first_session(plan, before) && plan->cohort != wall)))
        return;
    plan->records_cpu_time = before->records_cpu_time;
    plan->cohort = before->cohort;
    plan->flags_version = before->flags_version;
}

static enum rp_window_action choose_window_action(const struct rp_plan *plan,
                                                  const struct rp_plan *before)
{
    if (before->purpose == RP_PURPOSE_NONE)
        return RP_WINDOW_KEEP;
    bool is_same_session = plan->session_number == before->session_number;
    bool is_first_session = has_first_session(plan, before);
    bool is_launch = before->purpose == RP_PURPOSE_LAUNCH;
    if (plan->consent == RP_CONSENT_DENIED)
        return RP_WINDOW_DISCARD;
    if (strcmp(plan->config->spool, before->config->spool) != 0)
        return plan->consent == RP_CONSENT_GRANTED ? RP_WINDOW_SEAL : RP_WINDOW_DISCARD;
    /* These two are worth having only whole, so they move with the consent instead of ending. */
    bool may_move = is_launch || before->is_provisional;
    /* Until it has its session, a window may still change its cohort as a whole. */
    bool may_change_tags = before->is_provisional || (is_launch && is_first_session);
    if (is_same_session && samples_alike(plan, before) &&
        (may_change_tags || is_tagged_alike(plan, before)) &&
        (may_move || (plan->consent == before->consent && !plan->is_provisional)))
        return RP_WINDOW_KEEP;
    bool is_unwanted = is_first_session && !is_launch && plan->idle_reason == not_picked;
    return before->is_provisional || is_unwanted ? RP_WINDOW_DISCARD : RP_WINDOW_SEAL;
}

struct rp_plan rp_policy_decide(const struct rp_policy_inputs *inputs, const struct rp_plan *before,
                                int64_t now_ns)
{
    struct rp_rollout rollout =
        rp_rollout_decide(inputs->layers, inputs->session_id, inputs->install_id);
    struct rp_plan plan = {
        .config = inputs->config,
        .idle_reason = obstacle(inputs),
        .consent = inputs->consent,
        .repeats_consent = inputs->follows_stored_consent,
        .purges = inputs->consent == RP_CONSENT_DENIED && !inputs->follows_stored_consent &&
                  (before->consent != RP_CONSENT_DENIED || before->repeats_consent ||
                   before->config != inputs->config),
        .pauses_uploads = inputs->blockers != 0,
        .is_picked = is_picked(inputs, continuous_rate(inputs)) ||
                     (inputs->session_id[0] &&
                      is_picked(inputs, (float)flag(inputs, RP_FLAG_OPERATION_RATE))),
        .records_cpu_time = rollout.records_cpu_time,
        .cohort = rp_cohort_name(rollout.cohort),
        .flags_version = inputs->layers[RP_LAYER_REMOTE].version,
        .overridden_flags = find_overridden_flags(inputs),
        .session_rate = inputs->session_rate,
        .notes_number = inputs->notes_number,
        .period_ns = RP_SECOND / (int64_t)flag(inputs, RP_FLAG_SAMPLING_HZ),
        .window_ns = (int64_t)(flag(inputs, RP_FLAG_WINDOW_SECONDS) * 1e9 + 0.5),
        .expiry_ns = INT64_MAX,
        .session_number = inputs->session_number,
    };
    memcpy(plan.application_id, inputs->application_id, RP_UUID_SIZE);
    memcpy(plan.session_id, inputs->session_id, RP_UUID_SIZE);
    if (!plan.idle_reason)
        choose_purpose(inputs, &plan, now_ns);
    if (plan.purpose == RP_PURPOSE_LAUNCH && before->purpose == RP_PURPOSE_LAUNCH)
        continue_launch(&plan, before, rollout.cpu_time.killed);
    plan.window_action = choose_window_action(&plan, before);
    return plan;
}

bool rp_policy_differs(const struct rp_plan *plan, const struct rp_plan *before)
{
    return !samples_alike(plan, before) || !is_tagged_alike(plan, before) ||
           plan->notes_number != before->notes_number || plan->config != before->config ||
           plan->idle_reason != before->idle_reason || plan->consent != before->consent ||
           plan->repeats_consent != before->repeats_consent ||
           plan->pauses_uploads != before->pauses_uploads || plan->is_picked != before->is_picked ||
           plan->is_provisional != before->is_provisional || plan->expiry_ns != before->expiry_ns ||
           plan->session_number != before->session_number ||
           plan->overridden_flags != before->overridden_flags ||
           plan->session_rate != before->session_rate ||
           strcmp(plan->session_id, before->session_id) != 0 ||
           strcmp(plan->application_id, before->application_id) != 0;
}
