/*
 * The gate keeps a profile that was recorded without the remote flags from leaving before they are
 * known, and then releases or discards it as they say. service.c opens and closes it, and the
 * uploader's thread brings it each entry. Any thread may ask for the state.
 */
#ifndef RP_SERVICE_REMOTE_GATE_H
#define RP_SERVICE_REMOTE_GATE_H

#include "flags/source.h"
#include "spool/format/ledger.h"
#include "transport/outbox.h"

#define RP_GATE_HOLDS "profiles are held until the remote flags are known"

struct rp_gate {
    const char *spool;
    struct rp_logger logger;
    bool has_url;
    void *pin; /* tells the spool's other services of that URL */

    /* The uploader's thread's own. */
    struct rp_counts unstored;
    bool has_logged_hold, has_logged_discard;
};

/* The spool's path must outlive the gate. A zeroed gate may be closed too. */
void rp_gate_open(struct rp_gate *gate, const char *spool, bool has_url, struct rp_logger logger);
void rp_gate_close(struct rp_gate *gate);

/*
 * A missing document is unknown, and not absent, given `has_url` or while any service on the spool
 * has one. The version is that of the document in force, or 0.
 */
struct rp_source_reading rp_gate_read_flags(const char *spool, bool has_url);

bool rp_gate_is_shut(const struct rp_gate *gate);

/* An rp_admission_hook's function. */
int rp_gate_admit(void *gate, const char *path, const struct rp_entry *entry,
                  struct rp_error *error);

#endif
