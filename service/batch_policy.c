#include "service/batch_policy.h"

#include <string.h>

#include "base/clock.h"
#include "transport/sha256.h"

#define MAX_WAIT_NS (600 * RP_SECOND)

static void append_text(struct rp_buffer *buffer, const char *text)
{
    rp_buffer_append(buffer, text, strlen(text) + 1);
}

static bool name_group(const struct rp_window *window, uint8_t group[RP_DIGEST_SIZE])
{
    const uint64_t numbers[] = {window->begin.records_cpu_time,
                                window->begin.period_ns,
                                window->seal,
                                window->session.has_sampling,
                                window->session.overridden_flags,
                                window->session.session_rate};
    struct rp_buffer shared = {0};
    rp_buffer_append(&shared, numbers, sizeof numbers);
    append_text(&shared, window->begin.run_id);
    append_text(&shared, window->session.application_id);
    append_text(&shared, window->session.session_id);
    for (size_t i = 0; i < window->tags.count; i++)
        append_text(&shared, window->tags.items[i]);
    bool named = !shared.failed;
    if (named)
        rp_sha256(shared.data, shared.size, group);
    rp_buffer_free(&shared);
    return named;
}

/* A RUM backend links each such profile to its own launch, views and events. */
static bool stands_alone(const struct rp_window *window)
{
    for (size_t i = 0; i < window->views.count; i++)
        if (window->views.items[i].id[0])
            return true;
    return window->events.count > 0 || rp_window_is_launch(window);
}

bool rp_batch_accepts_window(const struct rp_window *window, int64_t now_ns, int64_t now_epoch_ns,
                             struct rp_batch_member *member)
{
    int64_t length_ns = (int64_t)RP_MIN(window->begin.length_ns, (uint64_t)MAX_WAIT_NS);
    if (window->begin.sequence != 0 || window->seal == RP_SEAL_ROLLED ||
        window->duration_ns >= length_ns || stands_alone(window))
        return false;
    member->start_epoch_ns = (int64_t)window->begin.start_epoch_ns;
    member->length_ns = length_ns;
    member->size = window->file.size;
    /* It waits as long as it would have, had its process lived to fill it. */
    int64_t age_ns = RP_MAX(now_epoch_ns - member->start_epoch_ns, 0);
    member->due_ns = now_ns + RP_MAX(length_ns - age_ns, 0);
    return name_group(window, member->group);
}

bool rp_batch_accepts_member(const struct rp_batch_member *first,
                             const struct rp_batch_member *other)
{
    return memcmp(first->group, other->group, sizeof first->group) == 0 &&
           other->start_epoch_ns - first->start_epoch_ns < first->length_ns;
}
