#include "tools/send/replay.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/encoding/json.h"
#include "transport/homes.h"

#define HEADER_SIZE 512

static bool changes_protocol(const struct rp_replay *replay)
{
    return replay->protocol != replay->input->body.protocol;
}

static const struct rp_multipart_form *form_of(const struct rp_replay *replay)
{
    return rp_protocol_ops(replay->protocol)->multipart;
}

static bool adds_rum_events(const struct rp_replay *replay)
{
    return changes_protocol(replay) && form_of(replay)->needs_rum_events &&
           !replay->input->body.rum_events;
}

static void convert_event(const struct rp_replay *replay, struct rp_buffer *text)
{
    const struct rp_body_part *profile = replay->input->body.profile;
    json_t *event;
    rp_json_parse(text->data, text->size, &event, NULL);
    json_t *names = json_object_get(event, "attachments");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && (strcmp(name, profile->name) == 0 || strcmp(name, profile->file) == 0))
            text->failed |=
                json_string_set(json_array_get(names, i), form_of(replay)->pprof_file) != 0;
    }
    if (json_is_array(names) && adds_rum_events(replay))
        text->failed |= json_array_append_new(names, json_string(RP_RUM_EVENTS_FILE)) != 0;
    json_t *family = json_object_get(event, "family");
    if (form_of(replay)->names_runtime)
        text->failed |=
            json_object_set_new(event, RP_RUM_RUNTIME_KEY,
                                family ? json_incref(family) : json_string("native")) != 0;
    else
        json_object_del(event, RP_RUM_RUNTIME_KEY);
    text->size = 0;
    rp_json_append(text, event, JSON_COMPACT);
    json_decref(event);
}

/* Appends the part without users' homes, and nothing if it has none. */
static void hide_homes(const struct rp_replay *replay, const struct rp_body_part *part,
                       struct rp_buffer *out)
{
    const struct rp_body *body = &replay->input->body;
    struct rp_buffer inflated = {0}, hidden = {0};
    struct rp_bytes plain = part->contents;
    enum rp_compression compression = RP_COMPRESSION_NONE;
    if (part == body->event || part == body->rum_events) {
        rp_homes_hide_in_text(replay->homes, plain, &hidden);
    } else if (rp_body_part_is_pprof(part)) {
        compression = rp_compression_detect(plain);
        int result = rp_decompress_pprof(part->contents, &inflated, &plain, NULL);
        if (result == 0)
            rp_homes_hide_in_pprof(replay->homes, plain, &hidden);
        out->failed |= result == -ENOMEM;
    }
    if (hidden.size > 0 &&
        (hidden.size != plain.size || memcmp(hidden.data, plain.data, plain.size) != 0))
        rp_compress(compression, (struct rp_bytes){hidden.data, hidden.size}, out);
    out->failed |= hidden.failed;
    rp_buffer_free(&inflated);
    rp_buffer_free(&hidden);
}

static bool shows_homes(const struct rp_replay *replay)
{
    const struct rp_body *body = &replay->input->body;
    struct rp_buffer hidden = {0};
    for (size_t i = 0; hidden.size == 0 && i < body->part_count; i++)
        hide_homes(replay, &body->parts[i], &hidden);
    bool shows = hidden.size > 0 || hidden.failed;
    rp_buffer_free(&hidden);
    return shows;
}

static int write_contents(const struct rp_replay *replay, const struct rp_body_part *part,
                          struct rp_buffer *contents, struct rp_error *error)
{
    const struct rp_body *body = &replay->input->body;
    struct rp_buffer hidden = {0};
    hide_homes(replay, part, &hidden);
    struct rp_bytes bytes =
        hidden.size ? (struct rp_bytes){hidden.data, hidden.size} : part->contents;
    contents->failed |= hidden.failed;
    int result = 0;
    if (replay->freshness && rp_body_part_is_pprof(part))
        result = rp_fresh_pprof(replay->freshness, bytes, contents, error);
    else if (!replay->freshness || (part != body->event && part != body->rum_events) ||
             rp_fresh_json(replay->freshness, bytes, contents) != 0)
        rp_buffer_append(contents, bytes.data, bytes.size);
    rp_buffer_free(&hidden);
    if (part == body->event && changes_protocol(replay))
        convert_event(replay, contents);
    return result;
}

