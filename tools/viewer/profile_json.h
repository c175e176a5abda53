/*
 * This writes a profile as the JSON that the page reads: see PageProfile in web/types.d.ts. data.c
 * calls it for each upload, on the thread that makes the page.
 */
#ifndef RP_TOOLS_VIEWER_PROFILE_JSON_H
#define RP_TOOLS_VIEWER_PROFILE_JSON_H

#include <jansson.h>

#include "tools/report/functions.h"

/* Appends one object. Sets out->failed when memory runs out. */
void rp_page_append_profile(struct rp_buffer *out, const struct rp_profile *profile,
                            struct rp_functions *functions);

/* Appends what the profiles' locations refer to, once the table is settled. */
void rp_page_append_functions(struct rp_buffer *out, const struct rp_functions *functions);

/* Appends `before`, then the value, which it releases. NULL sets out->failed. */
void rp_page_append_json(struct rp_buffer *out, const char *before, json_t *value);

#endif
