#include "tools/inputs/body.h"

#include <errno.h>
#include <string.h>

#include "base/encoding/json.h"
#include "spool/files.h"
#include "transport/wire_event.h"

#define MULTIPART "multipart/form-data"

int rp_body_decode(struct rp_body *body, const struct rp_http_request *request,
                   struct rp_bytes *bytes, struct rp_error *error)
{
    *bytes = (struct rp_bytes){request->body.data ? request->body.data : "", request->body.size};
    if (bytes->size > RP_HTTP_MAX_BODY_SIZE)
        return rp_fail(error, -EFBIG, "the body is larger than the limit of %zu MiB",
                       RP_HTTP_MAX_BODY_SIZE / RP_MIB);
    struct rp_bytes encoding = rp_http_header(request->headers, "Content-Encoding");
    if (encoding.size == 0 || rp_http_is(encoding, "identity"))
        return 0;
    enum rp_compression compression = RP_COMPRESSION_GZIP;
    if (rp_http_is(encoding, "deflate"))
        compression = RP_COMPRESSION_DEFLATE;
    else if (rp_http_is(encoding, "zstd"))
        compression = RP_COMPRESSION_ZSTD;
    else if (!rp_http_is(encoding, "gzip") && !rp_http_is(encoding, "x-gzip"))
        return rp_fail(error, -ENOTSUP,
                       "Content-Encoding must be deflate, gzip or zstd, or absent");
    body->encoding = compression;
    int result = rp_decompress(compression, *bytes, RP_HTTP_MAX_BODY_SIZE, "the body",
                               &body->inflated, error);
    *bytes = (struct rp_bytes){body->inflated.data, body->inflated.size};
    return result;
}

static const struct rp_body_part *find_part(const struct rp_body *body, const char *name)
{
    for (size_t i = 0; i < body->part_count; i++)
        if (strcmp(body->parts[i].name, name) == 0)
            return &body->parts[i];
    return NULL;
}

static int add_part(struct rp_body *body, struct rp_bytes rest, struct rp_error *error)
{
    if (body->part_count == RP_BODY_MAX_PARTS)
        return rp_fail(error, -EBADMSG, "the multipart body has over %d parts", RP_BODY_MAX_PARTS);
    struct rp_body_part *part = &body->parts[body->part_count];
    struct rp_bytes line = {.size = 1};
    part->headers.data = rest.data;
    while (line.size > 0)
        if (!rp_http_take_line(&rest, &line))
            return rp_fail(error, -EBADMSG,
                           "part %zu of the multipart body has no blank line after its headers",
                           body->part_count + 1);
    part->headers.size = (size_t)(line.data - part->headers.data);
    part->contents = rest;
    struct rp_bytes disposition = rp_http_header(part->headers, "Content-Disposition");
    if (!rp_http_parameter(disposition, "name", part->name, sizeof part->name))
        return rp_fail(error, -EBADMSG,
                       "part %zu of the multipart body has no Content-Disposition with a name of "
                       "at most %d bytes",
                       body->part_count + 1, RP_BODY_NAME_SIZE - 1);
    rp_http_parameter(disposition, "filename", part->file, sizeof part->file);
    if (find_part(body, part->name))
        return rp_fail(error, -EBADMSG, "the multipart body repeats the name of part %zu",
                       (size_t)(find_part(body, part->name) - body->parts) + 1);
    body->part_count++;
    return 0;
}

/* Text that only starts like the delimiter belongs to the part. */
static bool ends_delimiter(const char *at, const char *end)
{
    if (end - at >= 2 && memcmp(at, "--", 2) == 0)
        return true;
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return end - at >= 2 && memcmp(at, "\r\n", 2) == 0;
}

static const char *find_delimiter(const char *at, const char *end, struct rp_bytes delimiter)
{
    while ((at = memmem(at, (size_t)(end - at), delimiter.data, delimiter.size)) &&
           !ends_delimiter(at + delimiter.size, end))
        at += delimiter.size;
    return at;
}

/* Whether some line with the boundary has a bare LF before or after it. */
static bool has_bare_line_feeds(struct rp_bytes bytes, struct rp_bytes boundary)
{
    const char *end = bytes.data + bytes.size;
    for (const char *at = bytes.data;
         (at = memmem(at, (size_t)(end - at), boundary.data, boundary.size)); at += boundary.size) {
        const char *next = at + boundary.size;
        bool starts_line = at == bytes.data || at[-1] == '\n';
        bool follows_bare = at - bytes.data >= 2 && at[-2] != '\r';
        if (starts_line && next < end &&
            (*next == '\n' || (follows_bare && ends_delimiter(next, end))))
            return true;
    }
    return false;
}

