/*
 * The HTTP server runs libmicrohttpd with a thread for each connection. It checks a request's head,
 * collects its body, and calls the handler on that thread. intake.c starts and stops it.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_SERVER_H
#define RP_TOOLS_INTAKE_HTTP_SERVER_H

#include <limits.h>

#include "base/log.h"
#include "tools/intake/http/access.h"
#include "tools/intake/http/listener.h"

/* Answers a whole request that may use the intake: any GET or HEAD, or a POST to a known path. */
typedef enum MHD_Result rp_server_handler(void *context, struct rp_exchange *exchange);

/* The caller fills the members down to `spill_folder`, and zeroes the rest. */
struct rp_server {
    rp_server_handler *handler;
    void *context;
    struct rp_logger logger;
    struct rp_access access;
    char url[RP_LISTENER_URL_SIZE], spill_folder[PATH_MAX];
    struct MHD_Daemon *daemon;
    struct rp_connections connections;
};

/* Takes over the listening socket when it succeeds. The server's threads block every signal. */
int rp_server_start(struct rp_server *server, int listener, struct rp_error *error);

/* Waits for the handlers that are running. It does nothing to a server that has not started. */
void rp_server_stop(struct rp_server *server);

#endif
