#include "sdk/host/context.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/macros.h"
#include "sampler/sampler.h"

#define MAX_OPERATION_NS (60 * RP_SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* No initializer, which would put all of its 42 KB in the library's file. */
static struct rp_context shared;
static bool is_attached;
/* As of the last unlock, for a forked child. Holding the lock across fork could deadlock a host. */
static struct {
    struct rp_policy_inputs inputs;
    struct rp_view view;
} stable[2];
static _Atomic unsigned stable_index;

static _Atomic bool was_locked;

bool rp_context_was_ever_locked(void)
{
    return was_locked;
}

struct rp_context *rp_context_lock(void)
{
    pthread_mutex_lock(&lock);
    if (!was_locked) {
        shared.inputs.session_rate = stable[0].inputs.session_rate = 100;
        was_locked = true;
    }
    return &shared;
}

static void make_private(struct rp_open_events *open)
{
    for (size_t i = 0; i < open->count; i++)
        open->items[i].is_private = true;
}

static struct rp_plan decide(struct rp_context *context, const struct rp_plan *before)
{
    int64_t until_ns = context->operations_linger_until_ns;
    struct rp_open_events *operations = &context->operations;
    if (operations->count > 0)
        until_ns =
            RP_MAX(until_ns, operations->items[operations->count - 1].begin_ns + MAX_OPERATION_NS);
    if (context->inputs.consent == RP_CONSENT_DENIED) {
        make_private(operations);
        make_private(&context->hangs);
    }
    context->inputs.operations_until_ns = until_ns;
    struct rp_plan plan = rp_policy_decide(&context->inputs, before, rp_monotonic_ns());
    /* A launch profile that something has ended does not come back. */
    if (plan.purpose != RP_PURPOSE_LAUNCH)
        context->inputs.launch_until_ns = 0;
    return plan;
}

void rp_context_replan(struct rp_context *context)
{
    if (!is_attached)
        return;
    struct rp_sampler_command command = {.kind = RP_SAMPLER_COMMAND_PLAN,
                                         .plan = decide(context, &context->plan)};
    if (!rp_policy_differs(&command.plan, &context->plan))
        return;
    context->plan = command.plan;
    rp_sampler_post(&command);
}

void rp_context_unlock(void)
{
    rp_context_replan(&shared);
    unsigned next = !stable_index;
    stable[next].inputs = shared.inputs;
    stable[next].view = shared.view;
    stable_index = next;
    pthread_mutex_unlock(&lock);
}

struct rp_plan rp_context_first_plan(struct rp_context *context)
{
    context->plan = decide(context, &(struct rp_plan){0});
    return context->plan;
}

void rp_context_attach(struct rp_context *context)
{
    is_attached = true;
    if (context->view.id[0])
        rp_sampler_post(
            &(struct rp_sampler_command){.kind = RP_SAMPLER_COMMAND_VIEW, .view = context->view});
    if (context->server_offset_ns != 0)
        rp_sampler_post(&(struct rp_sampler_command){
            .kind = RP_SAMPLER_COMMAND_OFFSET, .server_offset_ns = context->server_offset_ns});
}

void rp_context_forget_open_events(struct rp_context *context)
{
    context->operations.count = context->hangs.count = 0;
    context->operations_linger_until_ns = 0;
}

void rp_context_detach(struct rp_context *context)
{
    is_attached = false;
    context->inputs.config = NULL;
    context->inputs.watch = NULL;
    context->inputs.install_id = NULL;
    context->inputs.is_enabled = context->inputs.is_unattended = false;
    context->inputs.launch_until_ns = 0;
    context->plan = (struct rp_plan){0};
    rp_context_forget_open_events(context);
}

void rp_context_forget_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_attached = false;
    shared.inputs = stable[stable_index].inputs;
    shared.view = stable[stable_index].view;
}

void rp_copy_text(char text[RP_TEXT_SIZE], const char *from)
{
    text[0] = '\0';
    rp_format_text(text, RP_TEXT_SIZE, from ? from : "");
}

bool rp_copy_id(char id[RP_ID_SIZE], const char *from)
{
    size_t size = from ? strnlen(from, RP_ID_SIZE) : 0;
    if (size == 0 || size == RP_ID_SIZE)
        return false;
    memcpy(id, from, size + 1);
    return true;
}
