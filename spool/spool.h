/*
 * These functions create and check a spool's folders. Every host, service and command calls them on
 * the thread that starts it, so they are cheap.
 */
#ifndef RP_SPOOL_SPOOL_H
#define RP_SPOOL_SPOOL_H

#include <limits.h>

#include "base/error.h"
#include "spool/format/layout.h"
#include "spool/window_file.h"

/*
 * Creates what is missing of the spool and its folders, with mode 0700. Refuses a spool that this
 * user cannot write to, that belongs to another user, or that another user can write to.
 * Does not allocate.
 */
int rp_spool_prepare(const char *spool, struct rp_error *error);

/* For a reader, who may be root: refuses what is no spool, or one that others can write to. */
int rp_spool_inspect(const char *spool, struct rp_error *error);

bool rp_spool_has(const char *spool, const char *name);

/* Writes FOLDER/NAME to `path`. -ENAMETOOLONG when it does not fit. */
int rp_spool_join(char path[PATH_MAX], const char *folder, const char *name);

#endif
