/*
 * This is how librumprof-service learns which app it runs in. The two libraries do not link to each
 * other, so each copy of librumprof publishes its function, through base/copies.h. The service
 * calls that as it starts, on the app's thread.
 */
#ifndef RP_SDK_SETTINGS_APP_IDENTITY_H
#define RP_SDK_SETTINGS_APP_IDENTITY_H

#include <stdbool.h>

#include "base/uuid.h"

/* Every release must keep this struct, and the note of type 2, as they are. */
struct rp_app_identity {
    bool was_enabled;                          /* by the app, and not from outside */
    char application_id[RP_UUID_SIZE];         /* in the options of rumprof_enable, or empty */
    char session_application_id[RP_UUID_SIZE]; /* in the last rumprof_set_session, or empty */
};

/* In librumprof. It writes nothing unless the app has told this copy something. */
void rp_app_identity_describe(struct rp_app_identity *identity);

/* In librumprof-service. False, and a zeroed identity, in a process without librumprof. */
bool rp_app_identity_find(struct rp_app_identity *identity);

#endif
