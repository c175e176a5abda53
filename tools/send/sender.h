/*
 * Uploads one file after another to a destination, and tries each request a few times. `rumprof
 * send` calls it on its main thread, which sleeps between attempts.
 */
#ifndef RP_TOOLS_SEND_SENDER_H
#define RP_TOOLS_SEND_SENDER_H

#include "base/log.h"
#include "tools/send/fresh.h"
#include "tools/send/send_file.h"
#include "transport/client.h"

#define RP_SEND_ATTEMPTS 3
#define RP_SEND_LONGEST_WAIT_NS (60 * RP_SECOND)

struct rp_sender {
    const struct rp_destination *destination;
    struct rp_client *client;
    bool keeps_saved_protocol; /* a saved datadog or rum request stays what it is */
    const struct rp_logger *logger;
    struct rp_buffer homes; /* from rp_homes_find */
};

struct rp_delivery {
    enum rp_protocol protocol;
    struct rp_outcome outcome; /* of the last attempt */
    struct rp_verdict verdict;
};

/* `freshness` may be NULL. Fails only when no request can be made. */
int rp_sender_send(const struct rp_sender *sender, const struct rp_send_file *file,
                   const struct rp_freshness *freshness, struct rp_delivery *delivery,
                   struct rp_error *error);

#endif
