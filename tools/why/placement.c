/*
 * A sample's wall time is a share of a measured sum, and may reach back past the end of the one
 * before it. It must not, or the work after a wait would seem to happen during it. A much shorter
 * sample is no such limit: a wait is seen to end only at the next tick, and often holds some work.
 */
#include <stdlib.h>

#include "tools/why/steps.h"

struct limit {
    int64_t end_ns, length_ns;
};

static int compare_spans(const void *left, const void *right, void *context)
{
    const struct rp_why_span *spans = context;
    const struct rp_why_span *a = &spans[*(const uint32_t *)left];
    const struct rp_why_span *b = &spans[*(const uint32_t *)right];
    if (a->is_placed != b->is_placed)
        return a->is_placed ? -1 : 1;
    if (a->end_ns != b->end_ns)
        return a->end_ns < b->end_ns ? -1 : 1;
    return (a > b) - (a < b);
}

/* They nearly always arrive in order. */
static void sort_spans(uint32_t *order, size_t count, struct rp_why_span *spans)
{
    size_t sorted = 1;
    while (sorted < count && compare_spans(&order[sorted - 1], &order[sorted], spans) < 0)
        sorted++;
    if (sorted < count)
        qsort_r(order, count, sizeof *order, compare_spans, spans);
}

static void order_spans(struct rp_why *why)
{
    for (size_t i = 0; i < why->spans.count; i++)
        rp_why_thread(why, why->spans.items[i].thread)->count++;
    for (size_t i = 0, first = 0; i < why->threads.count; i++) {
        why->threads.items[i].first = first;
        first += why->threads.items[i].count;
        why->threads.items[i].count = 0;
    }
    for (uint32_t i = 0; i < why->spans.count; i++) {
        struct rp_why_thread *thread = rp_why_thread(why, why->spans.items[i].thread);
        why->order[thread->first + thread->count++] = i;
        thread->placed_count += why->spans.items[i].is_placed;
    }
    for (size_t i = 0; i < why->threads.count; i++)
        sort_spans(why->order + why->threads.items[i].first, why->threads.items[i].count,
                   why->spans.items);
}

/* The limits get later and shorter. Returns the end of the last that is long enough, or 0. */
static int64_t latest_limit(const struct limit *limits, size_t count, int64_t length_ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (2 * limits[middle].length_ns >= length_ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? limits[low - 1].end_ns : 0;
}

static void remove_overlaps(struct rp_why *why, const struct rp_why_thread *thread,
                            struct limit *limits)
{
    size_t count = 0;
    struct limit last = {0}; /* spans that end together do not limit one another */
    for (size_t i = 0; i < thread->placed_count; i++) {
        struct rp_why_span *span = rp_why_nth_span(why, thread, i);
        int64_t length_ns = span->end_ns - span->start_ns;
        if (span->end_ns > last.end_ns) {
            while (count > 0 && limits[count - 1].length_ns <= last.length_ns)
                count--;
            limits[count++] = last;
            last = (struct limit){span->end_ns, 0};
        }
        last.length_ns = RP_MAX(last.length_ns, length_ns);
        int64_t limit_ns = latest_limit(limits, count, length_ns);
        span->start_ns = RP_MAX(span->start_ns, limit_ns);
    }
}

void rp_why_place_spans(struct rp_why *why)
{
    why->order = rp_why_allocate(why, why->spans.count, sizeof *why->order);
    struct limit *limits = rp_why_allocate(why, why->spans.count, sizeof *limits);
    if (why->order && limits) {
        order_spans(why);
        for (size_t i = 0; i < why->threads.count; i++)
            if (why->threads.items[i].id)
                remove_overlaps(why, &why->threads.items[i], limits);
    }
    free(limits);
}

size_t rp_why_count_ended(const struct rp_why *why, const struct rp_why_thread *thread,
                          int64_t time_ns)
{
    size_t low = 0, high = thread->placed_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rp_why_nth_span(why, thread, middle)->end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
