/*
 * Holds a profile that was recorded without the remote flags until they are known, and then
 * releases or discards it as they say. service.c opens and closes this, and the uploader's thread
 * brings it each entry. Any thread may ask for the state.
 */
#ifndef RP_SERVICE_REMOTE_HELD_UPLOADS_H
#define RP_SERVICE_REMOTE_HELD_UPLOADS_H

#include "flags/source.h"
#include "spool/format/ledger.h"
#include "transport/outbox.h"

#define RP_HELD_UPLOADS_MESSAGE "profiles are held until the remote flags are known"

struct rp_held_uploads {
    const char *spool;
    struct rp_logger logger;
    bool has_url;
    void *pin;                 /* tells the spool's other services of that URL */
    _Atomic bool has_deferred; /* an entry waits for a corrected document; its reader clears it */

    /* The uploader's thread's own. */
    struct rp_counts unstored;
    bool has_logged_hold, has_logged_deferral, has_logged_discard;
};

/* The spool's path must outlive `held`. A zeroed one may be closed too. */
void rp_held_uploads_open(struct rp_held_uploads *held, const char *spool, bool has_url,
                          struct rp_logger logger);
void rp_held_uploads_close(struct rp_held_uploads *held);

/*
 * A missing document is unknown, and not absent, given `has_url` or while any service on the spool
 * has one. The version is that of the document in force, or 0.
 */
struct rp_source_reading rp_held_uploads_read_flags(const char *spool, bool has_url);

/* Whether a document is expected, and none has been verified. */
bool rp_held_uploads_await_document(const struct rp_held_uploads *held);

/* An rp_admission_hook's function. */
int rp_held_uploads_admit(void *held, const char *path, const struct rp_entry *entry,
                          struct rp_error *error);

#endif
