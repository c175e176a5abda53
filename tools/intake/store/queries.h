/*
 * These queries read the database through rp_store_reader's connection, for the API and for
 * rp_intake_list. Any thread may call them: each is short and takes that connection's lock. Those
 * that give JSON give NULL on failure. Findings of a series are as of the last rp_series_refresh.
 */
#ifndef RP_TOOLS_INTAKE_STORE_QUERIES_H
#define RP_TOOLS_INTAKE_STORE_QUERIES_H

#include "base/buffer.h"
#include "tools/intake/store/database.h"

/* Changes whenever an upload is added or removed. */
int rp_query_revision(struct rp_database *database, int64_t *revision, struct rp_error *error);

/* A page of the API's UPLOAD or SESSION objects, and one more if there is another page. */
json_t *rp_query_uploads(struct rp_database *database, const json_t *filter,
                         struct rp_error *error);
json_t *rp_query_sessions(struct rp_database *database, const json_t *filter,
                          struct rp_error *error);

json_t *rp_query_values(struct rp_database *database, const json_t *filter, struct rp_error *error);
json_t *rp_query_tags(struct rp_database *database, const json_t *filter, struct rp_error *error);

/* The id, start_ns, end_ns, samples and types of up to `limit` uploads, by their start. */
json_t *rp_query_selection(struct rp_database *database, const json_t *filter, size_t limit,
                           struct rp_error *error);

/* An UPLOAD with its findings, parts and views. Free it whatever the result. -ENOENT: there is
 * none. */
int rp_query_upload(struct rp_database *database, int64_t id, json_t **upload,
                    struct rp_error *error);

/* Appends the saved request. -ENOENT when there is none. */
int rp_query_request(struct rp_database *database, int64_t id, struct rp_buffer *request,
                     struct rp_error *error);

#endif
