#include "exporter/views.h"

#include <errno.h>
#include <stdlib.h>

enum moment { WHEN_SET, WHEN_SEEN };

/* The id of the last view that had begun by then, or 0. */
static uint32_t view_at(const struct rp_window *window, enum moment moment, int64_t time_ns)
{
    size_t low = 0, high = window->views.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct rp_view_record *view = &window->views.items[middle];
        if ((int64_t)(moment == WHEN_SET ? view->time_ns : view->seen_ns) <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

static size_t count_cuts(const struct rp_window *window, const struct rp_slice *slice)
{
    return slice->span_ns == 0 ? 0
                               : view_at(window, WHEN_SEEN, slice->end_ns - 1) -
                                     view_at(window, WHEN_SEEN, slice->end_ns - slice->span_ns);
}

/* The most cuts that one wait may have. */
static size_t find_cut_limit(const struct rp_window *window, const rp_slices *slices)
{
    for (size_t limit = window->views.count;; limit /= 2) {
        size_t total = 0;
        for (size_t i = 0; i < slices->count; i++) {
            size_t cuts = count_cuts(window, &slices->items[i]);
            total += cuts <= limit ? cuts : 0;
        }
        if (total <= RP_MAX_VIEW_CUTS)
            return limit;
    }
}

static bool cut_wait(const struct rp_window *window, const struct rp_slice *wait, rp_slices *out)
{
    int64_t start_ns = wait->end_ns - wait->span_ns, given_ns = 0;
    uint32_t last = view_at(window, WHEN_SEEN, wait->end_ns - 1);
    for (uint32_t view = view_at(window, WHEN_SEEN, start_ns); view <= last; view++) {
        struct rp_slice piece = *wait;
        int64_t due_ns = wait->wall_ns;
        if (view < last) {
            piece.end_ns = (int64_t)window->views.items[view].seen_ns;
            double share = (double)(piece.end_ns - start_ns) / (double)wait->span_ns;
            due_ns = RP_MIN(due_ns, (int64_t)((double)wait->wall_ns * share));
        }
        piece.view = view;
        piece.span_ns = 0;
        piece.wall_ns = due_ns - given_ns;
        given_ns = due_ns;
        if (piece.wall_ns > 0 && !rp_array_push(out, piece))
            return false;
    }
    return true;
}

int rp_assign_views(const struct rp_window *window, rp_slices *slices)
{
    if (window->views.count == 0)
        return 0;
    size_t limit = find_cut_limit(window, slices);
    rp_slices out = {0};
    int left_whole = 0;
    for (size_t i = 0; i < slices->count; i++) {
        struct rp_slice slice = slices->items[i];
        bool stays_whole = count_cuts(window, &slice) > limit;
        left_whole += stays_whole;
        if (slice.span_ns == 0)
            slice.view = view_at(window, WHEN_SET, slice.view_ns ? slice.view_ns : slice.end_ns);
        if (slice.span_ns > 0 && !stays_whole ? !cut_wait(window, &slice, &out)
                                              : !rp_array_push(&out, slice)) {
            free(out.items);
            return -ENOMEM;
        }
    }
    free(slices->items);
    *slices = out;
    if (out.count > 0)
        qsort(out.items, out.count, sizeof *out.items, rp_slice_compare);
    return left_whole;
}
