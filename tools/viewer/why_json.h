/*
 * This writes a finished analysis as the JSON that the page reads: see PageWhy in web/types.d.ts.
 * data.c calls it on the thread that makes the page.
 */
#ifndef RP_TOOLS_VIEWER_WHY_JSON_H
#define RP_TOOLS_VIEWER_WHY_JSON_H

#include "tools/why/why.h"

/* Appends every member but `parts`, without braces. Sets out->failed when memory runs out. */
void rp_page_append_why(struct rp_buffer *out, const struct rp_why *why);

/* Appends a stretch of the numbers in `parts`, which are too many to write at once. */
void rp_page_append_parts(struct rp_buffer *out, const struct rp_why *why, size_t first,
                          size_t most);

#endif
