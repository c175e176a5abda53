#include "tools/intake/upload/push_json.h"

#include <errno.h>
#include <mbedtls/base64.h>
#include <string.h>

#include "base/encoding/json.h"
#include "proto/fields.h"
#include "tools/inputs/body.h"

/* Protobuf's JSON allows either alphabet, and no padding. */
static bool put_base64(struct rp_buffer *out, uint64_t number, const char *text)
{
    struct rp_buffer usual = {0}, bytes = {0};
    for (; *text; text++)
        if (*text != '\r' && *text != '\n')
            rp_buffer_append(&usual, *text == '-' ? "+" : *text == '_' ? "/" : text, 1);
    rp_buffer_append(&usual, "===", (4 - usual.size % 4) % 4);
    size_t size = 0;
    unsigned char *room = (unsigned char *)rp_buffer_reserve(&bytes, usual.size + 1);
    out->failed |= usual.failed || !room;
    bool valid = out->failed || mbedtls_base64_decode(room, usual.size, &size,
                                                      (unsigned char *)usual.data, usual.size) == 0;
    if (valid && !out->failed)
        rp_put_bytes_field(out, number, room, size);
    rp_buffer_free(&usual);
    rp_buffer_free(&bytes);
    return valid;
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

static bool put_text(struct rp_buffer *out, uint64_t number, const json_t *text)
{
    if (json_is_string(text))
        rp_put_bytes_field(out, number, json_string_value(text), json_string_length(text));
    return json_is_string(text) || is_absent(text);
}

static bool put_messages(struct rp_buffer *out, uint64_t number, const json_t *array,
                         bool (*put_fields)(struct rp_buffer *out, const json_t *object))
{
    bool valid = json_is_array(array) || is_absent(array);
    for (size_t i = 0; valid && i < json_array_size(array); i++) {
        const json_t *object = json_array_get(array, i);
        struct rp_buffer fields = {0};
        valid = json_is_object(object) && put_fields(&fields, object);
        rp_put_bytes_field(out, number, fields.data ? fields.data : "", fields.size);
        out->failed |= fields.failed;
        rp_buffer_free(&fields);
    }
    return valid;
}

static bool put_label(struct rp_buffer *out, const json_t *label)
{
    return put_text(out, RP_PUSH_LABEL_NAME, json_object_get(label, "name")) &&
           put_text(out, RP_PUSH_LABEL_VALUE, json_object_get(label, "value"));
}

static bool put_sample(struct rp_buffer *out, const json_t *sample)
{
    const json_t *profile = json_object_get(sample, "rawProfile");
    const char *text =
        json_string_value(profile ? profile : json_object_get(sample, "raw_profile"));
    return text && put_base64(out, RP_PUSH_SAMPLE_PROFILE, text) &&
           put_text(out, RP_PUSH_SAMPLE_ID, json_object_get(sample, "ID"));
}

static bool put_series(struct rp_buffer *out, const json_t *series)
{
    return put_messages(out, RP_PUSH_SERIES_LABEL, json_object_get(series, "labels"), put_label) &&
           put_messages(out, RP_PUSH_SERIES_SAMPLE, json_object_get(series, "samples"), put_sample);
}

int rp_push_from_json(struct rp_bytes text, struct rp_buffer *protobuf, struct rp_error *error)
{
    if (text.size > RP_BODY_MAX_JSON_SIZE)
        return rp_fail(error, -EFBIG, "the JSON is past the limit of %zu MiB: send protobuf",
                       RP_BODY_MAX_JSON_SIZE / RP_MIB);
    json_t *request = NULL;
    json_error_t problem;
    if (rp_json_parse(text.data, text.size, &request, &problem) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory");
    if (!request)
        return rp_fail(error, -EBADMSG, "the body is not JSON: %s", problem.text);
    bool valid =
        put_messages(protobuf, RP_PUSH_SERIES, json_object_get(request, "series"), put_series);
    json_decref(request);
    if (protobuf->failed)
        return rp_fail(error, -ENOMEM, "out of memory");
    return valid
               ? 0
               : rp_fail(error, -EBADMSG,
                         "the body must be {\"series\": [{\"labels\": [{\"name\": TEXT, \"value\": "
                         "TEXT}], \"samples\": [{\"rawProfile\": BASE64}]}]}");
}
