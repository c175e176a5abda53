#include "tools/intake/http/exchange.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "spool/files.h"
#include "tools/intake/http/paths.h"

#define NOTHING_MAY_RUN "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads"

const char *rp_exchange_header(const struct rp_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->mhd, MHD_HEADER_KIND, name);
}

const char *rp_exchange_argument(const struct rp_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->mhd, MHD_GET_ARGUMENT_KIND, name);
}

void rp_reply_free(struct rp_reply *reply)
{
    rp_spill_buffer_free(&reply->start);
    rp_buffer_free(&reply->body);
}

void rp_reply_set_json(struct rp_reply *reply, json_t *value)
{
    reply->type = RP_JSON_TYPE;
    /* ASCII, so that no name can command a terminal that shows it. */
    rp_json_append(&reply->body, value, JSON_ENSURE_ASCII);
    rp_buffer_append(&reply->body, "\n", 1);
    json_decref(value);
}

/* A browser answers Basic with a dialog of its own, but the page asks for the key itself. */
static const char *challenge_for(const struct rp_exchange *exchange)
{
    return exchange->lacks_key || rp_exchange_header(exchange, "X-Requested-With")
               ? "Bearer realm=\"rumprof intake\""
               : "Basic realm=\"rumprof intake\"";
}

static void add_headers(const struct rp_exchange *exchange, struct MHD_Response *response,
                        const struct rp_reply *reply)
{
    char disposition[sizeof reply->file + 32], seconds[24];
    snprintf(disposition, sizeof disposition, "attachment; filename=%s", reply->file);
    snprintf(seconds, sizeof seconds, "%" PRId64, reply->retry_after_s);
    const char *headers[][2] = {
        {"Content-Type", reply->type},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", reply->policy ? reply->policy : NOTHING_MAY_RUN},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", reply->policy ? "same-origin" : NULL},
        {"Referrer-Policy", reply->policy ? "no-referrer" : NULL},
        {"Cache-Control", "private, no-cache"},
        {"Content-Disposition", reply->file[0] ? disposition : NULL},
        {"ETag", reply->etag[0] ? reply->etag : NULL},
        {"Retry-After", reply->retry_after_s > 0 ? seconds : NULL},
        {"WWW-Authenticate", reply->status == 401 ? challenge_for(exchange) : NULL},
        /* pprof prints a refusal's text only when it sees this. */
        {"X-Go-Pprof", reply->status >= 400 ? "1" : NULL},
    };
    for (size_t i = 0; i < RP_COUNT(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
}

static struct MHD_Response *create_response(struct rp_exchange *exchange, struct rp_reply *reply)
{
    struct rp_spill_buffer *whole = &reply->start;
    rp_error_set(&exchange->error, "out of memory");
    if (reply->body.failed ||
        rp_spill_buffer_append(whole, exchange->spill_folder, reply->body.data, reply->body.size,
                               &exchange->error) != 0)
        return NULL;
    if (!whole->on_disk)
        return MHD_create_response_from_buffer(whole->size, whole->memory.data,
                                               MHD_RESPMEM_MUST_COPY);
    struct MHD_Response *response = MHD_create_response_from_fd64(whole->size, whole->fd);
    if (response) {
        rp_connection_set_spilled(exchange->connection, whole->size);
        whole->on_disk = false; /* the response closes the file */
    }
    return response;
}

enum MHD_Result rp_exchange_answer(struct rp_exchange *exchange, struct rp_reply *reply)
{
    struct MHD_Response *response = create_response(exchange, reply);
    rp_reply_free(reply);
    if (!response)
        return reply->status < 400 ? rp_exchange_refuse(exchange, -EIO) : MHD_NO;
    add_headers(exchange, response, reply);
    enum MHD_Result result =
        MHD_queue_response(exchange->mhd, reply->status ? reply->status : MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

/* Numbers, since their names differ between releases of libmicrohttpd. */
unsigned rp_http_status_of(int code)
{
    static const struct {
        int code;
        unsigned status;
    } statuses[] = {
        {-EBADMSG, 400}, {-EINVAL, 400}, {-ENOKEY, 401},  {-EACCES, 403}, {-ENOENT, 404},
        {-EXDEV, 409},   {-EFBIG, 413},  {-ENOTSUP, 415}, {-EDOM, 422},
    };
    for (size_t i = 0; i < RP_COUNT(statuses); i++)
        if (statuses[i].code == code)
            return statuses[i].status;
    return 503;
}

/* The name that the Connect protocol has for the status. */
static const char *connect_code_of(unsigned status)
{
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return "unauthenticated";
    case MHD_HTTP_FORBIDDEN:
        return "permission_denied";
    case MHD_HTTP_SERVICE_UNAVAILABLE:
        return "unavailable";
    default:
        return "invalid_argument";
    }
}

enum MHD_Result rp_exchange_refuse(struct rp_exchange *exchange, int code)
{
    struct rp_reply reply = {.status = rp_http_status_of(code), .type = RP_TEXT_TYPE};
    if (strncmp(exchange->path, RP_INTAKE_API_PATH, strlen(RP_INTAKE_API_PATH)) == 0 &&
        !rp_name_ends_with(exchange->path, ".pprof")) {
        rp_reply_set_json(&reply,
                          json_pack("{s:o}", "error", rp_json_of_text(exchange->error.message)));
    } else if (rp_is_push_path(exchange->path)) {
        rp_reply_set_json(&reply, json_pack("{s:s, s:o}", "code", connect_code_of(reply.status),
                                            "message", rp_json_of_text(exchange->error.message)));
    } else {
        rp_text_append_printable(&reply.body, exchange->error.message);
        rp_buffer_append(&reply.body, "\n", 1);
    }
    return rp_exchange_answer(exchange, &reply);
}

static int socket_of(const struct rp_exchange *exchange)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->mhd, MHD_CONNECTION_INFO_CONNECTION_FD);
    return info ? info->connect_fd : -1;
}

/* libmicrohttpd takes no response in the middle of a body. */
enum MHD_Result rp_exchange_interrupt(struct rp_exchange *exchange, int code)
{
    struct rp_buffer text = {0};
    rp_buffer_printf(&text, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: %s\r\n\r\n",
                     rp_http_status_of(code), MHD_get_reason_phrase_for(rp_http_status_of(code)),
                     RP_TEXT_TYPE);
    rp_text_append_printable(&text, exchange->error.message);
    if (!text.failed)
        send(socket_of(exchange), text.data, text.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    rp_buffer_free(&text);
    return MHD_NO;
}

/* Closing would send a FIN first. Dissolving the connection sends a reset alone. */
enum MHD_Result rp_exchange_reset(struct rp_exchange *exchange)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (connect(socket_of(exchange), &nowhere, sizeof nowhere) != 0)
        shutdown(socket_of(exchange), SHUT_RDWR);
    return MHD_NO;
}