static int write_body(const struct rp_replay *replay, const char *boundary, struct rp_buffer *out,
                      struct rp_error *error)
{
    const struct rp_body *body = &replay->input->body;
    int result = 0;
    for (const struct rp_body_part *part = body->parts;
         result == 0 && part < body->parts + body->part_count; part++) {
        struct rp_buffer contents = {0};
        result = write_contents(replay, part, &contents, error);
        struct rp_bytes bytes = {contents.data, contents.size};
        if (part == body->profile && changes_protocol(replay)) {
            rp_request_add_part(out, boundary, form_of(replay)->pprof_file,
                                form_of(replay)->pprof_file, "application/octet-stream", bytes);
        } else {
            rp_buffer_printf(out, "--%s\r\n", boundary);
            rp_buffer_append(out, part->headers.data, part->headers.size);
            rp_buffer_append(out, "\r\n", 2);
            rp_buffer_append(out, bytes.data, bytes.size);
            rp_buffer_append(out, "\r\n", 2);
        }
        out->failed |= contents.failed;
        rp_buffer_free(&contents);
    }
    if (adds_rum_events(replay))
        rp_request_add_part(out, boundary, RP_RUM_EVENTS_FILE, RP_RUM_EVENTS_FILE,
                            "application/json", (struct rp_bytes){"[]", 2});
    rp_buffer_printf(out, "--%s--%s", boundary, form_of(replay)->ending);
    return result;
}

/* Empty when it is absent. What could end a header's line, or is no ASCII, becomes '?'. */
static char *copy_header(const struct rp_replay *replay, const char *name, char text[HEADER_SIZE])
{
    struct rp_bytes value = rp_http_header(replay->input->request.headers, name);
    size_t size = RP_MIN(value.size, HEADER_SIZE - 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(value.data[i] >= ' ' && value.data[i] <= '~' ? value.data[i] : '?');
    text[size] = '\0';
    return text;
}

static int address(const struct rp_replay *replay, const struct rp_destination *destination,
                   const struct rp_attempt *attempt, const char *type, struct rp_request *request,
                   struct rp_error *error)
{
    char encoding[HEADER_SIZE], agent[HEADER_SIZE], origin[HEADER_SIZE], version[HEADER_SIZE];
    char key[HEADER_SIZE];
    if (*copy_header(replay, "DD-IDEMPOTENCY-KEY", key) && replay->freshness) {
        struct rp_entry entry = {0};
        rp_fresh_key(replay->freshness, (struct rp_bytes){key, strlen(key)}, entry.key);
        rp_entry_key_text(&entry, key);
    }
    const char *const lines[][2] = {
        {"Content-Type: ", type},
        {"Content-Encoding: ", copy_header(replay, "Content-Encoding", encoding)},
        {"User-Agent: ", copy_header(replay, "User-Agent", agent)},
        {"DD-EVP-ORIGIN: ", copy_header(replay, "DD-EVP-ORIGIN", origin)},
        {"DD-EVP-ORIGIN-VERSION: ", copy_header(replay, "DD-EVP-ORIGIN-VERSION", version)},
        {"DD-REQUEST-ID: ", form_of(replay)->has_request_id ? attempt->request_id : ""},
        {"DD-IDEMPOTENCY-KEY: ", key},
    };
    struct rp_destination as_saved = *destination;
    as_saved.protocol = replay->protocol;
    return rp_request_address(&as_saved, lines, RP_COUNT(lines), attempt, request, error);
}

int rp_replay_build(const struct rp_replay *replay, const struct rp_destination *destination,
                    const struct rp_attempt *attempt, struct rp_request *request,
                    struct rp_error *error)
{
    const struct rp_input *input = replay->input;
    char type[HEADER_SIZE];
    int result = 0;
    if (replay->freshness || changes_protocol(replay) || shows_homes(replay)) {
        struct rp_buffer plain = {0};
        snprintf(type, sizeof type, "multipart/form-data; boundary=%s", attempt->boundary);
        result = write_body(replay, attempt->boundary, &plain, error);
        rp_compress(input->body.encoding, (struct rp_bytes){plain.data, plain.size},
                    &request->body);
        request->body.failed |= plain.failed;
        rp_buffer_free(&plain);
    } else {
        copy_header(replay, "Content-Type", type);
        rp_buffer_append(&request->body, input->request.body.data, input->request.body.size);
    }
    return result == 0 ? address(replay, destination, attempt, type, request, error) : result;
}
