/*
 * Passes an entry to the app's upload callback, in place of an intake. The outbox calls it on the
 * uploader's thread, so that is where the app's function runs.
 */
#ifndef RP_TRANSPORT_UPLOAD_CALLBACK_H
#define RP_TRANSPORT_UPLOAD_CALLBACK_H

#include "transport/retry.h"
#include "transport/wire_event.h"

struct rp_upload_callback {
    /* True when it took the profile. Its arguments are lent. */
    bool (*function)(void *context, const struct rp_entry *entry,
                     const struct rp_wire_event *event);
    void *context;
};

/* The outcome is that of an intake which accepts it or is busy. -EBADMSG: it can never be sent. */
int rp_upload_callback_invoke(const struct rp_upload_callback *callback, enum rp_protocol protocol,
                              const struct rp_entry *entry, struct rp_outcome *outcome,
                              struct rp_error *error);

#endif
