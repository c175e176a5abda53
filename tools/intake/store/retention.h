/*
 * Retention is how much the store keeps, and for how long. `rumprof intake` parses it from its
 * options at the start, and the store's writer thread applies it.
 */
#ifndef RP_TOOLS_INTAKE_STORE_RETENTION_H
#define RP_TOOLS_INTAKE_STORE_RETENTION_H

#include "base/clock.h"
#include "base/error.h"

#define RP_DAY (24 * 3600 * RP_SECOND)
#define RP_DEFAULT_KEEP_SIZE (INT64_C(1) << 30)
#define RP_DEFAULT_KEEP_AGE_NS (30 * RP_DAY)

/* 0 is "not set". */
struct rp_retention {
    int64_t size, age_ns;
};

/* Takes the options' texts, each of which may be NULL. -EINVAL names the one that is wrong. */
int rp_retention_parse(struct rp_retention *retention, const char *size, const char *age,
                       struct rp_error *error);

#endif
