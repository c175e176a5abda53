#include "tools/intake/upload/parse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "tools/inputs/compression.h"
#include "tools/inputs/sniff.h"
#include "tools/intake/store/json_members.h"
#include "tools/intake/upload/metadata.h"
#include "tools/intake/upload/pyroscope_rules.h"
#include "transport/sha256.h"

#define SMALL_PROFILE_SIZE (4 * RP_MIB)
#define KEY_SIZE 256

struct parser {
    struct rp_error *error;
    bool pyroscope, small_only;
    struct rp_http_request request;
    struct rp_body body;
    struct rp_buffer name, inflated_profile;
    struct rp_bytes pprof;
    json_t *event; /* for Pyroscope, one that is made from the query */
    struct rp_profile profile;
    struct rp_validation validation;
    char key[KEY_SIZE];
};

static bool is_small_inflated(struct rp_bytes bytes)
{
    enum rp_compression detected = rp_compression_detect(bytes);
    struct rp_buffer plain = {0};
    int result = rp_decompress(detected == RP_COMPRESSION_NONE ? RP_COMPRESSION_DEFLATE : detected,
                               bytes, RP_SMALL_BODY_SIZE, "the body", &plain, NULL);
    rp_buffer_free(&plain);
    return result != -EFBIG;
}

/* As rp_input_parse will, so that what is accepted can be read back. */
static int split_body(struct parser *parser)
{
    const struct rp_http_request *request = &parser->request;
    if (rp_http_query(request->target, "name", &parser->name) != parser->pyroscope)
        return rp_fail(parser->error, -EBADMSG,
                       "name=SERVICE{KEY=VALUE,...} is needed at /ingest, and belongs only there");
    if (parser->small_only && rp_http_header(request->headers, "Content-Encoding").size > 0 &&
        !is_small_inflated(request->body))
        return -EAGAIN;
    return rp_body_parse(&parser->body, request, parser->pyroscope, parser->error);
}

static json_t *query_text(const struct parser *parser, const char *name)
{
    struct rp_buffer value = {0};
    rp_http_query(parser->request.target, name, &value);
    json_t *text = value.failed ? NULL : rp_json_of_text(value.data ? value.data : "");
    rp_buffer_free(&value);
    return text;
}

static int make_event(struct parser *parser)
{
    struct rp_buffer tags = {0};
    int result = parser->name.failed
                     ? rp_fail(parser->error, -ENOMEM, "out of memory")
                     : rp_pyroscope_list_tags(parser->name.data, &tags, parser->error);
    if (result == 0)
        parser->event = json_pack("{s:s, s:o, s:o}", "tags_profiler", tags.data, "start",
                                  query_text(parser, "from"), "end", query_text(parser, "until"));
    rp_buffer_free(&tags);
    return result != 0 || parser->event ? result : rp_fail(parser->error, -ENOMEM, "out of memory");
}

static int read_event(struct parser *parser)
{
    const struct rp_body_part *parts[] = {parser->body.event, parser->body.rum_events};
    for (size_t i = 0; i < RP_COUNT(parts); i++)
        if (parts[i] && parts[i]->contents.size > RP_BODY_MAX_JSON_SIZE)
            return rp_fail(parser->error, -EFBIG, "the part %s is past the limit of %zu MiB",
                           parts[i]->name, RP_BODY_MAX_JSON_SIZE / RP_MIB);
    json_error_t problem;
    struct rp_bytes text = parser->body.event->contents;
    if (rp_json_parse(text.data, text.size, &parser->event, &problem) == -ENOMEM)
        return rp_fail(parser->error, -ENOMEM, "out of memory");
    const json_t *event = parser->event;
    if (json_is_object(event))
        return 0;
    return rp_fail(parser->error, -EBADMSG, "the event is not a JSON object%s%s", event ? "" : ": ",
                   event ? "" : problem.text);
}

static int inflate_profile(struct parser *parser)
{
    size_t limit = parser->pyroscope    ? RP_PYROSCOPE_MAX_INFLATED_SIZE
                   : parser->small_only ? SMALL_PROFILE_SIZE
                                        : RP_PROFILE_MAX_SIZE;
    parser->pprof = parser->body.profile->contents;
    enum rp_compression compression = rp_compression_detect(parser->pprof);
    int result = 0;
    if (compression != RP_COMPRESSION_NONE) {
        struct rp_buffer *plain = &parser->inflated_profile;
        result =
            rp_decompress(compression, parser->pprof, limit, "the profile", plain, parser->error);
        parser->pprof = (struct rp_bytes){plain->data, plain->size};
    } else if (parser->pprof.size > limit) {
        result =
            rp_fail(parser->error, -EFBIG, "the profile is larger than %zu MiB", limit / RP_MIB);
    }
    return result == -EFBIG && parser->small_only && !parser->pyroscope ? -EAGAIN : result;
}

