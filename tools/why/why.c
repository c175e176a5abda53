#include "tools/why/why.h"

#include <errno.h>
#include <stdlib.h>

#include "tools/why/steps.h"

void rp_why_add(struct rp_why *why, const struct rp_profile *profile, const char *rum_events,
                size_t rum_events_size)
{
    why->text.failed |= profile->failed;
    if (!why->text.failed)
        rp_why_read_events(why, profile, rp_why_read_samples(why, profile), rum_events,
                           rum_events_size);
}

int rp_why_finish(struct rp_why *why)
{
    static void (*const steps[])(struct rp_why *) = {rp_why_settle_sites,  rp_why_place_spans,
                                                     rp_why_settle_events, rp_why_title_threads,
                                                     rp_why_find_causes,   rp_why_find_idle_time};
    for (size_t i = 0; i < RP_COUNT(steps) && !why->text.failed; i++)
        steps[i](why);
    return why->text.failed ? -ENOMEM : 0;
}

void rp_why_free(struct rp_why *why)
{
    void *arrays[] = {why->spans.items,  why->span_causes,   why->holder_parts.items,
                      why->causes.items, why->threads.items, why->events.items,
                      why->order};
    for (size_t i = 0; i < RP_COUNT(arrays); i++)
        free(arrays[i]);
    struct rp_intern_table *tables[] = {&why->paths, &why->processes, &why->thread_keys,
                                        &why->cause_keys, &why->event_keys};
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        rp_intern_table_free(tables[i]);
    rp_functions_free(&why->functions);
    rp_profile_free(&why->text);
}
