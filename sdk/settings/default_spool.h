/*
 * These functions choose among the default spools of one service name, so that each app has its
 * own. docs/reference/run.md gives the rules. The CLI and the libraries call them as they start,
 * never on the sampler's thread.
 */
#ifndef RP_SDK_SETTINGS_DEFAULT_SPOOL_H
#define RP_SDK_SETTINGS_DEFAULT_SPOOL_H

#include "sdk/settings/options.h"
#include "spool/owner.h"

/* Who asks for a spool. */
struct rp_claim {
    struct rp_owner owner;
    enum rp_role role;
    bool is_named; /* somebody chose the service's name, and so expects a spool of that name */
};

/* NULL is this process's program. */
void rp_claim_set_program(struct rp_claim *claim, const char *path);

/* Finds the spool that the claimant owns already, and who it is recorded as. Creates nothing. */
bool rp_default_spool_find(char path[PATH_MAX], const char *service, const struct rp_claim *claim,
                           struct rp_owner *owner);

/* Prepares that spool, or else a new one, and records the claimant as its owner. */
int rp_default_spool_claim(char path[PATH_MAX], const char *service, const struct rp_claim *claim,
                           const struct rp_logger *logger, struct rp_error *error);

/*
 * For one who only reads or serves: the spool that a service's name and an id, which may be empty,
 * stand for. -ENOENT: there is none. -EEXIST: several apps have that name, and the error lists
 * them.
 */
int rp_default_spool_look_up(char path[PATH_MAX], const char *service, const char *application_id,
                             struct rp_error *error);

/* For a service outside the app: prepares that spool, or one for the app that is yet to start. */
int rp_default_spool_serve(char path[PATH_MAX], const char *service, const struct rp_claim *claim,
                           const struct rp_logger *logger, struct rp_error *error);

#endif
