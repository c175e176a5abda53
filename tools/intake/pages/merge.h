/*
 * This merges the uploads that a filter picks into one profile, by the rules in
 * docs/reference/intake.md. api.c calls it for merge.pprof and page.pprof, on the connection's
 * thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_MERGE_H
#define RP_TOOLS_INTAKE_PAGES_MERGE_H

#include "tools/inputs/namer.h"
#include "tools/intake/store/database.h"

struct rp_merge_request {
    const json_t *filter;
    const json_t *uploads; /* rp_query_selection's, and not empty */
    /* The totals must be those that a page shows: the filter cuts nothing, and no time is left out.
     */
    bool is_for_page;
    const json_t *page_selection; /* or NULL */
};

/*
 * Appends gzip pprof. -EXDEV: the profiles share no sample type or, for a page, not every kind of
 * time. -EFBIG: the result would take too much memory.
 */
int rp_merge_uploads(struct rp_database *database, struct rp_namer *namer,
                     const struct rp_merge_request *request, struct rp_buffer *out,
                     struct rp_error *error);

#endif
