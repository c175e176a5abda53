/*
 * These functions keep an app's consent, its pending windows and its pause of uploads in the spool;
 * see docs/reference/formats.md. Hosts call them mostly on the sampler's thread, so nothing here
 * allocates, and the service reads the result. `spool` is a path.
 */
#ifndef RP_SPOOL_CONSENT_H
#define RP_SPOOL_CONSENT_H

#include <stdbool.h>

#include "spool/format/layout.h"

enum rp_consent {
    RP_CONSENT_PENDING,
    RP_CONSENT_GRANTED,
    RP_CONSENT_DENIED,
    RP_CONSENT_UNASKED, /* no app has used this spool; uploads are allowed */
};

/* A file that cannot be read or understood is taken as pending. */
enum rp_consent rp_consent_load(const char *spool);
int rp_consent_store(const char *spool, enum rp_consent consent);

/* Deletes every window and entry, and the launch opt-in. */
void rp_consent_purge(const char *spool);

/* Marks that runtime's pending windows as a live process's. Returns a pin, or NULL. */
void *rp_pending_hold(const char *spool, const char *runtime_id);

/* Moves that runtime's finished pending windows to where they are exported. False: some stay. */
bool rp_pending_release(const char *spool, const char *runtime_id);

/* Deletes the pending windows of processes that have ended. */
void rp_pending_sweep(const char *spool);

/* Uploads are paused for as long as any process holds this pin. NULL when it failed. */
void *rp_pause_hold(const char *spool);
bool rp_pause_is_held(const char *spool);

#endif
