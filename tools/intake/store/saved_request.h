/*
 * The store keeps an upload as the request that brought it. This reads one back and takes it apart,
 * for pages/ and for rp_intake_read_profile. Any thread may call it.
 */
#ifndef RP_TOOLS_INTAKE_STORE_SAVED_REQUEST_H
#define RP_TOOLS_INTAKE_STORE_SAVED_REQUEST_H

#include "tools/inputs/input.h"
#include "tools/intake/store/database.h"

struct rp_saved_request {
    char name[32]; /* "upload 7" */
    struct rp_buffer request;
    struct rp_input input;
};

/* Fills a zeroed one; free it whatever the result. -ENOENT when there is no such upload. */
int rp_saved_request_load(struct rp_saved_request *saved, struct rp_database *database, int64_t id,
                          struct rp_error *error);
void rp_saved_request_free(struct rp_saved_request *saved);

/* Appends an upload's profile as it was sent, or as gzip if pprof could not read that. */
int rp_saved_request_read_profile(struct rp_database *database, int64_t id, struct rp_buffer *out,
                                  struct rp_error *error);

#endif
