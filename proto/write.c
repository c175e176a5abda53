/* Protobuf messages that follow one another read as one, so a profile is written piece by piece. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/gzip.h"
#include "proto/profile.h"
#include "proto/profile.pb-c.h"

#define FLUSH_SIZE (64 * RP_KIB)

struct writer {
    const struct rp_profile *profile;
    struct rp_gzip *gzip;
    struct rp_buffer *plain; /* where there is no gzip */
    struct rp_buffer pending;
    int64_t string_count;
    uint32_t name_key, native_name_key; /* strings; 0 when the profile lacks them */
    RP_ARRAY(uint64_t) location_ids;
    RP_ARRAY(Pprof__Label) labels;
    RP_ARRAY(Pprof__Label *) label_pointers;
    RP_ARRAY(Pprof__Line) lines;
    RP_ARRAY(Pprof__Line *) line_pointers;
    bool failed;
};

static void flush(struct writer *writer)
{
    if (writer->plain)
        rp_buffer_append(writer->plain, writer->pending.data, writer->pending.size);
    else
        rp_gzip_write(writer->gzip, writer->pending.data, writer->pending.size);
    writer->pending.size = 0;
}

static bool is_too_large(const struct writer *writer)
{
    return writer->plain && writer->plain->size > RP_PROFILE_MAX_SIZE;
}

static void emit(struct writer *writer, const Pprof__Profile *piece)
{
    char *end = rp_buffer_reserve(&writer->pending, pprof__profile__get_packed_size(piece));
    if (end)
        rp_buffer_commit(&writer->pending, pprof__profile__pack(piece, (uint8_t *)end));
    if (writer->pending.size >= FLUSH_SIZE)
        flush(writer);
}

/* Emits one item of a repeated field. */
#define EMIT_ONE(writer, field, item)                                                              \
    do {                                                                                           \
        Pprof__Profile piece = PPROF__PROFILE__INIT;                                               \
        piece.n_##field = 1;                                                                       \
        piece.field = &(item);                                                                     \
        emit(writer, &piece);                                                                      \
    } while (0)

static int64_t write_string(struct writer *writer, const char *text)
{
    ProtobufCBinaryData bytes = {strlen(text), (uint8_t *)text};
    EMIT_ONE(writer, string_table, bytes);
    return writer->string_count++;
}

static Pprof__ValueType value_type(struct rp_value_type type)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = type.type;
    message.unit = type.unit;
    return message;
}

static void write_header(struct writer *writer)
{
    const struct rp_profile *profile = writer->profile;
    for (size_t i = 0; i < profile->types.count; i++) {
        Pprof__ValueType type = value_type(profile->types.items[i]), *pointer = &type;
        EMIT_ONE(writer, sample_type, pointer);
    }
    Pprof__ValueType period_type = value_type(profile->period_type);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.time_nanos = profile->start_epoch_ns;
    header.duration_nanos = profile->duration_ns;
    header.period_type = &period_type;
    header.period = profile->period;
    header.default_sample_type = profile->default_type;
    emit(writer, &header);
}

static void write_comments(struct writer *writer)
{
    const struct rp_profile *profile = writer->profile;
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->comments); id++) {
        int64_t string = *(const uint32_t *)rp_intern_table_key(&profile->comments, id);
        EMIT_ONE(writer, comment, string);
    }
    for (size_t i = 0; i < profile->totals.count; i++) {
        struct rp_total total = profile->totals.items[i];
        struct rp_buffer text = {0};
        rp_buffer_printf(&text, RP_TOTAL_PREFIX "%s=%" PRId64,
                         rp_profile_string(profile, total.name), total.value);
        int64_t string = write_string(writer, text.failed ? "" : text.data);
        EMIT_ONE(writer, comment, string);
        writer->failed |= text.failed;
        rp_buffer_free(&text);
    }
}

static void write_mapping(struct writer *writer, uint32_t id)
{
    const struct rp_mapping *mapping = &writer->profile->mappings.items[id - 1];
    Pprof__Mapping message = PPROF__MAPPING__INIT, *pointer = &message;
    message.id = id;
    message.memory_start = mapping->start;
    message.memory_limit = mapping->limit;
    message.file_offset = mapping->file_offset;
    message.filename = mapping->filename;
    message.build_id = mapping->build_id;
    message.has_functions = !!(mapping->has & RP_HAS_FUNCTIONS);
    message.has_filenames = !!(mapping->has & RP_HAS_FILENAMES);
    message.has_line_numbers = !!(mapping->has & RP_HAS_LINE_NUMBERS);
    message.has_inline_frames = !!(mapping->has & RP_HAS_INLINE_FRAMES);
    EMIT_ONE(writer, mapping, pointer);
}

static void write_function(struct writer *writer, uint32_t id)
{
    struct rp_function function = rp_profile_function(writer->profile, id);
    Pprof__Function message = PPROF__FUNCTION__INIT, *pointer = &message;
    message.id = id;
    message.name = function.name;
    message.system_name = function.system_name;
    message.filename = function.filename;
    message.start_line = function.start_line;
    EMIT_ONE(writer, function, pointer);
}

