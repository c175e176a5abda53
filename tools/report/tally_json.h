/*
 * A tally as the members of `rumprof top --json`, which calls it on the main thread.
 * docs/reference/top.md#json lists them.
 */
#ifndef RP_TOOLS_REPORT_TALLY_JSON_H
#define RP_TOOLS_REPORT_TALLY_JSON_H

#include <jansson.h>

#include "tools/report/tally.h"

/* Sorts the rows by that type of the profile. NULL without memory. */
json_t *rp_tally_json(struct rp_tally *tally, const struct rp_profile *profile, int type);

#endif
