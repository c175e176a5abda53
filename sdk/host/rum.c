/* The public calls that describe what the app is doing. None waits on anything but a short lock. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "sampler/labels.h"
#include "sampler/os.h"
#include "sampler/sampler.h"
#include "sampler/watchdog.h"
#include "sdk/host/context.h"
#include "sdk/host/loader.h"
#include "sdk/settings/tags.h"

#define MIN_OPERATION_NS (5 * RP_SECOND)
#define ALL_BLOCKERS                                                                               \
    (RUMPROF_BLOCKER_BACKGROUND | RUMPROF_BLOCKER_LOW_POWER | RUMPROF_BLOCKER_LOW_BATTERY)
/* Keeps every sum of a time, a duration and the offset within 64 bits. */
#define MAX_TIME_NS (INT64_MAX / 3)

_Static_assert(RUMPROF_MAX_ID + 1 == RP_ID_SIZE && RUMPROF_MAX_TEXT + 1 == RP_TEXT_SIZE &&
                   RUMPROF_MAX_LABELS == RP_MAX_LABELS && RUMPROF_MAX_ID == RP_MAX_LABEL_KEY &&
                   RUMPROF_MAX_TEXT == RP_MAX_LABEL_VALUE,
               "the public limits are the sampler's");
_Static_assert(RUMPROF_MAX_WATCHED == RP_MAX_WATCHED, "likewise");
_Static_assert(RUMPROF_MAX_OPERATIONS == RP_MAX_OPEN_HANGS, "likewise");

static int unlock_with(int result)
{
    rp_context_unlock();
    return result;
}

RP_EXPORT int rumprof_set_consent(enum rumprof_consent consent)
{
    if ((unsigned)consent > RUMPROF_CONSENT_DENIED)
        return -EINVAL;
    if (consent == RUMPROF_CONSENT_DENIED)
        rp_loader_dismiss_stub(true);
    struct rp_policy_inputs *inputs = &rp_context_lock()->inputs;
    if (!inputs->config)
        return unlock_with(-ESRCH);
    inputs->consent = (enum rp_consent)consent;
    inputs->follows_stored_consent = false;
    return unlock_with(0);
}

RP_EXPORT int rumprof_set_session(const char *application_id, const char *session_id,
                                  float session_sample_rate)
{
    char application[RP_UUID_SIZE] = "", session[RP_UUID_SIZE] = "";
    if ((application_id && !rp_uuid_parse(application_id, application)) ||
        (session_id && !(rp_uuid_parse(session_id, session) && session_sample_rate >= 0 &&
                         session_sample_rate <= 100)))
        return -EINVAL;
    struct rp_context *context = rp_context_lock();
    struct rp_policy_inputs *inputs = &context->inputs;
    if (!application[0])
        memcpy(application, inputs->application_id, RP_UUID_SIZE);
    if (session[0] && !application[0])
        return unlock_with(-EINVAL);
    if (application_id) {
        memcpy(context->identity.session_application_id, application, RP_UUID_SIZE);
        inputs->config = inputs->config ? context->own_config : NULL;
    }
    bool ends_view = false;
    if (inputs->has_had_session && (strcmp(session, inputs->session_id) != 0 ||
                                    strcmp(application, inputs->application_id) != 0)) {
        inputs->session_number++;
        rp_context_forget_open_events(context);
        ends_view = inputs->session_id[0] && context->view.id[0];
    }
    memcpy(inputs->application_id, application, RP_UUID_SIZE);
    memcpy(inputs->session_id, session, RP_UUID_SIZE);
    inputs->session_rate = session[0] ? session_sample_rate : 100;
    inputs->has_had_session |= session[0] != '\0';
    if (ends_view) {
        context->view = (struct rp_view){"", ""};
        rp_sampler_post(
            &(struct rp_sampler_command){.kind = RP_SAMPLER_COMMAND_VIEW, .view = context->view});
    }
    return unlock_with(0);
}

RP_EXPORT int rumprof_set_view(const char *id, const char *name)
{
    struct rp_sampler_command command = {.kind = RP_SAMPLER_COMMAND_VIEW, .view = {"", ""}};
    if (id && !rp_copy_id(command.view.id, id))
        return -EINVAL;
    rp_copy_text(command.view.name, id ? name : NULL);
    struct rp_context *context = rp_context_lock();
    context->view = command.view;
    rp_sampler_post(&command);
    return unlock_with(0);
}

