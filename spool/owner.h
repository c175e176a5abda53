/*
 * A default spool records which app it belongs to, in the name of an empty file, so that two apps
 * with one service name never share one. Hosts, services and commands call these as they start,
 * never on the sampler's thread. docs/reference/formats.md lists the files.
 */
#ifndef RP_SPOOL_OWNER_H
#define RP_SPOOL_OWNER_H

#include "base/uuid.h"
#include "spool/files.h"

/* Parts a service's name from an app's key in a file's name. No service's name can hold it. */
#define RP_OWNER_SEPARATOR "~"

struct rp_owner {
    char application_id[RP_UUID_SIZE]; /* may be empty */
    bool is_shared;                    /* by all the service's programs that have no id */
    uint64_t executable;               /* rp_owner_hash_program of its latest; 0 if unknown */
};

/* Hashes an executable's path, without the parts that change from one release to the next. */
uint64_t rp_owner_hash_program(const char *path);

/* False, and a zeroed owner, when the spool has none. */
bool rp_owner_read(const char *spool, struct rp_owner *owner);

/* In one step. `before` is what was read, or NULL. Hold the spool's lock for owners. */
int rp_owner_write(const char *spool, const struct rp_owner *before, const struct rp_owner *owner,
                   struct rp_error *error);

/* What tells this owner's spool and plist from those of the service's other apps. */
void rp_owner_key(const struct rp_owner *owner, char key[RP_UUID_SIZE]);

/* Creates an empty file, which neither a full disk nor a limit on file sizes can cut short. */
int rp_spool_mark(const char *spool, const char *name, struct rp_error *error);

#endif
