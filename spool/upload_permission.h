/*
 * This tells whether an app's consent and conditions let a service work on its spool. The service's
 * threads ask before they export or upload, and the CLI reports the answer.
 */
#ifndef RP_SPOOL_UPLOAD_PERMISSION_H
#define RP_SPOOL_UPLOAD_PERMISSION_H

enum rp_upload_permission {
    RP_UPLOAD_ALLOWED,
    RP_UPLOAD_PENDING,
    RP_UPLOAD_DENIED,
    RP_UPLOAD_PAUSED
};

/* Costs a few system calls. Consent comes before conditions. */
enum rp_upload_permission rp_upload_permission_check(const char *spool);

/* Why nothing is sent, as a clause for the user. Empty when uploads are allowed. */
const char *rp_upload_permission_explain(enum rp_upload_permission permission);

/* Deletes dead processes' pending windows, and under denied consent all that is unsent. */
void rp_upload_permission_tidy(const char *spool, enum rp_upload_permission permission);

#endif
