/*
 * The store adds uploads to the database, and removes those past the retention limits. intake.c
 * opens it. upload/route.c adds uploads from any connection's thread, and waits while the store's
 * one writer thread commits them.
 */
#ifndef RP_TOOLS_INTAKE_STORE_STORE_H
#define RP_TOOLS_INTAKE_STORE_STORE_H

#include "base/log.h"
#include "spool/format/entry.h"
#include "tools/intake/store/database.h"
#include "tools/intake/store/retention.h"

struct rp_store;

struct rp_new_upload {
    json_t *metadata;        /* a member for each column; storing adds id and stored_size */
    struct rp_bytes request; /* as HTTP/1.1, without secrets */
    int64_t id;
};

/* Remembers those of the limits that are set, and applies them until it is closed. */
int rp_store_open(const char *folder, struct rp_retention limits, const struct rp_logger *logger,
                  struct rp_store **store, struct rp_error *error);
void rp_store_close(struct rp_store *store);

/* The connection for queries. The writer has another, so a query never waits for a sync. */
struct rp_database *rp_store_reader(struct rp_store *store);

/*
 * Durable on return. Sets the upload's id; returns 1, and the first one's id, for a known key.
 * -EFBIG: it alone is past the size limit.
 */
int rp_store_add(struct rp_store *store, struct rp_new_upload *upload, struct rp_error *error);

#endif
