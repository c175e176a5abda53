/*
 * uploads.json, in which a spool's uploaders keep their counts, last error and back-off. The
 * uploader's thread stores it. It is read when the next uploader starts, and by `rumprof status`.
 */
#ifndef RP_TRANSPORT_UPLOAD_STATE_H
#define RP_TRANSPORT_UPLOAD_STATE_H

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

#define RP_UPLOAD_STATE_FILE "uploads.json"

/* Each entry that left the outbox through an uploader is in exactly one of these. */
struct rp_upload_counts {
    int64_t uploaded;
    int64_t refused; /* by the intake, for good; kept aside */
    int64_t too_old; /* for the intake's own age limit; kept aside */
    int64_t damaged; /* or foreign, or of a newer version; kept aside */
};

/* A time of 0 means never, and a text may be empty. Texts hold no secret, but print them safely. */
struct rp_upload_state {
    char destination[256], protocol[16]; /* of the last attempt */
    int64_t last_success_epoch_ns;
    int64_t last_error_epoch_ns;
    char last_error[512], fix[256]; /* they stay after a later success */
    int64_t failures;               /* in a row: 0 unless the last error still holds entries back */
    int64_t needs_fix;              /* 1 if the last error cannot pass by itself */
    int64_t next_attempt_epoch_ns;  /* 0 unless it does */
    struct rp_upload_counts counts; /* over the spool's life */

    /* For the next uploader. */
    int64_t fingerprint, last_status, retry_after_ns;
    char resume_after[NAME_MAX + 1];
};

/* A fault that may pass by itself is worth a person's time only after so many in a row. */
#define RP_LASTING_FAILURES 5

/* A spool without the file gives a zeroed state. So does a failure: -EBADMSG, if it is damaged. */
int rp_upload_state_read(const char *spool, struct rp_upload_state *state, struct rp_error *error);

/*
 * Stores the state, whose counts are added to the stored ones. It keeps a later success or error
 * that another uploader has stored. -EWOULDBLOCK: another is storing its own.
 */
int rp_upload_state_store(const char *spool, const struct rp_upload_state *state,
                          struct rp_error *error);

#endif
