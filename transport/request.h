/*
 * Builds the HTTP request that carries one entry, with the operations of the destination's
 * protocol. The outbox calls it on the uploader's thread, and `rumprof send` and `rumprof fixtures`
 * on their main thread. docs/reference/uploads.md shows each protocol's request.
 */
#ifndef RP_TRANSPORT_REQUEST_H
#define RP_TRANSPORT_REQUEST_H

#include "base/uuid.h"
#include "spool/format/entry.h"
#include "transport/destination.h"
#include "transport/network.h"
#include "transport/wire_event.h"

/* What differs between two attempts at the same entry. */
struct rp_attempt {
    char boundary[RP_UUID_SIZE], request_id[RP_UUID_SIZE];
    unsigned retry_count;
    int previous_status; /* 0 after a failure without an answer */
    size_t part;         /* of a profile that the protocol has split */
};

struct rp_request {
    struct rp_buffer url, body;
    struct curl_slist *headers;
    bool headers_failed;    /* one of them was lost for lack of memory */
    int64_t start_epoch_ns; /* of the profile */
};

/* With fresh random ids. */
struct rp_attempt rp_attempt_make(unsigned retry_count, int previous_status);

/*
 * Fills a zeroed request; free it whatever the result. -EBADMSG: the entry can never be sent.
 * If the protocol splits profiles, the entry's must be one of the parts.
 */
int rp_request_build(const struct rp_destination *destination, const struct rp_entry *entry,
                     const struct rp_attempt *attempt, struct rp_request *request,
                     struct rp_error *error);

/*
 * For a multipart body that the caller has put in the request: adds the URL, the destination's
 * credentials, and those of `lines` that have a value, as in {"User-Agent: ", "Shop/2.4"}.
 */
int rp_request_address(const struct rp_destination *destination, const char *const lines[][2],
                       size_t line_count, const struct rp_attempt *attempt,
                       struct rp_request *request, struct rp_error *error);

/* `start` is as in "Name: ". Adds nothing for an empty value, or if the user has that header. */
void rp_request_add_header(struct rp_request *request, const struct rp_destination *destination,
                           const char *start, const char *value);

/* Names must be constants and the boundary random, so that no user's text reaches the framing. */
void rp_request_add_part(struct rp_buffer *body, const char *boundary, const char *name,
                         const char *file, const char *type, struct rp_bytes contents);

void rp_request_free(struct rp_request *request);

#endif
