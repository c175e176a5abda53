#include "tools/intake/upload/route.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/encoding/rfc3339.h"
#include "tools/intake/http/paths.h"
#include "tools/intake/store/json_members.h"
#include "tools/intake/upload/parse.h"
#include "tools/intake/upload/push.h"
#include "tools/intake/upload/redaction.h"

/* One request on its way into the store. */
struct arrival {
    struct rp_upload_route *route;
    const struct rp_exchange *exchange;
    enum rp_work_class work;
    struct rp_reply reply;
};

static void log_upload(const struct arrival *arrival, const struct rp_new_upload *upload,
                       bool repeated)
{
    const struct rp_logger *logger = &arrival->route->logger;
    const json_t *metadata = upload->metadata;
    if (repeated) {
        rp_log(logger, RP_LOG_INFO, "upload %" PRId64 ": sent again, and kept once", upload->id);
        return;
    }
    const char *service = rp_member_text(metadata, "service");
    char start[RP_RFC3339_SIZE];
    rp_rfc3339_format(start, rp_member_number(metadata, "start_ns", 0), 3);
    int64_t errors = rp_member_number(metadata, "errors", 0);
    int64_t warnings = rp_member_number(metadata, "warnings", 0);
    rp_log(logger, RP_LOG_INFO,
           "upload %" PRId64 ": %.100s, %s, %s, %" PRId64 " bytes, %" PRId64 " error%s, %" PRId64
           " warning%s: %s" RP_INTAKE_API_PATH "uploads/%" PRId64,
           upload->id, service[0] ? service : "no service", start,
           rp_member_text(metadata, "protocol"), rp_member_number(metadata, "profile_size", 0),
           errors, errors == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s",
           arrival->exchange->server_url, upload->id);
}

static int store_upload(void *context, struct rp_bytes request, struct rp_error *error)
{
    struct arrival *arrival = context;
    const char *path = arrival->exchange->path;
    struct rp_new_upload upload = {.request = request};
    int result = rp_upload_parse(request, rp_is_pyroscope_path(path) || rp_is_push_path(path),
                                 arrival->work == RP_WORK_SMALL_UPLOADS, &upload.metadata, error);
    if (result == 0)
        result = rp_store_add(arrival->route->store, &upload, error);
    if (result >= 0)
        log_upload(arrival, &upload, result > 0);
    if (result >= 0 && !rp_is_push_path(path))
        rp_reply_set_json(&arrival->reply, json_pack("{s:I, s:b, s:O}", "id", (json_int_t)upload.id,
                                                     "repeated", result > 0, "findings",
                                                     json_object_get(upload.metadata, "findings")));
    json_decref(upload.metadata);
    return RP_MIN(result, 0);
}

/* The answer is an empty message in the request's own form. A refused profile gets 400, not 422. */
static int store_push(struct arrival *arrival, struct rp_bytes request, struct rp_error *error)
{
    int result = rp_push_unpack(request, store_upload, arrival, error);
    const char *type = rp_exchange_header(arrival->exchange, "Content-Type");
    if (result == 0 && strcasestr(type, RP_PUSH_PROTOBUF_TYPE) == type)
        arrival->reply.type = RP_PUSH_PROTOBUF_TYPE;
    else if (result == 0)
        rp_reply_set_json(&arrival->reply, json_object());
    return result == -EDOM ? -EBADMSG : result;
}

static int parse_and_store(struct arrival *arrival, struct rp_exchange *exchange,
                           enum rp_work_class work)
{
    struct rp_buffer request = {0};
    arrival->work = work;
    int result = rp_limiter_acquire(arrival->route->limiter, work, &exchange->error);
    rp_redact_head(exchange, &request);
    if (result == 0)
        result = rp_spill_buffer_read(&exchange->body, &request, &exchange->error);
    struct rp_bytes bytes = {request.data, request.size};
    if (result == 0)
        result = rp_is_push_path(exchange->path) ? store_push(arrival, bytes, &exchange->error)
                                                 : store_upload(arrival, bytes, &exchange->error);
    rp_buffer_free(&request);
    rp_limiter_release(arrival->route->limiter, work);
    return result;
}

static enum MHD_Result accept_upload(struct rp_upload_route *route, struct rp_exchange *exchange,
                                     bool lose_answer)
{
    bool is_push = rp_is_push_path(exchange->path);
    struct arrival arrival = {route, exchange,
                              .reply.status = is_push || rp_is_pyroscope_path(exchange->path)
                                                  ? MHD_HTTP_OK
                                                  : MHD_HTTP_ACCEPTED};
    /* A push inflates its body without asking first how large it gets. */
    bool is_small = exchange->body.size <= RP_SMALL_BODY_SIZE &&
                    !(is_push && rp_exchange_header(exchange, "Content-Encoding"));
    int result = is_small ? parse_and_store(&arrival, exchange, RP_WORK_SMALL_UPLOADS) : -EAGAIN;
    if (result == -EAGAIN)
        result = parse_and_store(&arrival, exchange, RP_WORK_LARGE_UPLOADS);
    rp_spill_buffer_free(&exchange->body);
    rp_connection_set_spilled(exchange->connection, 0);
    if (result != 0) {
        rp_log(&route->logger, RP_LOG_WARNING, "refused an upload with %u: %s",
               rp_http_status_of(result), exchange->error.message);
        return rp_exchange_refuse(exchange, result);
    }
    if (!lose_answer)
        return rp_exchange_answer(exchange, &arrival.reply);
    rp_buffer_free(&arrival.reply.body);
    return rp_exchange_reset(exchange);
}

static enum MHD_Result answer_fault(struct rp_exchange *exchange, const struct rp_fault *fault)
{
    struct rp_reply reply = {fault->status, RP_TEXT_TYPE,
                             .retry_after_s = fault->duration_ns / RP_SECOND};
    rp_buffer_printf(&reply.body, "this fault was injected\n");
    return rp_exchange_answer(exchange, &reply);
}

enum MHD_Result rp_serve_upload(struct rp_upload_route *route, struct rp_exchange *exchange)
{
    uint64_t number = atomic_fetch_add(&route->request_count, 1) + 1;
    struct rp_fault fault = rp_faults_pick(&route->faults, number);
    if (fault.kind != RP_FAULT_NONE)
        rp_log(&route->logger, RP_LOG_INFO, "request %" PRIu64 ": injected %s", number, fault.name);
    if (fault.kind == RP_FAULT_STATUS)
        return answer_fault(exchange, &fault);
    if (fault.kind == RP_FAULT_RESET)
        return rp_exchange_reset(exchange);
    if (fault.kind == RP_FAULT_DELAY && !rp_limiter_sleep(route->limiter, fault.duration_ns))
        return MHD_NO;
    return accept_upload(route, exchange, fault.kind == RP_FAULT_LOST);
}
