/*
 * This writes a finished analysis as the JSON that the page reads: see PageWhy in web/types.d.ts.
 * data.c calls it on the thread that makes the page.
 */
#ifndef RP_TOOLS_VIEWER_WHY_JSON_H
#define RP_TOOLS_VIEWER_WHY_JSON_H

#include "tools/why/why.h"

/* Appends one object. Sets out->failed when memory runs out. */
void rp_page_append_why(struct rp_buffer *out, const struct rp_why *why);

#endif
