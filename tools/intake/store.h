/* Adds uploads to the database, and removes those past the limits. Any thread may use it. */
#ifndef RP_TOOLS_INTAKE_STORE_H
#define RP_TOOLS_INTAKE_STORE_H

#include <jansson.h>

#include "base/log.h"
#include "spool/format/entry.h"
#include "tools/intake/retention.h"

struct rp_store;

struct rp_record {
    json_t *description;     /* see rp_describe. Storing adds id and stored_size */
    struct rp_bytes request; /* as HTTP/1.1, without secrets */
    int64_t id;
};

/* Remembers those of the limits that are set, and applies them until it is closed. */
int rp_store_open(const char *folder, struct rp_retention given, const struct rp_logger *logger,
                  struct rp_store **store, struct rp_error *error);
void rp_store_close(struct rp_store *store);

/*
 * Durable on return. Sets the record's id; returns 1, and the first one's id, for a known key.
 * -EFBIG: it alone is past the size limit.
 */
int rp_store_add(struct rp_store *store, struct rp_record *record, struct rp_error *error);

#endif
