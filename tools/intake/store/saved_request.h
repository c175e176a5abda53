/*
 * The store keeps an upload as the request that brought it. This reads one back and takes it apart,
 * for pages/ and for rp_intake_read_profile. Any thread may call it.
 */
#ifndef RP_TOOLS_INTAKE_STORE_SAVED_REQUEST_H
#define RP_TOOLS_INTAKE_STORE_SAVED_REQUEST_H

#include "tools/inputs/input.h"
#include "tools/intake/store/database.h"

/* Fills a zeroed input; free it whatever the result. -ENOENT when there is no such upload. */
int rp_saved_request_load(struct rp_input *input, struct rp_database *database, int64_t id,
                          struct rp_error *error);

/* Appends an upload's profile as it was sent, or as gzip if pprof could not read that. */
int rp_saved_request_read_profile(struct rp_database *database, int64_t id, struct rp_buffer *out,
                                  struct rp_error *error);

#endif
