/* Brings what has changed on disk into the context: the flags, and in a forked child the consent.
 */
#include <string.h>

#include "base/clock.h"
#include "sdk/host/context.h"
#include "sdk/host/flag_watch.h"

static void follow_consent(void)
{
    struct rp_policy_inputs *inputs = &rp_context_lock()->inputs;
    const struct rp_sampler_config *config = inputs->follows_stored_consent ? inputs->config : NULL;
    rp_context_unlock();
    enum rp_consent stored = config ? rp_consent_load(config->spool) : RP_CONSENT_UNASKED;
    if (stored == RP_CONSENT_UNASKED)
        return;
    if (rp_context_lock()->inputs.follows_stored_consent)
        inputs->consent = stored;
    rp_context_unlock();
}

/* With the context's lock. */
static void publish(struct rp_policy_inputs *inputs, const struct rp_flag_layer *layers,
                    const struct rp_file_problems *problems)
{
    for (size_t i = 0; i < RP_WATCHED_FILES; i++) {
        struct rp_watched_file *file = &inputs->watch->files[i];
        inputs->layers[file->layer] = layers[file->layer];
        if (memcmp(&file->problems, &problems[i], sizeof *problems) == 0)
            continue;
        file->problems = problems[i];
        file->is_unlogged = true;
        inputs->notes_number++;
    }
}

static int64_t follow_flags(int64_t now_ns)
{
    struct rp_flag_layer layers[RP_LAYER_COUNT];
    struct rp_file_problems problems[RP_WATCHED_FILES];
    struct rp_policy_inputs *inputs = &rp_context_lock()->inputs;
    struct rp_flag_watch *watch = inputs->watch;
    memcpy(layers, inputs->layers, sizeof layers);
    rp_context_unlock();
    if (!watch)
        return now_ns + RP_SECOND;
    if (rp_flag_watch_look(watch, now_ns, layers, problems)) {
        /* Meanwhile, rumprof_enable may have taken over from the launch. */
        if (rp_context_lock()->inputs.watch == watch)
            publish(inputs, layers, problems);
        rp_context_unlock();
    }
    return watch->due_ns;
}

int64_t rp_flag_poll(int64_t now_ns)
{
    follow_consent();
    return follow_flags(now_ns);
}
