/*
 * The uploader empties the outbox on a thread of its own, so that nothing else waits for the
 * network. The service starts and stops it. In between, the service's thread and the threads that
 * flush or halt the service may all call it.
 */
#ifndef RP_TRANSPORT_UPLOADER_H
#define RP_TRANSPORT_UPLOADER_H

#include "transport/outbox.h"

struct rp_uploader;

/* All are called on the uploader's thread, and may be NULL. */
struct rp_uploader_hooks {
    struct rp_upload_callback upload_callback;
    /* Consent, conditions or a held entry stopped it. It rests until a drain or rp_uploader_resume.
     */
    void (*on_blocked)(void *context);
    void *context;
    struct rp_admission_hook admission;
};

/* Copies its arguments, and starts with whatever is in the outbox. */
int rp_uploader_start(const char *spool, const struct rp_destination *destination,
                      struct rp_uploader_hooks hooks, struct rp_logger logger,
                      struct rp_uploader **uploader, struct rp_error *error);

/* There is a new entry. This does not shorten a back-off. */
void rp_uploader_notify(struct rp_uploader *uploader);

/* Does nothing unless it was blocked. */
void rp_uploader_resume(struct rp_uploader *uploader);

/*
 * Tries now, whatever the back-off, though never against a Retry-After. Returns when the outbox has
 * been gone through, when a few quick attempts have failed, or at the deadline.
 */
void rp_uploader_drain(struct rp_uploader *uploader, int64_t deadline_ns);

/*
 * Abandons the upload in progress, and returns once the thread has left libcurl for good. It does
 * not wait for an upload callback, nor for the log beyond RP_HALT_PATIENCE_NS.
 */
void rp_uploader_halt(struct rp_uploader *uploader);

/* Halts it, reports and frees it. The error's message is empty when nothing is wrong. */
void rp_uploader_stop(struct rp_uploader *uploader, struct rp_outbox_counts *counts,
                      struct rp_error *last_error);

#endif
