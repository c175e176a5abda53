/* Whether a fetched document may become the spool's remote layer. */
#ifndef RP_SERVICE_REMOTE_ADMISSION_H
#define RP_SERVICE_REMOTE_ADMISSION_H

#include "base/buffer.h"
#include "service/remote/source.h"

/*
 * Stores the document if one of the keys signed it and its version is above the stored one's.
 * Returns NULL when it is in force, now or since before, and else the reason as a word of
 * docs/reference/service.md. `new_version` is 0 unless this call stored it.
 */
const char *rp_remote_admit(const char *spool, const struct rp_remote_source *source,
                            const struct rp_buffer *document, uint64_t *new_version,
                            struct rp_error *error);

#endif
