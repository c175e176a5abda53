#include "tools/intake/http/server.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/inputs/http.h"
#include "tools/intake/http/paths.h"

/* With room for those that were cut and are still closing. Each may hold two descriptors. */
#define MAX_SOCKETS (RP_MAX_CONNECTIONS + 192U)
#define IDLE_TIMEOUT_S 30U
/* A client that is still sending reads no answer, so a refused body is read on, up to this. */
#define MAX_SKIPPED_SIZE (RP_HTTP_MAX_BODY_SIZE + 8 * RP_MIB)
#define SYMBOLS_PATH "/symbolz"

static bool is_get_or_head(const struct rp_exchange *exchange)
{
    return strcmp(exchange->method, "GET") == 0 || strcmp(exchange->method, "HEAD") == 0;
}

static void log_refusal(const struct rp_server *server, const struct rp_exchange *exchange)
{
    /* Tracers ask an Agent for much else, which is no news. */
    if (rp_is_upload_path(exchange->path) || exchange->refusal != -ENOENT)
        rp_log(&server->logger, RP_LOG_WARNING, "refused a request with %u: %s",
               rp_http_status_of(exchange->refusal), exchange->error.message);
}

static enum MHD_Result refuse(const struct rp_server *server, struct rp_exchange *exchange)
{
    log_refusal(server, exchange);
    return rp_exchange_refuse(exchange, exchange->refusal);
}

static int fail_size(struct rp_exchange *exchange)
{
    return rp_fail(&exchange->error, -EFBIG, "the request is larger than the limit of %zu MiB",
                   RP_HTTP_MAX_BODY_SIZE / RP_MIB);
}

static enum MHD_Result check_head(const struct rp_server *server, struct rp_exchange *exchange)
{
    const char *length = rp_exchange_header(exchange, "Content-Length");
    bool too_large = length && strtoull(length, NULL, 10) > RP_HTTP_MAX_BODY_SIZE;
    /* Before 1.0, libmicrohttpd would wait for the end of such a body until it timed out. */
    const char *coding = rp_exchange_header(exchange, "Transfer-Encoding");
    bool endless = coding && strcasecmp(coding, "chunked") != 0;
    bool routed = is_get_or_head(exchange) || (strcmp(exchange->method, "POST") == 0 &&
                                               (rp_is_upload_path(exchange->path) ||
                                                strcmp(exchange->path, SYMBOLS_PATH) == 0 ||
                                                strcmp(exchange->path, RP_INTAKE_SAVE_PATH) == 0));
    exchange->refusal = rp_access_check(&server->access, exchange);
    if (exchange->refusal == 0 && too_large)
        exchange->refusal = fail_size(exchange);
    else if (exchange->refusal == 0 && endless)
        exchange->refusal =
            rp_fail(&exchange->error, -EBADMSG, "Transfer-Encoding must be chunked, or absent");
    else if (exchange->refusal == 0 && !routed)
        exchange->refusal = rp_fail(&exchange->error, -ENOENT,
                                    "uploads go by POST to %s" RP_INTAKE_UPLOAD_PATH
                                    ", or Pyroscope's to /ingest or " RP_INTAKE_PUSH_PATH,
                                    server->url);
    bool at_once = too_large || endless || rp_exchange_header(exchange, "Expect") != NULL;
    return exchange->refusal != 0 && at_once ? refuse(server, exchange) : MHD_YES;
}

static enum MHD_Result receive_piece(const struct rp_server *server, struct rp_exchange *exchange,
                                     const char *bytes, size_t size)
{
    exchange->received_size += size;
    if (exchange->refusal == 0 && exchange->received_size > RP_HTTP_MAX_BODY_SIZE)
        exchange->refusal = fail_size(exchange);
    if (exchange->refusal == 0)
        exchange->refusal = rp_spill_buffer_append(&exchange->body, server->spill_folder, bytes,
                                                   size, &exchange->error);
    if (exchange->refusal != 0)
        rp_spill_buffer_free(&exchange->body);
    rp_connection_set_spilled(exchange->connection,
                              exchange->body.on_disk ? exchange->body.size : 0);
    if (exchange->received_size <= MAX_SKIPPED_SIZE)
        return MHD_YES;
    log_refusal(server, exchange);
    return rp_exchange_interrupt(exchange, exchange->refusal);
}

static enum MHD_Result dispatch(struct rp_server *server, struct rp_exchange *exchange)
{
    if (exchange->refusal != 0)
        return refuse(server, exchange);
    /* pprof asks a profile's server to name bare addresses, and gives up if that is refused. */
    if (!is_get_or_head(exchange) && strcmp(exchange->path, SYMBOLS_PATH) == 0)
        return rp_exchange_answer(exchange, &(struct rp_reply){.type = RP_TEXT_TYPE});
    return server->handler(server->context, exchange);
}

/* Called with the headers, then with each piece of the body, then once more. */
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **state)
{
    (void)connection, (void)version;
    struct rp_exchange *exchange = *state;
    if (!exchange || !exchange->connection || !exchange->target)
        return MHD_NO;
    if (!exchange->method) {
        exchange->method = method;
        exchange->path = path;
        return check_head(server, exchange);
    }
    size_t piece_size = *size;
    *size = 0;
    if (piece_size > 0)
        return receive_piece(server, exchange, bytes, piece_size);
    rp_connection_set_busy(exchange->connection, true);
    enum MHD_Result result = dispatch(server, exchange);
    rp_connection_set_busy(exchange->connection, false);
    return result;
}

static void *begin_exchange(void *context, const char *target, struct MHD_Connection *connection)
{
    const struct rp_server *server = context;
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT);
    struct rp_exchange *exchange = malloc(sizeof *exchange);
    if (exchange)
        *exchange = (struct rp_exchange){.mhd = connection,
                                         .connection = info ? info->socket_context : NULL,
                                         .server_url = server->url,
                                         .spill_folder = server->spill_folder,
                                         .target = target ? strdup(target) : NULL};
    return exchange;
}

static void end_exchange(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    struct rp_exchange *exchange = *state;
    if (!exchange)
        return;
    if (exchange->connection)
        rp_connection_set_spilled(exchange->connection, 0);
    rp_spill_buffer_free(&exchange->body);
    free(exchange->target);
    free(exchange);
    *state = NULL;
}

static void track_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode code)
{
    struct rp_server *server = context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        rp_connection_remove(*state);
        return;
    }
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    *state = info ? rp_connection_add(&server->connections, info->connect_fd) : NULL;
}

int rp_server_start(struct rp_server *server, int listener, struct rp_error *error)
{
    rp_connections_init(&server->connections);
    /* So that a request that waits, for the limiter or the disk, holds up no other. */
    unsigned threads = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    server->daemon = MHD_start_daemon(
        threads | MHD_USE_ITC, 0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, MAX_SOCKETS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
        MHD_OPTION_NOTIFY_CONNECTION, track_connection, server, MHD_OPTION_URI_LOG_CALLBACK,
        begin_exchange, server, MHD_OPTION_NOTIFY_COMPLETED, end_exchange, NULL, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return server->daemon ? 0 : rp_fail(error, -EIO, "cannot serve %s", server->url);
}

void rp_server_stop(struct rp_server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
}