static int explain_unreadable(const struct parser *parser)
{
    const struct rp_findings *findings = &parser->validation.findings;
    const char *cause = "it is malformed";
    for (size_t i = findings->list.count; i-- > 0;)
        if (rp_rules[findings->list.items[i].rule].severity == RP_SEVERITY_ERROR)
            cause = findings->list.items[i].message;
    if (rp_sniff(parser->pprof) == RP_SNIFFED_FOREIGN)
        cause = rp_sniff_explain(parser->pprof);
    return rp_fail(parser->error, -EBADMSG, "the part %s is not a whole pprof: %s",
                   parser->body.profile->name, cause);
}

static int validate(struct parser *parser)
{
    const struct rp_body_part *event = parser->body.event;
    const struct rp_body_part *rum_events = parser->body.rum_events;
    struct rp_validation_input input = {parser->pprof,
                                        event ? event->contents : (struct rp_bytes){0},
                                        rum_events ? rum_events->contents : (struct rp_bytes){0}};
    /* The validator would inflate it, past the limit that has just been applied. */
    if (rp_compression_detect(parser->pprof) != RP_COMPRESSION_NONE)
        return rp_fail(parser->error, -EBADMSG, "the profile is compressed twice");
    if (rp_validate(&input, &parser->validation, &parser->profile) != 0)
        return rp_fail(parser->error, -ENOMEM, "out of memory");
    return parser->validation.is_readable ? 0 : explain_unreadable(parser);
}

static int read_profile(struct parser *parser)
{
    int result = inflate_profile(parser);
    if (result == 0)
        result = validate(parser);
    return parser->pyroscope && (result == -EBADMSG || result == -EFBIG) ? -EDOM : result;
}

/* Two profiles without any time may be equal and yet be two. */
static bool digest_query(const struct parser *parser, uint8_t digest[RP_DIGEST_SIZE])
{
    const char *start = rp_member_text(parser->event, "start");
    bool timed = start[0] || parser->profile.start_epoch_ns > 0;
    struct rp_buffer text = {0};
    rp_buffer_printf(&text, "%s\n%s\n%" PRId64, rp_member_text(parser->event, "tags_profiler"),
                     start, timed ? 0 : rp_epoch_ns());
    bool whole = !text.failed;
    rp_sha256(text.data, text.size, digest);
    rp_buffer_free(&text);
    return whole;
}

/* An uploader that gives no key still has its exact repeats stored once. */
static int choose_key(struct parser *parser)
{
    struct rp_bytes header = rp_http_header(parser->request.headers, "DD-IDEMPOTENCY-KEY");
    for (size_t i = 0; i < header.size; i++)
        if (header.data[i] < ' ' || header.data[i] > '~' || i >= KEY_SIZE - 1)
            return rp_fail(parser->error, -EBADMSG,
                           "DD-IDEMPOTENCY-KEY must be at most %d printable ASCII characters",
                           KEY_SIZE - 1);
    if (header.size > 0) {
        snprintf(parser->key, sizeof parser->key, "%.*s", (int)header.size, header.data);
        return 0;
    }
    const struct rp_body *body = &parser->body;
    uint8_t digests[2][RP_DIGEST_SIZE];
    if (body->event)
        rp_sha256(body->event->contents.data, body->event->contents.size, digests[0]);
    else if (!digest_query(parser, digests[0]))
        return rp_fail(parser->error, -ENOMEM, "out of memory");
    rp_sha256(body->profile->contents.data, body->profile->contents.size, digests[1]);
    struct rp_entry entry = {0};
    rp_sha256(digests, sizeof digests, entry.key);
    rp_entry_key_text(&entry, parser->key);
    return 0;
}

int rp_upload_parse(struct rp_bytes request, bool pyroscope, bool small_only, json_t **metadata,
                    struct rp_error *error)
{
    struct parser parser = {error, .pyroscope = pyroscope, .small_only = small_only};
    int result = rp_http_parse(&parser.request, request, error);
    if (result == 0)
        result = split_body(&parser);
    if (result == 0)
        result = parser.body.event ? read_event(&parser) : make_event(&parser);
    if (result == 0)
        result = read_profile(&parser);
    if (result == 0)
        result = choose_key(&parser);
    struct rp_parsed_upload upload = {&parser.body, parser.event, &parser.profile,
                                      &parser.validation, parser.key};
    if (result == 0)
        result = rp_metadata_build(&upload, metadata, error);
    if (result == 0 && pyroscope)
        result = rp_pyroscope_check_limits(&parser.profile,
                                           rp_member_number(*metadata, "start_ns", 0), error);
    rp_validation_free(&parser.validation);
    rp_profile_free(&parser.profile);
    json_decref(parser.event);
    rp_buffer_free(&parser.inflated_profile);
    rp_buffer_free(&parser.name);
    rp_body_free(&parser.body);
    rp_http_free(&parser.request);
    return result;
}
