#include "tools/intake/upload/push.h"

#include <errno.h>
#include <string.h>

#include "proto/fields.h"
#include "tools/inputs/body.h"
#include "tools/intake/upload/push_json.h"
#include "tools/intake/upload/pyroscope_rules.h"
#include "transport/sha256.h"

#define MAX_PROFILES 10000
#define MAX_LABELS_SIZE (16 * RP_KIB)
#define MAX_HEADERS_SIZE (8 * RP_KIB)

struct push {
    rp_push_visitor *visit;
    void *context;
    struct rp_buffer headers; /* those that hold for each profile */
    int result;
    struct rp_error *error;
};

/* The next field that has this number and a length. */
static bool take(struct rp_span *rest, uint64_t number, struct rp_span *payload)
{
    for (struct rp_field field; rp_take_field(rest, &field);)
        if (field.number == number && field.type == RP_WIRE_BYTES) {
            *payload = field.payload;
            return true;
        }
    return false;
}

/* Of a repeated one, the last counts. */
static struct rp_bytes text_of(struct rp_span message, uint64_t number)
{
    struct rp_bytes text = {"", 0};
    for (struct rp_span payload; take(&message, number, &payload);)
        text = (struct rp_bytes){(const char *)payload.at, rp_span_size(payload)};
    return text;
}

static bool is_whole(struct rp_span message)
{
    for (struct rp_field field; message.at < message.end;)
        if (!rp_take_field(&message, &field))
            return false;
    return true;
}

/* Before anything is stored, so that a cut request stores nothing. */
static int check_request(struct rp_span request, struct rp_error *error)
{
    bool whole = is_whole(request);
    size_t profiles = 0;
    for (struct rp_span series, item; whole && take(&request, RP_PUSH_SERIES, &series);) {
        whole = is_whole(series);
        for (struct rp_span rest = series; take(&rest, RP_PUSH_SERIES_LABEL, &item);)
            whole &= is_whole(item);
        for (struct rp_span rest = series; take(&rest, RP_PUSH_SERIES_SAMPLE, &item); profiles++)
            whole &= is_whole(item);
    }
    if (!whole)
        return rp_fail(error, -EBADMSG, "the body is cut short, or is not a PushRequest");
    if (profiles > MAX_PROFILES)
        return rp_fail(error, -EFBIG, "the request has more than %d profiles", MAX_PROFILES);
    return profiles > 0 ? 0 : rp_fail(error, -EBADMSG, "the request has no profile");
}

static bool equals(struct rp_bytes text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

/* For a query. A series' name has no escapes of its own, so what it cannot hold becomes _. */
static void append_escaped(struct rp_buffer *out, struct rp_bytes text, const char *allowed)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool fits = byte >= ' ' && (allowed ? strchr(allowed, byte) != NULL : !strchr(",{}", byte));
        rp_buffer_printf(out, "%%%02X", fits ? byte : '_');
    }
}

static int write_name(struct rp_span series, struct rp_buffer *name, struct rp_error *error)
{
    struct rp_bytes service = {"unknown_service", strlen("unknown_service")};
    struct rp_buffer labels = {0};
    bool named = false;
    size_t size = 0;
    for (struct rp_span label; take(&series, RP_PUSH_SERIES_LABEL, &label);) {
        struct rp_bytes key = text_of(label, RP_PUSH_LABEL_NAME);
        struct rp_bytes value = text_of(label, RP_PUSH_LABEL_VALUE);
        size += rp_span_size(label);
        if (size > MAX_LABELS_SIZE || key.size == 0 || value.size == 0)
            continue;
        named |= equals(key, "__name__");
        service = equals(key, "service_name") ? value : service;
        rp_buffer_printf(&labels, "%s", labels.size ? "," : "");
        append_escaped(&labels, key, RP_PYROSCOPE_KEY_CHARACTERS);
        rp_buffer_printf(&labels, "%%3D");
        append_escaped(&labels, value, NULL);
    }
    append_escaped(name, service, RP_PYROSCOPE_SERVICE_CHARACTERS);
    rp_buffer_printf(name, "%%7B%s%%7D", labels.data ? labels.data : "");
    name->failed |= labels.failed;
    rp_buffer_free(&labels);
    if (size > MAX_LABELS_SIZE)
        return rp_fail(error, -EFBIG, "its labels are past the limit of %zu KiB",
                       MAX_LABELS_SIZE / RP_KIB);
    if (name->failed)
        return rp_fail(error, -ENOMEM, "out of memory");
    return named ? 0 : rp_fail(error, -EBADMSG, "it needs the label __name__, such as process_cpu");
}

