#include "tools/intake/http/connections.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "base/macros.h"

#define MAX_SPILLED_SIZE (2048 * RP_MIB)

struct rp_connection {
    TAILQ_ENTRY(rp_connection) link;
    struct rp_connections *connections;
    int socket;
    size_t spilled_size;
    bool busy, listed;
};

void rp_connections_init(struct rp_connections *connections)
{
    *connections = (struct rp_connections){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&connections->list);
}

static void unlist(struct rp_connection *connection)
{
    if (!connection->listed)
        return;
    TAILQ_REMOVE(&connection->connections->list, connection, link);
    connection->connections->count--;
    connection->connections->spilled_size -= connection->spilled_size;
    connection->listed = false;
}

static void make_room(struct rp_connections *connections)
{
    for (struct rp_connection *connection = TAILQ_FIRST(&connections->list), *next; connection;
         connection = next) {
        bool crowded = connections->count > RP_MAX_CONNECTIONS;
        if (!crowded && connections->spilled_size <= MAX_SPILLED_SIZE)
            return;
        next = TAILQ_NEXT(connection, link);
        if (!connection->busy && (crowded || connection->spilled_size > 0)) {
            shutdown(connection->socket, SHUT_RDWR);
            unlist(connection);
        }
    }
}

struct rp_connection *rp_connection_add(struct rp_connections *connections, int socket)
{
    struct rp_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection =
        (struct rp_connection){.connections = connections, .socket = socket, .listed = true};
    pthread_mutex_lock(&connections->lock);
    TAILQ_INSERT_TAIL(&connections->list, connection, link);
    connections->count++;
    make_room(connections);
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void rp_connection_remove(struct rp_connection *connection)
{
    if (!connection)
        return;
    pthread_mutex_lock(&connection->connections->lock);
    unlist(connection);
    pthread_mutex_unlock(&connection->connections->lock);
    free(connection);
}

void rp_connection_set_busy(struct rp_connection *connection, bool busy)
{
    struct rp_connections *connections = connection->connections;
    pthread_mutex_lock(&connections->lock);
    connection->busy = busy;
    if (connection->listed) {
        TAILQ_REMOVE(&connections->list, connection, link);
        TAILQ_INSERT_TAIL(&connections->list, connection, link);
    }
    pthread_mutex_unlock(&connections->lock);
}

void rp_connection_set_spilled(struct rp_connection *connection, size_t size)
{
    struct rp_connections *connections = connection->connections;
    pthread_mutex_lock(&connections->lock);
    if (connection->listed)
        connections->spilled_size += size - connection->spilled_size;
    connection->spilled_size = size;
    make_room(connections);
    pthread_mutex_unlock(&connections->lock);
}
