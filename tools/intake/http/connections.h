/*
 * This lists the open connections. When there are too many, or they have spilled too much to disk,
 * it cuts the one that has kept the intake waiting longest, so that slow clients cannot shut others
 * out. The server and its handlers call it from any of the server's threads.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_CONNECTIONS_H
#define RP_TOOLS_INTAKE_HTTP_CONNECTIONS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#define RP_MAX_CONNECTIONS 256U

struct rp_connection;

struct rp_connections {
    pthread_mutex_t lock;
    TAILQ_HEAD(, rp_connection) list; /* those not yet cut, the longest wait first */
    size_t count, spilled_size;
};

void rp_connections_init(struct rp_connections *connections);

/* NULL without memory. The socket must stay open until the connection is removed. */
struct rp_connection *rp_connection_add(struct rp_connections *connections, int socket);
void rp_connection_remove(struct rp_connection *connection);

/* A busy one is waiting for the intake, and is never cut. Its own wait starts anew afterwards. */
void rp_connection_set_busy(struct rp_connection *connection, bool busy);
void rp_connection_set_spilled(struct rp_connection *connection, size_t size);

#endif
