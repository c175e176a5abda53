#include "base/encoding/json.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

static size_t measure_longest_token(const char *text, size_t size)
{
    size_t longest = 0, start = 0;
    bool in_string = false;
    for (size_t at = 0; at < size; at++) {
        if (in_string && text[at] == '\\')
            at++;
        else if (text[at] == '"')
            in_string = !in_string;
        else if (!in_string && (text[at] == ',' || text[at] == ':'))
            start = at + 1;
        longest = RP_MAX(longest, at + 1 - start);
    }
    return longest;
}

/*
 * It is the buffer for a token that jansson grows unchecked. So it is given ["PADDING",TEXT], which
 * makes it grow first, where a lost byte does no harm and can be noticed.
 */
struct feed {
    struct piece {
        const char *bytes; /* NULL for spaces */
        size_t size;
    } pieces[5];
    size_t next;
};

enum { AFTER_PADDING = 2 };

static size_t feed_bytes(void *buffer, size_t capacity, void *context)
{
    struct feed *feed = context;
    if (feed->next == RP_COUNT(feed->pieces) || (feed->next == AFTER_PADDING && errno == ENOMEM))
        return 0;
    struct piece *piece = &feed->pieces[feed->next];
    size_t size = RP_MIN(capacity, piece->size);
    if (piece->bytes) {
        memcpy(buffer, piece->bytes, size);
        piece->bytes += size;
    } else {
        memset(buffer, ' ', size);
    }
    piece->size -= size;
    feed->next += piece->size == 0;
    return size;
}

static int parse_padded(const char *text, size_t size, json_t **value)
{
    /* The buffer doubles, and must not be about to when the padding's last quote arrives. */
    size_t padding = 64;
    for (size_t longest = measure_longest_token(text, size); padding < longest / 2 + 8;)
        padding *= 2;
    struct feed feed = {
        .pieces = {{"[\"", 2}, {NULL, padding}, {"\",", 2}, {text, size}, {"]", 1}}};
    errno = 0;
    json_t *pair = json_load_callback(feed_bytes, &feed, 0, NULL);
    if (!pair)
        return errno == ENOMEM ? -ENOMEM : -EBADMSG;
    json_t *second = json_array_get(pair, 1);
    if (json_array_size(pair) == 2 && (json_is_object(second) || json_is_array(second)))
        *value = json_incref(second);
    json_decref(pair);
    return *value ? 0 : -EBADMSG;
}

int rp_json_parse(const char *text, size_t size, json_t **value, json_error_t *problem)
{
    *value = NULL;
    if (problem)
        *problem = (json_error_t){.text = "it is nested too deeply"};
    int result = size > 0 ? parse_padded(text, size, value) : -EBADMSG;
    if (result == -EBADMSG && problem) {
        /* Again without the padding, for its words and its place. */
        json_error_t plain;
        json_t *parsed = json_loadb(text ? text : "", size, 0, &plain);
        if (!parsed)
            *problem = plain;
        json_decref(parsed);
    }
    return result;
}

static int append(const char *bytes, size_t size, void *text)
{
    rp_buffer_append(text, bytes, size);
    return 0;
}

void rp_json_append(struct rp_buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append, out, flags) != 0)
        out->failed = true;
}

char *rp_json_format(const json_t *value, size_t flags)
{
    struct rp_buffer text = {0};
    rp_json_append(&text, value, flags);
    if (text.failed)
        rp_buffer_free(&text);
    return text.data;
}

json_t *rp_json_of_text(const char *text)
{
    struct rp_buffer valid = {0};
    rp_text_append_utf8(&valid, text, strlen(text));
    json_t *string = valid.failed ? NULL : json_string(valid.data);
    rp_buffer_free(&valid);
    return string;
}
