/*
 * State files are the small files at a spool's top, which several services replace in turn. The
 * transport and the fetcher of remote flags keep theirs through this, on the service's threads.
 */
#ifndef RP_SPOOL_STATE_FILE_H
#define RP_SPOOL_STATE_FILE_H

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file. -ENOENT when it is missing, and -EBADMSG when it is no regular file. */
int rp_state_file_read(const char *spool, const char *name, size_t max_size,
                       struct rp_buffer *contents, struct rp_error *error);

/* Returns a claim for rp_spool_release. Gives up in the end: the holder may be a stopped process.
 */
int rp_state_file_lock(const char *spool, const char *name, int patience_ms,
                       struct rp_error *error);

/* In one step, with the lock held. The draft has a fixed name, so crashes do not pile them up. */
int rp_state_file_replace(const char *spool, const char *name, const void *bytes, size_t size,
                          bool is_synced, struct rp_error *error);

#endif
