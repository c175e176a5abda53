/*
 * Changes an operator's file in one step, one writer at a time. `rumprof flags set` and `rumprof
 * flags unset` call it on the main thread.
 */
#ifndef RP_TOOLS_CLI_FLAGS_REWRITE_H
#define RP_TOOLS_CLI_FLAGS_REWRITE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

/*
 * The draft, `.NAME.new` beside the file, is the lock too. So it needs no right but that to
 * replace the file, guards a file that does not exist yet, and is gone once it has been renamed.
 * One that a killed writer left is unlocked, and the next writer removes it.
 */
struct rp_rewrite {
    char path[PATH_MAX]; /* past any symbolic links */
    char draft_path[PATH_MAX];
    int draft; /* -1 unless we hold the lock */
    bool exists;
    struct stat status;
    struct rp_buffer contents;
};

/* Takes the lock and reads the file, if there is one. Follow with rp_rewrite_end, whatever the
 * result. */
int rp_rewrite_begin(struct rp_rewrite *rewrite, const char *path, size_t max_size,
                     struct rp_error *error);

/* Keeps the mode, owner and extended attributes. A new file can be read by all. */
int rp_rewrite_commit(struct rp_rewrite *rewrite, const struct rp_buffer *contents,
                      struct rp_error *error);

void rp_rewrite_end(struct rp_rewrite *rewrite);

#endif
