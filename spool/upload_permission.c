#include "spool/upload_permission.h"

#include <stddef.h>

#include "spool/consent.h"
#include "spool/contents.h"

enum rp_upload_permission rp_upload_permission_check(const char *spool)
{
    enum rp_consent consent = rp_consent_load(spool);
    if (consent == RP_CONSENT_PENDING || consent == RP_CONSENT_DENIED)
        return consent == RP_CONSENT_DENIED ? RP_UPLOAD_DENIED : RP_UPLOAD_PENDING;
    return rp_pause_is_held(spool) ? RP_UPLOAD_PAUSED : RP_UPLOAD_ALLOWED;
}

const char *rp_upload_permission_explain(enum rp_upload_permission permission)
{
    static const char *const reasons[] = {
        [RP_UPLOAD_ALLOWED] = "",
        [RP_UPLOAD_PENDING] = "the app's consent is pending, so all is kept until it is granted",
        [RP_UPLOAD_DENIED] = "the app's consent is denied, so all that is unsent is deleted",
        [RP_UPLOAD_PAUSED] =
            ("the app is in the background or short of power, so all is kept until "
             "that passes"),
    };
    return reasons[permission];
}

void rp_upload_permission_tidy(const char *spool, enum rp_upload_permission permission)
{
    rp_pending_sweep(spool);
    if (permission != RP_UPLOAD_DENIED)
        return;
    /* No needless purge: it could take the first files of an app that is just being enabled. */
    struct rp_contents held;
    bool is_empty = rp_contents_measure(spool, &held, NULL) == 0 && rp_contents_bytes(&held) == 0;
    if (!is_empty && rp_consent_load(spool) == RP_CONSENT_DENIED)
        rp_consent_purge(spool);
}
