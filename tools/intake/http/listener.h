/*
 * This opens the listening socket. rp_intake_start calls it, before the server has threads.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_LISTENER_H
#define RP_TOOLS_INTAKE_HTTP_LISTENER_H

#include "base/error.h"

#define RP_LISTENER_URL_SIZE 128

/*
 * `address` is HOST:PORT, [IPV6]:PORT, or a port alone for loopback. Returns the socket and writes
 * its URL. -EINVAL: the address is malformed.
 */
int rp_listener_open(const char *address, char url[RP_LISTENER_URL_SIZE], struct rp_error *error);

#endif
