/*
 * A page's selection says how much of each sample the page counts, so that a merge can keep exactly
 * that. api.c reads it from the body of a request, and merge.c applies it, on the connection's
 * thread. web/live/selection.js writes it:
 *
 *   {"from": NS, "until": NS, "uploads": {"7": {"samples": "10p1", "shares": [0.25, 1]}}}
 *
 * `samples` has a character for each: 1 keeps it, 0 drops it, and p takes the next two shares.
 * The second is that of its CPU time, which stays when idle time is hidden.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_PAGE_SELECTION_H
#define RP_TOOLS_INTAKE_PAGES_PAGE_SELECTION_H

#include "tools/intake/http/spill_buffer.h"
#include "tools/intake/pages/sample_filter.h"

/* Free the selection whatever the result. Narrows `filter` to its uploads. */
int rp_page_selection_read(const struct rp_spill_buffer *body, json_t **selection, json_t *filter,
                           struct rp_error *error);

/* The profile's start and duration must be set. -EINVAL: the selection is of another profile. */
int rp_page_selection_apply(const json_t *selection, int64_t id, struct rp_profile *profile,
                            struct rp_sample_losses *losses, struct rp_error *error);

#endif
