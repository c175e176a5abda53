/*
 * Makes a saved multipart request ready to be sent again, fresh or in another protocol if asked.
 * The sender calls it for each attempt, on the main thread of `rumprof send`.
 */
#ifndef RP_TOOLS_SEND_REPLAY_H
#define RP_TOOLS_SEND_REPLAY_H

#include "tools/inputs/input.h"
#include "tools/send/fresh.h"
#include "transport/request.h"

struct rp_replay {
    const struct rp_input *input;
    enum rp_protocol protocol; /* a multipart one; names the profile's part if it differs */
    const struct rp_freshness *freshness; /* or NULL */
    const struct rp_buffer *homes;        /* to hide */
};

/*
 * Fills a zeroed request; free it whatever the result. Of the saved head it takes only a few
 * headers that are known to hold no credential, and nothing of the URL. With nothing to change, the
 * body stays byte for byte.
 */
int rp_replay_build(const struct rp_replay *replay, const struct rp_destination *destination,
                    const struct rp_attempt *attempt, struct rp_request *request,
                    struct rp_error *error);

#endif
