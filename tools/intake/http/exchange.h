/*
 * An exchange is one HTTP request and its response. The server makes it, and a handler reads and
 * answers it, both on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_EXCHANGE_H
#define RP_TOOLS_INTAKE_HTTP_EXCHANGE_H

#include <jansson.h>
#include <microhttpd.h>

#include "base/encoding/json.h"
#include "tools/intake/http/connections.h"
#include "tools/intake/http/spill_buffer.h"

#define RP_JSON_TYPE "application/json"
#define RP_TEXT_TYPE "text/plain; charset=utf-8"
#define RP_BYTES_TYPE "application/octet-stream"

struct rp_exchange {
    struct MHD_Connection *mhd;
    struct rp_connection *connection;
    const char *server_url;
    const char *spill_folder;
    char *target; /* the path and the query, as they were sent */
    const char *method, *path;
    struct rp_spill_buffer body;
    size_t received_size;
    int refusal;    /* once it is negative, the rest of the body is skipped */
    bool lacks_key; /* only for a browser that wants the page, which then asks for the key */
    struct rp_error error;
};

/* Both give NULL when it is absent. */
const char *rp_exchange_header(const struct rp_exchange *exchange, const char *name);
const char *rp_exchange_argument(const struct rp_exchange *exchange, const char *name);

struct rp_reply {
    unsigned status; /* 0 is 200 */
    const char *type;
    const char *policy; /* the Content-Security-Policy; by default nothing may run or load */
    char file[64];      /* makes it a download */
    char etag[48];
    int64_t retry_after_s;
    struct rp_spill_buffer start; /* of a body too large for memory; `body` has the rest */
    struct rp_buffer body;
};

void rp_reply_free(struct rp_reply *reply);

/* Takes over the value, which is NULL if memory ran out. */
void rp_reply_set_json(struct rp_reply *reply, json_t *value);

/* Frees the reply's body. It does not wait for the client. */
enum MHD_Result rp_exchange_answer(struct rp_exchange *exchange, struct rp_reply *reply);

/* The HTTP status of a negative errno value. */
unsigned rp_http_status_of(int code);

/* Answers with the code's status and the exchange's error. */
enum MHD_Result rp_exchange_refuse(struct rp_exchange *exchange, int code);

/* The same for a body that does not end, after which the connection is closed. */
enum MHD_Result rp_exchange_interrupt(struct rp_exchange *exchange, int code);

enum MHD_Result rp_exchange_reset(struct rp_exchange *exchange);

#endif
