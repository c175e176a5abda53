/*
 * An HTTP request, as the intake examines it and as the CLI reads a saved one. A body that starts
 * with "--" is first compressed as its Content-Encoding says, so that mutations reach its parts.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "tests/fuzz/support/examples.h"
#include "tools/inputs/input.h"
#include "tools/intake/upload/parse.h"
#include "tools/intake/upload/push.h"
#include "tools/send/fresh.h"
#include "transport/request.h"

#define HEAD_END "\r\n\r\n"

static bool intake_accepts(struct rp_bytes file)
{
    struct rp_http_request request = {0};
    struct rp_error error = {0};
    json_t *description = NULL;
    int result = rp_http_parse(&request, file, &error);
    if (result == 0) {
        bool pyroscope = rp_http_starts_with(request.target, "/ingest");
        result = rp_upload_parse(file, pyroscope, true, &description, &error);
    }
    if (result == 0) {
        char *text = rp_json_format(description, 0);
        REQUIRE(text);
        free(text);
    } else if (result != -EAGAIN) {
        require_refusal(result, &error);
    }
    json_decref(description);
    rp_http_free(&request);
    return result == 0;
}

/* What the intake would store of a push must read back, like any other request. */
static int read_pushed(void *context, struct rp_bytes request, struct rp_error *error)
{
    (void)context;
    struct rp_input saved = {0};
    if (intake_accepts(request))
        REQUIRE(rp_input_parse(&saved, request, "the push", error) == 0);
    rp_input_free(&saved);
    return 0;
}

static void freshen(struct rp_bytes json)
{
    struct rp_buffer fresh = {0};
    if (json.size > 0)
        REQUIRE(rp_fresh_json(&(struct rp_freshness){86400, {1, 2}}, json, &fresh) != -ENOMEM);
    rp_buffer_free(&fresh);
}

static struct rp_bytes encode(struct rp_bytes input)
{
    struct rp_bytes body = input, head = bytes_take_until(&body, HEAD_END);
    head.size = input.size - body.size;
    struct rp_bytes encoding = rp_http_header(head, "Content-Encoding");
    enum rp_compression chosen = RP_COMPRESSION_NONE;
    for (enum rp_compression one = RP_COMPRESSION_GZIP; one <= RP_COMPRESSION_LZ4; one++)
        if (rp_http_is(encoding, rp_compression_name(one)) && rp_http_starts_with(body, "--"))
            chosen = one;
    struct rp_buffer file = {0};
    rp_buffer_append(&file, head.data, head.size);
    rp_compress(chosen, body, &file);
    struct rp_bytes copy = bytes_copy(bytes_of(&file));
    rp_buffer_free(&file);
    return copy;
}

void fuzz_one(struct rp_bytes input)
{
    struct rp_bytes file = encode(input);
    bool is_accepted = intake_accepts(file);
    struct rp_input saved = {0};
    struct rp_error error = {0};
    int result = rp_push_unpack(file, read_pushed, NULL, &error);
    if (result != 0)
        require_refusal(result, &error);
    result = rp_input_parse(&saved, file, "the input", &error);
    if (result == 0) {
        freshen(saved.event);
        freshen(saved.rum_events);
    } else {
        require_refusal(result, &error);
    }
    /* The intake writes the head of what it saves, and takes only what can be read back. */
    if (is_accepted && rp_http_starts_with(file, "POST /")) {
        struct rp_profile profile = {0};
        REQUIRE(result == 0 && saved.kind == RP_INPUT_REQUEST);
        REQUIRE(rp_profile_parse(&profile, saved.pprof.data, saved.pprof.size, NULL) == 0);
        rp_profile_free(&profile);
    }
    rp_input_free(&saved);
    free((void *)file.data);
}

/* Without a Content-Length, so that the body can change its size. */
static void seed_request(enum rp_protocol protocol, const char *target, const char *header,
                         enum rp_compression inner)
{
    struct rp_input entry = {0};
    struct rp_wire_event event;
    struct rp_buffer pprof = {0}, body = {0}, seed = {0};
    REQUIRE(rp_input_parse(&entry, example_entry_file(), "the example", NULL) == 0);
    REQUIRE(rp_event_translate(entry.entry.event, protocol, &event, NULL) == 0);
    rp_compress(inner, entry.pprof, &pprof);
    rp_buffer_printf(&seed, "POST %s HTTP/1.1\r\n%s", target, header);
    if (protocol == RP_PROTOCOL_PYROSCOPE) {
        rp_buffer_append(&body, pprof.data, pprof.size);
    } else {
        rp_buffer_printf(&seed, "\r\nContent-Type: multipart/form-data; boundary=\"B\"");
        rp_protocol_ops(protocol)->write_body(&body, "B", &event, bytes_of(&pprof));
    }
    bool is_chunked = strstr(header, "chunked");
    rp_buffer_printf(&seed, HEAD_END);
    if (is_chunked)
        rp_buffer_printf(&seed, "%zx;a=b\r\n", body.size);
    rp_buffer_append(&seed, body.data, body.size);
    if (is_chunked)
        rp_buffer_printf(&seed, "\r\n0" HEAD_END);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
    rp_buffer_free(&body);
    rp_buffer_free(&pprof);
    free(event.text);
    free(event.rum_events);
    rp_input_free(&entry);
}

void fuzz_make_seeds(void)
{
    const char *path = "/api/v2/profile";
    seed_request(RP_PROTOCOL_DATADOG, path, "DD-IDEMPOTENCY-KEY: 1", RP_COMPRESSION_NONE);
    seed_request(RP_PROTOCOL_DATADOG, path, "Transfer-Encoding: chunked", RP_COMPRESSION_LZ4);
    seed_request(RP_PROTOCOL_DATADOG, path, "Content-Encoding: gzip", RP_COMPRESSION_ZSTD);
    seed_request(RP_PROTOCOL_RUM, path, "Content-Encoding: deflate", RP_COMPRESSION_NONE);
    seed_request(RP_PROTOCOL_RUM, path, "Content-Encoding: zstd", RP_COMPRESSION_GZIP);
    seed_request(RP_PROTOCOL_PYROSCOPE,
                 "/ingest?name=shop%7Benv=a,b=c+d}&format=pprof&from=17&until=18",
                 "Host: localhost", RP_COMPRESSION_NONE);
    static const char push[] =
        "POST /push.v1.PusherService/Push HTTP/1.1\r\nContent-Type: application/json" HEAD_END
        "{\"series\": [{\"labels\": [{\"name\": \"__name__\", \"value\": \"wall\"}], "
        "\"samples\": [{\"ID\": \"1\", \"rawProfile\": \"MgA\"}]}]}";
    fuzz_seed((struct rp_bytes){push, sizeof push - 1});
    for_fixture_files("request.http", fuzz_seed);
    REQUIRE(fuzz_for_files(RELEASES "request.http", fuzz_seed) > 0);
}
