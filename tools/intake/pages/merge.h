/*
 * This merges the uploads that a filter picks into one profile, by the rules in
 * docs/reference/intake.md. api.c calls it for merge.pprof, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_MERGE_H
#define RP_TOOLS_INTAKE_PAGES_MERGE_H

#include "tools/inputs/namer.h"
#include "tools/intake/store/database.h"

/*
 * `selection` is rp_query_selection's, and not empty. Appends gzip pprof. -EXDEV: the profiles
 * share no sample type. -EFBIG: the result would take too much memory.
 */
int rp_merge_uploads(struct rp_database *database, struct rp_namer *namer, const json_t *filter,
                     const json_t *selection, struct rp_buffer *out, struct rp_error *error);

#endif