static bool is_the_apps_to_set(const char *key)
{
    static const char *const ours[] = {"thread id",      "thread name",  "thread_name",
                                       "process_id",     "process_name", "end_timestamp_ns",
                                       "trace endpoint", "estimated"};
    for (size_t i = 0; i < RP_COUNT(ours); i++)
        if (strcmp(key, ours[i]) == 0)
            return false;
    return strncmp(key, "rum.", 4) != 0 && strncmp(key, "pprof::", 7) != 0 &&
           strncmp(key, RP_RESERVED_PREFIX, strlen(RP_RESERVED_PREFIX)) != 0;
}

RP_EXPORT int rumprof_set_label(const char *key, const char *value)
{
    return key ? rp_labels_set(key, value ? value : "", is_the_apps_to_set) : -EINVAL;
}

RP_EXPORT int rumprof_set_flag(const char *key, const char *value)
{
    if (!key)
        return -EINVAL;
    enum rp_flag flag = rp_flag_find(key);
    if (flag == RP_FLAG_COUNT)
        return -ENOENT;
    struct rp_flag_layer parsed = {0};
    int saved_errno = errno;
    int result = value ? rp_flag_set_text(&parsed, flag, value, NULL) : 0;
    errno = saved_errno;
    if (result != 0)
        return result;
    struct rp_flag_layer *layer = &rp_context_lock()->inputs.layers[RP_LAYER_HOST];
    layer->is_set[flag] = parsed.is_set[flag];
    layer->values[flag] = parsed.values[flag];
    return unlock_with(0);
}

RP_EXPORT int rumprof_set_conditions(unsigned blockers)
{
    if (blockers & ~(unsigned)ALL_BLOCKERS)
        return -EINVAL;
    rp_context_lock()->inputs.blockers = blockers;
    return unlock_with(0);
}

RP_EXPORT int rumprof_set_server_time_offset(int64_t nanoseconds)
{
    if (nanoseconds < -MAX_TIME_NS || nanoseconds > MAX_TIME_NS)
        return -EINVAL;
    rp_context_lock()->server_offset_ns = nanoseconds;
    rp_sampler_post(&(struct rp_sampler_command){.kind = RP_SAMPLER_COMMAND_OFFSET,
                                                 .server_offset_ns = nanoseconds});
    return unlock_with(0);
}

static int post(const struct rp_context *context, const struct rp_rum_event *event, bool is_urgent)
{
    struct rp_sampler_command command = {RP_SAMPLER_COMMAND_EVENT, is_urgent, .event = *event};
    return context->inputs.consent == RP_CONSENT_DENIED || rp_sampler_post(&command) ? 0 : -ERANGE;
}

RP_EXPORT int rumprof_launch_finished(const char *vital_id)
{
    struct rp_rum_event vital = {RP_EVENT_VITAL, true, .name = "time_to_initial_display"};
    if (!rp_copy_id(vital.id, vital_id))
        return -EINVAL;
    struct rp_context *context = rp_context_lock();
    if (context->launch_has_finished)
        return unlock_with(-EALREADY);
    context->launch_has_finished = true;
    context->inputs.launch_until_ns = 0;
    vital.start_epoch_ns = context->launch_epoch_ns;
    vital.duration_ns = RP_MAX(0, rp_epoch_ns() - vital.start_epoch_ns);
    bool is_recorded = context->plan.purpose != RP_PURPOSE_NONE || context->plan.pauses_uploads;
    if (is_recorded && context->launch_epoch_ns != 0)
        post(context, &vital, false);
    return unlock_with(0);
}

static struct rp_open_events *open_events(struct rp_context *context, enum rp_event_type type)
{
    return type == RP_EVENT_HANG ? &context->hangs : &context->operations;
}

static struct rp_open_event *find_open(struct rp_open_events *open, const char *id)
{
    for (size_t i = 0; i < open->count; i++)
        if (strcmp(open->items[i].event.id, id) == 0)
            return &open->items[i];
    return NULL;
}

