/*
 * Asks Datadog's quota service, once for each RUM session, whether it wants that session's
 * profiles. The outbox calls it on the uploader's thread before a session's first upload. Whatever
 * goes wrong admits the session.
 */
#ifndef RP_TRANSPORT_DATADOG_QUOTA_CHECK_H
#define RP_TRANSPORT_DATADOG_QUOTA_CHECK_H

#include "base/log.h"
#include "transport/client.h"
#include "transport/datadog/quota_answers.h"

/* A zeroed one admits every session. */
struct rp_quota_check {
    struct rp_client *client; /* its owner guards, abandons and destroys it */
    const char *spool;
    const struct rp_destination *destination;
    const struct rp_logger *logger;
    int64_t rests_until_ns; /* after the service has failed to answer in time */
    /* For a spool that cannot be written to. */
    char last_session[RP_UUID_SIZE];
    enum rp_quota_answer last_answer;
};

/* Borrows its arguments, and touches no network. Does nothing without a quota service's URL. */
int rp_quota_check_open(struct rp_quota_check *check, const char *spool,
                        const struct rp_destination *destination, const struct rp_logger *logger,
                        struct rp_error *error);

/* Takes an entry's event. May wait for the network, for two seconds at most. */
bool rp_quota_check_admits(struct rp_quota_check *check, struct rp_bytes event);

#endif
