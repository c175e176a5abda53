/*
 * An HTTP client that sends requests to one destination, one at a time, over a connection that
 * stays open. The uploader's thread, the poller's thread and `rumprof send` each have their own.
 * While a request runs, another thread may call only rp_client_abandon.
 */
#ifndef RP_TRANSPORT_CLIENT_H
#define RP_TRANSPORT_CLIENT_H

#include "transport/request.h"
#include "transport/retry.h"

/* How long a halt waits for a client's thread, which may be held up in the app's log callback. */
#define RP_HALT_PATIENCE_NS RP_SECOND

#define RP_HEADER_VALUE_SIZE 256

struct rp_client;

/* Touches no network. */
int rp_client_create(const struct rp_destination *destination, struct rp_client **client,
                     struct rp_error *error);

/* Never waits for the network or for a name server. Accepts NULL. */
void rp_client_destroy(struct rp_client *client);

/* Blocks until there is an outcome. False if it was abandoned. The thread must block SIGPIPE. */
bool rp_client_send(struct rp_client *client, const struct rp_request *request,
                    struct rp_outcome *outcome);

/* Sets `value` from a header's line that begins with `name`, as far as it is safe to send back. */
void rp_header_take_value(const char *line, size_t size, const char *name,
                          char value[RP_HEADER_VALUE_SIZE]);

/* Asked on the sending thread, before each step of a request. False abandons that request. */
void rp_client_set_guard(struct rp_client *client, bool (*may_send)(void *context), void *context);

/* From any thread: ends the request in progress, and every later one. Returns once it has ended. */
void rp_client_abandon(struct rp_client *client);

#endif
