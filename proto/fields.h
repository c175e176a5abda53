/*
 * Protobuf's wire format, field by field, for work that must not unpack a whole pprof message. The
 * profile's reader, the uploader and several tools use it, on any thread.
 */
#ifndef RP_PROTO_FIELDS_H
#define RP_PROTO_FIELDS_H

#include <stdint.h>

#include "base/buffer.h"

enum rp_wire_type { RP_WIRE_VARINT = 0, RP_WIRE_64 = 1, RP_WIRE_BYTES = 2, RP_WIRE_32 = 5 };

/* The numbers in profile.proto. */
enum {
    RP_PROFILE_SAMPLE_TYPE = 1,
    RP_PROFILE_SAMPLE,
    RP_PROFILE_MAPPING,
    RP_PROFILE_LOCATION,
    RP_PROFILE_FUNCTION,
    RP_PROFILE_STRING,
    RP_PROFILE_TIME = 9,
    RP_PROFILE_PERIOD_TYPE = 11,
    RP_PROFILE_PERIOD,
    RP_PROFILE_COMMENT,
};
enum { RP_MAPPING_FILENAME = 5 };
enum { RP_FUNCTION_NAME = 2, RP_FUNCTION_SYSTEM_NAME, RP_FUNCTION_FILENAME };
enum { RP_SAMPLE_LOCATION = 1, RP_SAMPLE_VALUE, RP_SAMPLE_LABEL };
enum {
    RP_SAMPLE_LABEL_KEY = 1,
    RP_SAMPLE_LABEL_TEXT,
    RP_SAMPLE_LABEL_NUMBER,
    RP_SAMPLE_LABEL_UNIT
};

struct rp_span {
    const uint8_t *at, *end;
};

struct rp_field {
    uint64_t number;
    enum rp_wire_type type;
    uint64_t value;         /* of a varint, or 0 */
    struct rp_span payload; /* a varint's own bytes, so that packed and single ones read alike */
};

static inline size_t rp_span_size(struct rp_span span)
{
    return (size_t)(span.end - span.at);
}

static inline bool rp_take_varint(struct rp_span *span, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* False at the end, and at a field that is cut or malformed. */
static inline bool rp_take_field(struct rp_span *rest, struct rp_field *field)
{
    uint64_t tag, size;
    if (!rp_take_varint(rest, &tag) || tag >> 3 == 0)
        return false;
    *field = (struct rp_field){tag >> 3, (enum rp_wire_type)(tag & 7), 0, *rest};
    if (field->type == RP_WIRE_VARINT) {
        bool whole = rp_take_varint(rest, &field->value);
        field->payload.end = rest->at;
        return whole;
    }
    if (field->type == RP_WIRE_64 || field->type == RP_WIRE_32)
        size = field->type == RP_WIRE_64 ? 8 : 4;
    else if (field->type != RP_WIRE_BYTES || !rp_take_varint(rest, &size))
        return false;
    if (size > rp_span_size(*rest))
        return false;
    field->payload = (struct rp_span){rest->at, rest->at + size};
    rest->at += size;
    return true;
}

void rp_put_number_field(struct rp_buffer *out, uint64_t number, uint64_t value);
void rp_put_bytes_field(struct rp_buffer *out, uint64_t number, const void *bytes, size_t size);

#endif