static void end_open(const struct rp_context *context, struct rp_open_events *open,
                     struct rp_open_event *item, bool is_told)
{
    item->event.has_ended = true;
    item->event.duration_ns = rp_monotonic_ns() - item->begin_ns;
    if (is_told && !item->is_private)
        post(context, &item->event, item->event.type == RP_EVENT_HANG);
    memmove(item, item + 1, (--open->count - (size_t)(item - open->items)) * sizeof *item);
}

static int begin(enum rp_event_type type, const char *id, const char *name)
{
    struct rp_open_event item = {
        .event = {type, .start_epoch_ns = rp_epoch_ns(),
                  .thread = type == RP_EVENT_HANG ? rp_os_main_thread_id() : 0},
        .begin_ns = rp_monotonic_ns()};
    if (!rp_copy_id(item.event.id, id))
        return -EINVAL;
    rp_copy_text(item.event.name, name);
    struct rp_context *context = rp_context_lock();
    struct rp_open_events *open = open_events(context, type);
    if (!context->inputs.config)
        return unlock_with(-ESRCH);
    if (find_open(open, id))
        return unlock_with(-EEXIST);
    /* A hang that could never be ended would pass for a fatal one. */
    if (open->count == RUMPROF_MAX_OPERATIONS)
        end_open(context, open, open->items, type == RP_EVENT_HANG);
    open->items[open->count++] = item;
    if (type == RP_EVENT_VITAL)
        context->operations_linger_until_ns = item.begin_ns + MIN_OPERATION_NS;
    rp_context_replan(context);
    /* An end without its beginning would take the room of another's. */
    if (post(context, &item.event, type == RP_EVENT_HANG) != 0 && type == RP_EVENT_HANG)
        open->items[open->count - 1].is_private = true;
    return unlock_with(0);
}

static int end(enum rp_event_type type, const char *id)
{
    if (!id)
        return -EINVAL;
    struct rp_context *context = rp_context_lock();
    struct rp_open_events *open = open_events(context, type);
    struct rp_open_event *item = find_open(open, id);
    if (item)
        end_open(context, open, item, true);
    return unlock_with(item ? 0 : -ENOENT);
}

RP_EXPORT int rumprof_operation_begin(const char *id, const char *name)
{
    return begin(RP_EVENT_VITAL, id, name);
}

RP_EXPORT int rumprof_operation_end(const char *id)
{
    return end(RP_EVENT_VITAL, id);
}

RP_EXPORT int rumprof_hang_begin(const char *id)
{
    return begin(RP_EVENT_HANG, id, NULL);
}

RP_EXPORT int rumprof_hang_end(const char *id)
{
    return end(RP_EVENT_HANG, id);
}

RP_EXPORT int rumprof_watch_thread(int threshold_ms)
{
    return threshold_ms != 0 && threshold_ms < RUMPROF_MIN_HANG_MS
               ? -EINVAL
               : rp_watchdog_watch(threshold_ms * RP_MS);
}

RP_EXPORT int rumprof_thread_busy(void)
{
    return rp_watchdog_mark(true);
}

RP_EXPORT int rumprof_thread_idle(void)
{
    return rp_watchdog_mark(false);
}

static int report(enum rp_event_type type, const char *id, int64_t start_ns, int64_t duration_ns)
{
    struct rp_rum_event event = {type, true, start_ns, duration_ns, .id = ""};
    if (!rp_copy_id(event.id, id) || start_ns <= 0 || start_ns > MAX_TIME_NS || duration_ns < 0 ||
        duration_ns > MAX_TIME_NS)
        return -EINVAL;
    const struct rp_context *context = rp_context_lock();
    return unlock_with(context->inputs.config ? post(context, &event, false) : -ESRCH);
}

RP_EXPORT int rumprof_report_hang(const char *id, int64_t start_epoch_ns, int64_t duration_ns)
{
    return report(RP_EVENT_HANG, id, start_epoch_ns, duration_ns);
}

RP_EXPORT int rumprof_report_long_task(const char *id, int64_t start_epoch_ns, int64_t duration_ns)
{
    return report(RP_EVENT_LONG_TASK, id, start_epoch_ns, duration_ns);
}
