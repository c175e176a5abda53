/* The public calls that explain: the profiler's state, and the error codes. */
#include <errno.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/sized.h"
#include "sampler/sampler.h"
#include "sdk/host/context.h"
#include "sdk/host/flag_watch.h"
#include "sdk/host/profiler.h"

static enum rumprof_state state_of(const struct rp_context *context)
{
    switch (context->plan.purpose) {
    case RP_PURPOSE_CONTINUOUS:
        return RUMPROF_STATE_CONTINUOUS;
    case RP_PURPOSE_LAUNCH:
        return RUMPROF_STATE_LAUNCH;
    case RP_PURPOSE_OPERATION:
        return RUMPROF_STATE_OPERATION;
    default:
        return context->inputs.is_enabled ? RUMPROF_STATE_IDLE : RUMPROF_STATE_DISABLED;
    }
}

static const char *holder_of_kill_switch(const struct rp_policy_inputs *inputs, enum rp_flag flag)
{
    struct rp_flag_decision decision = rp_flag_decide(inputs->layers, flag);
    return decision.killed ? rp_layer_name(decision.layer) : "";
}

static void describe_flags(struct rumprof_status *status, const struct rp_context *context)
{
    const struct rp_policy_inputs *inputs = &context->inputs;
    status->cohort = context->plan.cohort;
    status->flags_version = context->plan.flags_version;
    status->profiling_killed_by = holder_of_kill_switch(inputs, RP_FLAG_ENABLED);
    status->cpu_time_killed_by = holder_of_kill_switch(inputs, RP_FLAG_CPU_TIME);
    for (size_t i = 0; i < RP_WATCHED_FILES && !status->flags_problem[0]; i++)
        rp_format_text(status->flags_problem, sizeof status->flags_problem,
                       inputs->watch->files[i].problems.texts[0]);
}

RP_EXPORT int rumprof_get_status(struct rumprof_status *out)
{
    struct rp_sampler_report report;
    rp_sampler_report(&report);
    struct rumprof_status status = {
        .windows_sealed = report.windows_sealed,
        .windows_lost = report.losses[RP_LOSS_WINDOW_UNWRITTEN],
        .samples_lost = report.losses[RP_LOSS_QUEUE_FULL] + report.losses[RP_LOSS_NO_MEMORY],
        .events_lost = report.losses[RP_LOSS_RUM_EVENT],
        .reason = "rumprof_enable has not been called",
        .note = report.note ? report.note : "",
        .cohort = "",
        .profiling_killed_by = "",
        .cpu_time_killed_by = "",
    };
    const struct rp_context *context = rp_context_lock();
    const struct rp_plan *plan = &context->plan;
    status.launch_spool_differs = context->launch_spool_differs;
    if (plan->config) {
        bool is_running = rp_sampler_is_running();
        status.state = is_running ? state_of(context) : RUMPROF_STATE_IDLE;
        status.reason = !is_running         ? "the sampler's thread has ended"
                        : plan->idle_reason ? plan->idle_reason
                                            : "";
        status.consent = plan->consent == RP_CONSENT_UNASKED ? RUMPROF_CONSENT_GRANTED
                                                             : (enum rumprof_consent)plan->consent;
        status.records_cpu_time = plan->records_cpu_time;
        status.sampling_hz = (int)(RP_SECOND / plan->period_ns);
        describe_flags(&status, context);
    }
    rp_context_unlock();
    rp_profiler_log_problems();
    return rp_sized_write(out, &status, sizeof status);
}

__attribute__((used)) void rp_app_identity_describe(struct rp_app_identity *identity)
{
    /* The loader lists a copy that another thread is opening before that copy can call libc. */
    if (!rp_context_was_ever_locked())
        return;
    const struct rp_app_identity *known = &rp_context_lock()->identity;
    if (known->was_enabled || (known->session_application_id[0] && !identity->was_enabled))
        *identity = *known;
    rp_context_unlock();
}

RP_EXPORT const char *rumprof_strerror(int code)
{
    static const struct {
        int number;
        const char *text;
    } meanings[] = {
        {0, "success"},
        {EINVAL, "an argument or an option is not valid"},
        {EALREADY, "this has been done already"},
        {EBUSY, "another copy of librumprof is this process's profiler"},
        {ESRCH, "the profiler is not enabled"},
        {ENOTSUP, "an option needs a newer rumprof, or this process cannot be sampled"},
        {ENOENT, "no such operation, hang, watched thread, option, flag or folder"},
        {EEXIST, "that operation or hang has begun already"},
        {ERANGE, "a limit was reached"},
        {ETIMEDOUT, "the work was not finished in time"},
        {ECANCELED, "consent or a condition forbids uploads"},
        {ECHILD, "a forked child has no service of its own"},
        {EAGAIN, "a thread could not be started"},
        {ENOMEM, "out of memory"},
        {EACCES, "the spool cannot be written"},
        {EPERM, "the spool is not private to this user"},
        {EROFS, "the spool is on a read-only file system"},
        {ENOSPC, "the spool's disk is full"},
        {ENOTEMPTY, "the spool's folder holds files of another program"},
        {ENOTDIR, "the spool is not a folder"},
    };
    for (size_t i = 0; i < RP_COUNT(meanings); i++)
        if (code == -meanings[i].number)
            return meanings[i].text;
    return code < 0 ? "the system refused: the code is a negative errno value"
                    : "not an error code";
}
