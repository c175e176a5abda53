/*
 * The source files that a page's profiles name, and on request the text of their sampled lines: see
 * PageSource in web/types.d.ts. data.c calls this on the thread that makes the page.
 */
#ifndef RP_TOOLS_VIEWER_SOURCES_H
#define RP_TOOLS_VIEWER_SOURCES_H

#include "proto/profile.h"

/* A zeroed one is empty, and reads no file. */
struct rp_page_sources {
    bool wants_text;
    struct rp_intern_table paths; /* each with its NUL */
    struct rp_intern_table lines; /* pairs of a path and a line, if text is wanted */
    int64_t first_epoch_ns;       /* when the oldest profile started, or 0 */
    size_t read_count;            /* of files, once they have been appended */
};

void rp_page_sources_free(struct rp_page_sources *sources);

/* Appends the member `lines` of a PageUpload. Both set out->failed when memory runs out. */
void rp_page_append_lines(struct rp_buffer *out, const struct rp_profile *profile,
                          struct rp_page_sources *sources);

/* Appends the list that those lines refer to. */
void rp_page_append_sources(struct rp_buffer *out, struct rp_page_sources *sources);

#endif
