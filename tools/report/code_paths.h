/*
 * These functions read the paths of modules and of source files as text, and touch no file. The
 * table of functions calls them, on any thread.
 */
#ifndef RP_TOOLS_REPORT_CODE_PATHS_H
#define RP_TOOLS_REPORT_CODE_PATHS_H

#include "base/buffer.h"

/* The list ends with NULL. */
bool rp_starts_with_any(const char *text, const char *const *prefixes);
bool rp_ends_with(const char *text, const char *end);

bool rp_module_is_library(const char *path);

/* Appends what its versions share, as do libfoo.so.1 and libfoo.so.2, or app-v2 and app.old. */
void rp_module_append_stem(struct rp_buffer *out, const char *path);

/* Appends the path without its steps `.` and `FOLDER/..`. */
void rp_source_append_clean(struct rp_buffer *out, const char *path);

/* Whether it is a header, a grammar or the like, whose lines end up in other files' code. */
bool rp_source_is_included(const char *path);

/* The last `count` steps of a path, or all of it. */
const char *rp_path_tail(const char *path, unsigned count);

#endif