/* Pyroscope does not require an ID to be unique, so one alone must not make a profile a repeat. */
static void append_key(struct rp_buffer *out, const struct rp_buffer *name, struct rp_bytes id,
                       struct rp_bytes pprof)
{
    uint8_t digests[3][RP_DIGEST_SIZE];
    rp_sha256(name->data, name->size, digests[0]);
    rp_sha256(id.data, id.size, digests[1]);
    rp_sha256(pprof.data, pprof.size, digests[2]);
    struct rp_entry entry = {0};
    char key[RP_KEY_TEXT_SIZE];
    rp_sha256(digests, sizeof digests, entry.key);
    rp_entry_key_text(&entry, key);
    rp_buffer_printf(out, "DD-IDEMPOTENCY-KEY: %s\r\n", key);
}

static int visit_sample(const struct push *push, const struct rp_buffer *name,
                        struct rp_span sample, struct rp_error *error)
{
    struct rp_bytes pprof = text_of(sample, RP_PUSH_SAMPLE_PROFILE);
    struct rp_bytes id = text_of(sample, RP_PUSH_SAMPLE_ID);
    if (pprof.size == 0)
        return rp_fail(error, -EBADMSG, "a sample has no profile");
    struct rp_buffer request = {0};
    rp_buffer_printf(&request, "POST /ingest?name=%s&format=pprof HTTP/1.1\r\n", name->data);
    rp_buffer_append(&request, push->headers.data, push->headers.size);
    if (id.size > 0)
        append_key(&request, name, id, pprof);
    rp_buffer_printf(&request, "Content-Length: %zu\r\n\r\n", pprof.size);
    rp_buffer_append(&request, pprof.data, pprof.size);
    int result =
        request.failed || push->headers.failed
            ? rp_fail(error, -ENOMEM, "out of memory")
            : push->visit(push->context, (struct rp_bytes){request.data, request.size}, error);
    rp_buffer_free(&request);
    return result;
}

/* A fault of the intake's own outranks a refusal, since only then does the client try again. */
static void note_failure(struct push *push, int result, size_t number, const struct rp_error *cause)
{
    bool is_refusal = result == -EBADMSG || result == -EDOM || result == -EFBIG;
    if (result != 0 && (push->result == 0 || !is_refusal))
        push->result = rp_fail(push->error, result, "series %zu: %s", number, cause->message);
}

static void visit_series(struct push *push, struct rp_span series, size_t number)
{
    struct rp_buffer name = {0};
    struct rp_error cause;
    int result = write_name(series, &name, &cause);
    note_failure(push, result, number, &cause);
    for (struct rp_span sample; result == 0 && take(&series, RP_PUSH_SERIES_SAMPLE, &sample);)
        note_failure(push, visit_sample(push, &name, sample, &cause), number, &cause);
    rp_buffer_free(&name);
}

static void keep_headers(struct rp_bytes headers, struct rp_buffer *kept)
{
    for (struct rp_bytes line; rp_http_take_line(&headers, &line);)
        if (line.size > 0 && kept->size + line.size < MAX_HEADERS_SIZE &&
            !rp_http_starts_with(line, "Content-") &&
            !rp_http_starts_with(line, "DD-IDEMPOTENCY-KEY:"))
            rp_buffer_printf(kept, "%.*s\r\n", (int)line.size, line.data);
}

static int read_body(const struct rp_http_request *request, struct rp_body *body,
                     struct rp_buffer *protobuf, struct rp_bytes *bytes, struct rp_error *error)
{
    struct rp_bytes type = rp_http_header(request->headers, "Content-Type");
    bool is_json = rp_http_starts_with(type, "application/json");
    if (!is_json && !rp_http_is(type, RP_PUSH_PROTOBUF_TYPE))
        return rp_fail(error, -ENOTSUP,
                       "Content-Type must be " RP_PUSH_PROTOBUF_TYPE " or application/json");
    int result = rp_body_decode(body, request, bytes, error);
    if (result != 0 || !is_json)
        return result;
    result = rp_push_from_json(*bytes, protobuf, error);
    *bytes = (struct rp_bytes){protobuf->data, protobuf->size};
    return result;
}

int rp_push_unpack(struct rp_bytes request, rp_push_visitor *visit, void *context,
                   struct rp_error *error)
{
    struct rp_http_request parsed = {0};
    struct rp_body body = {0};
    struct rp_buffer protobuf = {0};
    struct rp_bytes bytes = {0};
    struct push push = {.visit = visit, .context = context, .error = error};
    int result = rp_http_parse(&parsed, request, error);
    if (result == 0)
        result = read_body(&parsed, &body, &protobuf, &bytes, error);
    const uint8_t *start = (const uint8_t *)(bytes.data ? bytes.data : "");
    struct rp_span rest = {start, start + bytes.size}, series;
    if (result == 0)
        result = check_request(rest, error);
    if (result == 0)
        keep_headers(parsed.headers, &push.headers);
    for (size_t number = 1; result == 0 && take(&rest, RP_PUSH_SERIES, &series); number++)
        visit_series(&push, series, number);
    rp_buffer_free(&push.headers);
    rp_buffer_free(&protobuf);
    rp_body_free(&body);
    rp_http_free(&parsed);
    return result != 0 ? result : push.result;
}