static int split_parts(struct rp_body *body, struct rp_bytes type, struct rp_bytes bytes,
                       struct rp_error *error)
{
    char text[RP_BODY_NAME_SIZE] = "\r\n--";
    if (!rp_http_starts_with(type, MULTIPART) ||
        !rp_http_parameter(type, "boundary", text + 4, sizeof text - 4))
        return rp_fail(error, -EBADMSG, "the body must be " MULTIPART ", with a boundary");
    /* The first delimiter needs no line break before it. */
    struct rp_bytes delimiter = {text, strlen(text)}, first = {text + 2, delimiter.size - 2};
    if (has_bare_line_feeds(bytes, first))
        return rp_fail(error, -EBADMSG,
                       "the multipart body has lines that end in LF, and must have CRLF; a change "
                       "of line ends also spoils the profile in it");
    const char *end = bytes.data + bytes.size, *at = find_delimiter(bytes.data, end, first);
    if (!at)
        return rp_fail(error, -EBADMSG,
                       "the multipart body has no line with its boundary that ends in CRLF");
    for (at += first.size; *at != '-'; at += delimiter.size) {
        const char *start = (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
        at = find_delimiter(start, end, delimiter);
        if (!at)
            return rp_fail(error, -EBADMSG,
                           "the multipart body is cut short: no boundary follows part %zu",
                           body->part_count + 1);
        int result = add_part(body, (struct rp_bytes){start, (size_t)(at - start)}, error);
        if (result != 0)
            return result;
    }
    return 0;
}

bool rp_body_part_is_pprof(const struct rp_body_part *part)
{
    return rp_name_ends_with(part->name, ".pprof") || rp_name_ends_with(part->file, ".pprof");
}

static const struct rp_body_part *find_profile(const struct rp_body *body)
{
    static const char *const preferred[] = {"profile.pprof", "wall.pprof", "cpu.pprof"};
    for (size_t rank = 0; rank <= RP_COUNT(preferred); rank++)
        for (const struct rp_body_part *part = body->parts; part < body->parts + body->part_count;
             part++)
            if (rank == RP_COUNT(preferred)
                    ? rp_body_part_is_pprof(part)
                    : !strcmp(part->name, preferred[rank]) || !strcmp(part->file, preferred[rank]))
                return part;
    return NULL;
}

/*
 * The event of every RUM SDK names its runtime, and no other profiler's does. The parts' names say
 * nothing: both kinds of client have used both wall.pprof and profile.pprof.
 */
static int identify_protocol(struct rp_body *body, struct rp_error *error)
{
    struct rp_bytes text = body->event->contents;
    json_t *event = NULL;
    if (text.size <= RP_BODY_MAX_JSON_SIZE &&
        rp_json_parse(text.data, text.size, &event, NULL) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory");
    body->protocol =
        json_object_get(event, RP_RUM_RUNTIME_KEY) ? RP_PROTOCOL_RUM : RP_PROTOCOL_DATADOG;
    json_decref(event);
    return 0;
}

static int read_datadog(struct rp_body *body, struct rp_bytes type, struct rp_bytes bytes,
                        struct rp_error *error)
{
    int result = split_parts(body, type, bytes, error);
    if (result != 0)
        return result;
    body->event = find_part(body, "event");
    body->profile = find_profile(body);
    body->rum_events = find_part(body, RP_RUM_EVENTS_FILE);
    if (!body->event || body->event->contents.size == 0)
        return rp_fail(error, -EBADMSG, "the part named event is missing or empty");
    if (!body->profile || body->profile->contents.size == 0)
        return rp_fail(error, -EBADMSG,
                       "the part named profile.pprof or wall.pprof is missing or empty");
    return identify_protocol(body, error);
}

static int read_pyroscope(struct rp_body *body, struct rp_bytes type, struct rp_bytes format,
                          struct rp_bytes bytes, struct rp_error *error)
{
    body->protocol = RP_PROTOCOL_PYROSCOPE;
    int result = 0;
    if (rp_http_is(format, "pprof"))
        body->parts[body->part_count++] = (struct rp_body_part){"profile", .contents = bytes};
    else if (format.size == 0 && rp_http_starts_with(type, MULTIPART))
        result = split_parts(body, type, bytes, error);
    body->profile = find_part(body, "profile");
    if (result == 0 &&
        (!body->profile || !body->profile->contents.size || find_part(body, "event")))
        return rp_fail(error, -EBADMSG,
                       "send a pprof as the body with format=pprof, or as the part named profile");
    return result;
}

int rp_body_parse(struct rp_body *body, const struct rp_http_request *request, bool pyroscope,
                  struct rp_error *error)
{
    struct rp_bytes bytes;
    int result = rp_body_decode(body, request, &bytes, error);
    if (result != 0)
        return result;
    struct rp_bytes type = rp_http_header(request->headers, "Content-Type");
    if (!pyroscope)
        return read_datadog(body, type, bytes, error);
    struct rp_buffer format = {0};
    rp_http_query(request->target, "format", &format);
    result = format.failed ? rp_fail(error, -ENOMEM, "out of memory")
                           : read_pyroscope(body, type, (struct rp_bytes){format.data, format.size},
                                            bytes, error);
    rp_buffer_free(&format);
    return result;
}

void rp_body_free(struct rp_body *body)
{
    rp_buffer_free(&body->inflated);
}
