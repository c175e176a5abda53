/* One profile of all the uploads that a filter picks. docs/reference/intake.md gives the rules. */
#ifndef RP_TOOLS_INTAKE_MERGING_H
#define RP_TOOLS_INTAKE_MERGING_H

#include "base/buffer.h"
#include "tools/intake/database.h"

/*
 * `selection` is rp_query_selection's, and not empty. Appends gzip pprof. -EXDEV: the profiles
 * share no sample type. -EFBIG: the result would take too much memory.
 */
int rp_merge_uploads(struct rp_database *database, const json_t *filter, const json_t *selection,
                     struct rp_buffer *out, struct rp_error *error);

#endif