static bool write_location(struct writer *writer, uint32_t id)
{
    struct rp_location location = rp_profile_location(writer->profile, id);
    if (!rp_array_reserve(&writer->lines, location.line_count) ||
        !rp_array_reserve(&writer->line_pointers, location.line_count))
        return false;
    for (size_t i = 0; i < location.line_count; i++) {
        Pprof__Line *line = writer->line_pointers.items[i] = &writer->lines.items[i];
        pprof__line__init(line);
        line->function_id = location.lines[i].function;
        line->line = location.lines[i].line;
    }
    Pprof__Location message = PPROF__LOCATION__INIT, *pointer = &message;
    message.id = id;
    message.mapping_id = location.mapping;
    message.address = location.address;
    message.n_line = location.line_count;
    message.line = writer->line_pointers.items;
    EMIT_ONE(writer, location, pointer);
    return true;
}

static void add_label(struct writer *writer, Pprof__Sample *sample, struct rp_label label)
{
    Pprof__Label *message = &writer->labels.items[sample->n_label];
    pprof__label__init(message);
    message->key = label.key;
    message->str = label.text;
    message->num = label.number;
    message->num_unit = (int64_t)label.unit;
    sample->label[sample->n_label++] = message;
}

static bool write_sample(struct writer *writer, size_t index, struct rp_label timestamp)
{
    const struct rp_profile *profile = writer->profile;
    struct rp_sample sample = profile->samples.items[index];
    writer->location_ids.count = 0;
    for (struct rp_stack stack = {.callers = sample.stack}; stack.callers;) {
        stack = rp_profile_stack(profile, stack.callers);
        if (writer->location_ids.count == writer->location_ids.capacity &&
            !rp_array_reserve(&writer->location_ids, 1))
            return false;
        writer->location_ids.items[writer->location_ids.count++] = stack.location;
    }
    size_t count;
    const struct rp_label *labels = rp_profile_labels(profile, sample.labels, &count);
    if (!rp_array_reserve(&writer->labels, count + 2) ||
        !rp_array_reserve(&writer->label_pointers, count + 2))
        return false;
    Pprof__Sample message = PPROF__SAMPLE__INIT, *pointer = &message;
    message.n_location_id = writer->location_ids.count;
    message.location_id = writer->location_ids.items;
    message.n_value = profile->types.count;
    message.value = rp_profile_values(profile, index);
    message.label = writer->label_pointers.items;
    struct rp_label name = {0};
    bool has_native_name = false;
    for (size_t i = 0; i < count; i++) {
        add_label(writer, &message, labels[i]);
        if (writer->name_key && labels[i].key == writer->name_key)
            name = labels[i];
        has_native_name |= labels[i].key == writer->native_name_key;
    }
    name.key = writer->native_name_key;
    if (name.text && !has_native_name)
        add_label(writer, &message, name);
    timestamp.number = sample.end_epoch_ns;
    if (timestamp.number)
        add_label(writer, &message, timestamp);
    EMIT_ONE(writer, sample, pointer);
    return true;
}

static void write_profile(struct writer *writer)
{
    const struct rp_profile *profile = writer->profile;
    write_header(writer);
    for (uint32_t id = 0; id <= rp_intern_table_count(&profile->strings); id++) {
        const char *text = rp_profile_string(profile, id);
        write_string(writer, text);
        if (strcmp(text, RP_LABEL_THREAD_NAME) == 0)
            writer->name_key = id;
        else if (strcmp(text, RP_LABEL_NATIVE_THREAD_NAME) == 0)
            writer->native_name_key = id;
    }
    if (writer->name_key && !writer->native_name_key)
        writer->native_name_key = (uint32_t)write_string(writer, RP_LABEL_NATIVE_THREAD_NAME);
    struct rp_label timestamp = {.key = (uint32_t)write_string(writer, RP_LABEL_END_TIMESTAMP)};
    timestamp.unit = (uint64_t)write_string(writer, RP_UNIT_NANOSECONDS);
    write_comments(writer);
    for (uint32_t id = 1; id <= profile->mappings.count; id++)
        write_mapping(writer, id);
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->functions); id++)
        write_function(writer, id);
    for (uint32_t id = 1; id <= rp_intern_table_count(&profile->locations); id++)
        writer->failed |= !write_location(writer, id);
    for (size_t i = 0; i < profile->samples.count && !is_too_large(writer); i++)
        writer->failed |= !write_sample(writer, i, timestamp);
    flush(writer);
}

static int finish(struct writer *writer, bool failed, struct rp_error *error)
{
    failed |= writer->failed || writer->pending.failed;
    rp_buffer_free(&writer->pending);
    free(writer->location_ids.items);
    free(writer->labels.items);
    free(writer->label_pointers.items);
    free(writer->lines.items);
    free(writer->line_pointers.items);
    return failed ? rp_fail(error, -ENOMEM, "out of memory while writing a profile") : 0;
}

int rp_profile_write(const struct rp_profile *profile, struct rp_buffer *out,
                     struct rp_error *error)
{
    struct writer writer = {.profile = profile};
    writer.gzip = profile->failed ? NULL : rp_gzip_begin(out);
    if (writer.gzip)
        write_profile(&writer);
    return finish(&writer, !writer.gzip || rp_gzip_end(writer.gzip) < 0, error);
}

int rp_profile_write_plain(const struct rp_profile *profile, struct rp_buffer *out,
                           struct rp_error *error)
{
    struct writer writer = {.profile = profile, .plain = out};
    if (!profile->failed)
        write_profile(&writer);
    int result = finish(&writer, profile->failed || out->failed, error);
    if (result == 0 && is_too_large(&writer))
        return rp_fail(error, -EFBIG, "as a pprof it is larger than the limit of %zu MiB",
                       RP_PROFILE_MAX_SIZE / RP_MIB);
    return result;
}
