#include "tools/intake/upload/route.h"

#include <errno.h>
#include <inttypes.h>

#include "base/encoding/rfc3339.h"
#include "tools/intake/http/paths.h"
#include "tools/intake/store/json_members.h"
#include "tools/intake/upload/parse.h"
#include "tools/intake/upload/redaction.h"

struct receipt {
    struct rp_reply reply;
    char line[512];
};

static void write_receipt(const char *server_url, const struct rp_new_upload *upload, bool repeated,
                          struct receipt *receipt)
{
    const json_t *metadata = upload->metadata;
    rp_reply_set_json(&receipt->reply,
                      json_pack("{s:I, s:b, s:O}", "id", (json_int_t)upload->id, "repeated",
                                repeated, "findings", json_object_get(metadata, "findings")));
    if (repeated) {
        snprintf(receipt->line, sizeof receipt->line,
                 "upload %" PRId64 ": sent again, and kept once", upload->id);
        return;
    }
    const char *service = rp_member_text(metadata, "service");
    char start[RP_RFC3339_SIZE];
    rp_rfc3339_format(start, rp_member_number(metadata, "start_ns", 0), 3);
    int64_t errors = rp_member_number(metadata, "errors", 0);
    int64_t warnings = rp_member_number(metadata, "warnings", 0);
    snprintf(receipt->line, sizeof receipt->line,
             "upload %" PRId64 ": %.100s, %s, %s, %" PRId64 " bytes, %" PRId64 " error%s, %" PRId64
             " warning%s: %s" RP_INTAKE_API_PATH "uploads/%" PRId64,
             upload->id, service[0] ? service : "no service", start,
             rp_member_text(metadata, "protocol"), rp_member_number(metadata, "profile_size", 0),
             errors, errors == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s", server_url,
             upload->id);
}

static int parse_and_store(struct rp_upload_route *route, struct rp_exchange *exchange,
                           enum rp_work_class work, struct receipt *receipt)
{
    struct rp_buffer request = {0};
    struct rp_new_upload upload = {0};
    int result = rp_limiter_acquire(route->limiter, work, &exchange->error);
    rp_redact_head(exchange, &request);
    if (result == 0)
        result = rp_spill_buffer_read(&exchange->body, &request, &exchange->error);
    upload.request = (struct rp_bytes){request.data, request.size};
    if (result == 0)
        result = rp_upload_parse(upload.request, rp_is_pyroscope_path(exchange->path),
                                 work == RP_WORK_SMALL_UPLOADS, &upload.metadata, &exchange->error);
    if (result == 0)
        result = rp_store_add(route->store, &upload, &exchange->error);
    if (result >= 0)
        write_receipt(exchange->server_url, &upload, result > 0, receipt);
    json_decref(upload.metadata);
    rp_buffer_free(&request);
    rp_limiter_release(route->limiter, work);
    return RP_MIN(result, 0);
}

static enum MHD_Result accept_upload(struct rp_upload_route *route, struct rp_exchange *exchange,
                                     bool lose_answer)
{
    struct receipt receipt = {
        .reply.status = rp_is_pyroscope_path(exchange->path) ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED};
    int result = exchange->body.size <= RP_SMALL_BODY_SIZE
                     ? parse_and_store(route, exchange, RP_WORK_SMALL_UPLOADS, &receipt)
                     : -EAGAIN;
    if (result == -EAGAIN)
        result = parse_and_store(route, exchange, RP_WORK_LARGE_UPLOADS, &receipt);
    rp_spill_buffer_free(&exchange->body);
    rp_connection_set_spilled(exchange->connection, 0);
    if (result != 0) {
        rp_log(&route->logger, RP_LOG_WARNING, "refused an upload with %u: %s",
               rp_http_status_of(result), exchange->error.message);
        return rp_exchange_refuse(exchange, result);
    }
    rp_log(&route->logger, RP_LOG_INFO, "%s", receipt.line);
    if (!lose_answer)
        return rp_exchange_answer(exchange, &receipt.reply);
    rp_buffer_free(&receipt.reply.body);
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
