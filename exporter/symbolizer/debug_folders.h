/*
 * These are the folders that the user named with --debug-dir. Their files are known by the build
 * ids in them, so any layout will do. The readers of binaries search them, on the thread that names
 * frames.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DEBUG_FOLDERS_H
#define RP_EXPORTER_SYMBOLIZER_DEBUG_FOLDERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A file's key is its build id, or without one its base name. This is that of every .dwp file. */
#define RP_PACKAGE_KEY "/"

struct rp_debug_folders;

/* Of a list with one path on each line: fails unless each is a folder or a file that can be read.
 */
int rp_debug_folders_check(const char *list, struct rp_error *error);

/* NULL when memory ran out. */
struct rp_debug_folders *rp_debug_folders_create(const char *list);
void rp_debug_folders_destroy(struct rp_debug_folders *folders);

/* The rest take NULL for no folders. */

/*
 * Looks for new files, unless that has lately taken more than a hundredth of the time. Ends the
 * life of the paths that were given out. False when memory ran out.
 */
bool rp_debug_folders_refresh(struct rp_debug_folders *folders);

/* The next file with that key, or NULL. Start with a cursor of 0. */
const char *rp_debug_folders_next(const struct rp_debug_folders *folders, const char *key,
                                  size_t *cursor);

/* Changes when a file with that key, or with NULL any file, comes, goes or changes. */
uint64_t rp_debug_folders_stamp(const struct rp_debug_folders *folders, const char *key);

#endif
