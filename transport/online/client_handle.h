/*
 * A client's libcurl handle, for the requests that are no uploads. The same rules hold as in
 * client.h: the fetch and the quota check call these on the client's thread.
 */
#ifndef RP_TRANSPORT_ONLINE_CLIENT_HANDLE_H
#define RP_TRANSPORT_ONLINE_CLIENT_HANDLE_H

#include <curl/curl.h>

#include "transport/client.h"

/* Set a request's options on the handle, and then perform it, which ends as rp_client_send does. */
CURL *rp_client_handle(struct rp_client *client);
bool rp_client_perform(struct rp_client *client, struct rp_outcome *outcome);

#endif
