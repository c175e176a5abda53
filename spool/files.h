/*
 * These functions list, lock, set aside and remove the files in a spool. The service's threads and
 * the tools call them. They allocate, so the sampler's thread never does.
 */
#ifndef RP_SPOOL_FILES_H
#define RP_SPOOL_FILES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/log.h"
#include "spool/spool.h"

typedef RP_ARRAY(char *) rp_names;

/* Fills a zeroed `names` in byte order, leaving out hidden ones. Free it whatever the result. */
int rp_spool_list(const char *folder, rp_names *names, struct rp_error *error);
/* Adds a copy. False, with errno set, when memory ran out. */
bool rp_names_add(rp_names *names, const char *name);
void rp_names_sort(rp_names *names);
void rp_names_free(rp_names *names);

/* Fails as lstat does, or with -EBADMSG for anything but a regular file. */
int rp_spool_check_regular(const char *path, struct rp_error *error);

/*
 * Takes the lock that gives one process the right to work on a file or a folder, and returns its
 * descriptor. -EWOULDBLOCK: another has it. -ENOENT: another has finished with it.
 * -EBADMSG: it is of another type than expected, or unreadable, so no rumprof made it.
 */
enum rp_claim_type { RP_CLAIM_FILE, RP_CLAIM_FOLDER };
int rp_spool_claim(const char *path, enum rp_claim_type type, struct rp_error *error);
/* The same for a file that is only a lock, which it creates. It waits that long for the holder. */
int rp_spool_lock(const char *path, int patience_ms, struct rp_error *error);
void rp_spool_release(int claim);

/*
 * Moves an unusable file or folder to `aside` without replacing any, logs the reason and its new
 * path, and counts it as damaged, foreign or newer, by how it starts.
 */
int rp_spool_set_aside(const char *spool, const char *path, const char *reason,
                       const struct rp_logger *logger, struct rp_error *error);

/* The same for a sound entry that an intake refused. */
int rp_spool_set_aside_refused(const char *spool, const char *path, const char *reason,
                               const struct rp_logger *logger, struct rp_error *error);

/* Removes a file that nobody has locked, and that was last written more than age_ns ago. */
void rp_spool_remove_if_stale(const char *path, int64_t age_ns);

#endif
