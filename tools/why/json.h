/* This makes the JSON of `rumprof why`, on the command's main thread. */
#ifndef RP_TOOLS_WHY_JSON_H
#define RP_TOOLS_WHY_JSON_H

#include <jansson.h>

#include "tools/why/explain.h"

/* {"explanations": [...], "events": [...]}, or NULL without memory. */
json_t *rp_why_json(const struct rp_why *why, const struct rp_why_selection *selections,
                    size_t count);

#endif
