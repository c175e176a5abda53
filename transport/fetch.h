/*
 * Downloads one small file again and again, and uses its ETag to spare the server when it has not
 * changed. The poller of remote flags calls it, on the poller's thread.
 */
#ifndef RP_TRANSPORT_FETCH_H
#define RP_TRANSPORT_FETCH_H

#include "transport/client.h"

/* Set the first three of a zeroed one. The client must serve nothing else. */
struct rp_fetch {
    struct rp_client *client;
    const char *url;
    size_t max_size;
    struct rp_buffer body;           /* of the last whole answer */
    char etag[RP_HEADER_VALUE_SIZE]; /* of that body; empty when it cannot be relied on */
    unsigned reuses;                 /* of that body, in a row */
};

/*
 * Brings `body` up to date. -EFBIG past max_size, -ECANCELED when the client abandoned it, and
 * -EIO for the rest. The message is the bare cause. The thread must block SIGPIPE.
 */
int rp_fetch_refresh(struct rp_fetch *fetch, struct rp_error *error);

#endif
