/*
 * This finds rumprof's own libraries and helpers, makes its temporary folders, and follows paths.
 * The commands call it on the main thread.
 */
#ifndef RP_TOOLS_CLI_LOCAL_FILES_H
#define RP_TOOLS_CLI_LOCAL_FILES_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

/* Finds a library or helper of ours: beside the executable, or where `make install` puts it. */
int rp_cli_locate(char path[PATH_MAX], const char *name, struct rp_error *error);

/* Creates the private folder $TMPDIR/rumprof-ID, which must not exist. Empty on failure. */
int rp_cli_make_scratch(char path[PATH_MAX], const char *id, struct rp_error *error);

/* Removes it with all that is in it. Does nothing for an empty path. */
void rp_cli_remove_scratch(const char *path);

/* Whether both paths lead to one regular file. */
bool rp_cli_is_same_file(const char *one, const char *other);

void rp_cli_folder_of(char folder[PATH_MAX], const char *path);

/* Unlike realpath, it follows a link to a file that does not exist yet. `stops_at` may be NULL. */
bool rp_cli_follow_links(char path[PATH_MAX], bool (*stops_at)(const char *path));

#endif
