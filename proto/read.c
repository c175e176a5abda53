/*
 * Unpacking a whole profile at once takes many times its size. So this walks the top-level
 * fields itself, once for each kind that refers to another, and unpacks them one at a time.
 * Samples, which are most of a file, are read in place.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/gzip.h"
#include "proto/fields.h"
#include "proto/profile.h"
#include "proto/profile.pb-c.h"

/* These bound the memory that a small file can ask for. */
#define MAX_ITEMS (UINT32_C(1) << 24)
#define MAX_FIELD_SIZE (4 * RP_MIB)
#define MAX_WAITING_SIZE (64 * RP_KIB)

struct known {
    uint32_t id; /* in the profile */
    uint64_t shift;
};

/* The file's ids, which need not be dense. */
struct id_map {
    struct rp_intern_table file_ids;
    RP_ARRAY(struct known) known;
};

struct reader {
    struct rp_profile *profile;
    struct rp_error *error;
    int result;
    RP_ARRAY(uint32_t) strings;
    struct id_map mappings, functions, locations;
    struct rp_span tables[RP_PROFILE_STRING + 1]; /* from each one's first field to its last */
    struct rp_buffer header;                      /* the fields that are not tables */
    RP_ARRAY(struct rp_line) lines;
    RP_ARRAY(struct rp_label) labels;
    uint32_t timestamp_key, split_types; /* strings, or 0 */
    /* Samples repeat their stacks, so each list of location ids is walked once. */
    struct rp_buffer id_list; /* of the last samples, which wait to be looked up together */
    size_t list_ends[RP_INTERN_BATCH], waiting_count;
    struct rp_intern_table id_lists;
    RP_ARRAY(uint32_t) listed_stacks, path;
};

/* What is missing for lack of memory is not the file's fault: may_go_on reports that. */
static void reject(struct reader *reader, const char *why)
{
    if (reader->result == 0 && !reader->profile->failed)
        reader->result = rp_fail(reader->error, -EBADMSG, "not a valid pprof profile: %s", why);
}

static bool is_table(uint64_t field)
{
    return field >= RP_PROFILE_SAMPLE && field <= RP_PROFILE_STRING;
}

static uint32_t string_at(struct reader *reader, int64_t index)
{
    if (index >= 0 && (uint64_t)index < reader->strings.count)
        return reader->strings.items[index];
    reject(reader, "a string index is outside the string table");
    return 0;
}

static uint32_t line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

static void define(struct reader *reader, struct id_map *map, uint64_t file_id, struct known known)
{
    if (file_id == 0 || rp_intern_table_find(&map->file_ids, &file_id, sizeof file_id))
        reject(reader, "an id is 0 or is used twice");
    else if (!rp_array_push(&map->known, known) ||
             !rp_intern_table_add(&map->file_ids, &file_id, sizeof file_id))
        reader->profile->failed = true;
}

static struct known look_up(const struct id_map *map, uint64_t file_id)
{
    /* Most writers count from 1. */
    if (file_id - 1 < rp_intern_table_count(&map->file_ids) &&
        *(const uint64_t *)rp_intern_table_key(&map->file_ids, (uint32_t)file_id) == file_id)
        return map->known.items[file_id - 1];
    uint32_t index = rp_intern_table_find(&map->file_ids, &file_id, sizeof file_id);
    return index ? map->known.items[index - 1] : (struct known){0};
}

static void read_mapping(struct reader *reader, const void *unpacked)
{
    const Pprof__Mapping *message = unpacked;
    struct rp_mapping mapping = {
        message->memory_start,
        message->memory_limit,
        message->file_offset,
        string_at(reader, message->filename),
        string_at(reader, message->build_id),
        (message->has_functions ? RP_HAS_FUNCTIONS : 0) |
            (message->has_filenames ? RP_HAS_FILENAMES : 0) |
            (message->has_line_numbers ? RP_HAS_LINE_NUMBERS : 0) |
            (message->has_inline_frames ? RP_HAS_INLINE_FRAMES : 0),
    };
    struct known known;
    known.id = rp_profile_add_mapping(reader->profile, mapping, &known.shift);
    define(reader, &reader->mappings, message->id, known);
}

static void read_function(struct reader *reader, const void *unpacked)
{
    const Pprof__Function *message = unpacked;
    struct rp_function function = {
        string_at(reader, message->name), string_at(reader, message->system_name),
        string_at(reader, message->filename), line_number(message->start_line)};
    define(reader, &reader->functions, message->id,
           (struct known){.id = rp_profile_add_function(reader->profile, function)});
}

static void read_location(struct reader *reader, const void *unpacked)
{
    const Pprof__Location *message = unpacked;
    reader->lines.count = 0;
    for (size_t i = 0; i < message->n_line; i++) {
        struct rp_line line = {look_up(&reader->functions, message->line[i]->function_id).id,
                               line_number(message->line[i]->line)};
        if (!line.function)
            reject(reader, "a location names a function that does not exist");
        reader->profile->failed |= !rp_array_push(&reader->lines, line);
    }
    struct known mapping = look_up(&reader->mappings, message->mapping_id);
    struct rp_location location = {message->address + mapping.shift, mapping.id,
                                   (uint32_t)reader->lines.count, reader->lines.items};
    define(reader, &reader->locations, message->id,
           (struct known){.id = rp_profile_add_location(reader->profile, location)});
}

static void reject_record(struct reader *reader)
{
    reject(reader, "a record is damaged");
}

static uint32_t read_stack(struct reader *reader, struct rp_intern_key list)
{
    struct rp_profile *profile = reader->profile;
    struct rp_span ids = {list.bytes, (const uint8_t *)list.bytes + list.size};
    for (uint64_t id; ids.at < ids.end && reader->result == 0 && !profile->failed;) {
        if (!rp_take_varint(&ids, &id))
            reject_record(reader);
        uint32_t location = look_up(&reader->locations, id).id;
        if (!location)
            reject(reader, "a sample names a location that does not exist");
        profile->failed |= !rp_array_push(&reader->path, location);
    }
    uint32_t stack = 0;
    while (reader->path.count > 0)
        stack = rp_profile_add_stack(profile, stack, reader->path.items[--reader->path.count]);
    return stack;
}

/* Gives the waiting samples their stacks. */
static void read_stacks(struct reader *reader)
{
    struct rp_profile *profile = reader->profile;
    size_t count = reader->waiting_count;
    struct rp_intern_key lists[RP_INTERN_BATCH] = {0};
    uint32_t known[RP_INTERN_BATCH];
    const char *bytes = reader->id_list.data ? reader->id_list.data : "";
    for (size_t i = 0, start = 0; i < count; start = reader->list_ends[i++])
        lists[i] = (struct rp_intern_key){bytes + start, reader->list_ends[i] - start};
    rp_intern_table_add_all(&reader->id_lists, lists, count, known);
    for (size_t i = 0; i < count && !profile->failed; i++)
        profile->failed |=
            !known[i] || (known[i] > reader->listed_stacks.count &&
                          !rp_array_push(&reader->listed_stacks, read_stack(reader, lists[i])));
    for (size_t i = 0; i < count && !profile->failed; i++)
        profile->samples.items[profile->samples.count - count + i].stack =
            reader->listed_stacks.items[known[i] - 1];
    reader->waiting_count = reader->id_list.size = 0;
}

static void read_label(struct reader *reader, struct rp_span rest, struct rp_sample *sample)
{
    int64_t numbers[RP_SAMPLE_LABEL_UNIT + 1] = {0};
    for (struct rp_field field; rest.at < rest.end;) {
        if (!rp_take_field(&rest, &field) ||
            (field.number < RP_COUNT(numbers) && field.type != RP_WIRE_VARINT)) {
            reject_record(reader);
            return;
        }
        if (field.number < RP_COUNT(numbers))
            numbers[field.number] = (int64_t)field.value;
    }
    struct rp_label label = {string_at(reader, numbers[RP_SAMPLE_LABEL_KEY]),
                             string_at(reader, numbers[RP_SAMPLE_LABEL_TEXT]),
                             numbers[RP_SAMPLE_LABEL_NUMBER],
                             string_at(reader, numbers[RP_SAMPLE_LABEL_UNIT])};
    if (!label.text && label.key && label.key == reader->timestamp_key)
        sample->end_epoch_ns = label.number;
    else
        reader->profile->failed |= !rp_array_push(&reader->labels, label);
}

/* Returns the new count, which may be past what `values` holds. */
static size_t read_values(struct reader *reader, struct rp_span rest, int64_t *values, size_t count)
{
    for (uint64_t value; rest.at < rest.end; count++) {
        if (!rp_take_varint(&rest, &value))
            reject_record(reader);
        if (count < RP_PROFILE_MAX_TYPES)
            values[count] = (int64_t)value;
    }
    return count;
}

static bool is_sample_field(const struct rp_field *field)
{
    if (field->number > RP_SAMPLE_LABEL)
        return true;
    if (field->number == RP_SAMPLE_LABEL)
        return field->type == RP_WIRE_BYTES;
    /* A list of numbers ends with a whole one. */
    return (field->type == RP_WIRE_BYTES || field->type == RP_WIRE_VARINT) &&
           (rp_span_size(field->payload) == 0 || field->payload.end[-1] < 0x80);
}

static void read_sample(struct reader *reader, struct rp_span rest)
{
    struct rp_profile *profile = reader->profile;
    struct rp_sample sample = {0};
    int64_t values[RP_PROFILE_MAX_TYPES];
    size_t value_count = 0;
    reader->labels.count = 0;
    for (struct rp_field field; rest.at < rest.end && reader->result == 0 && !profile->failed;) {
        if (!rp_take_field(&rest, &field) || !is_sample_field(&field))
            reject_record(reader);
        else if (field.number == RP_SAMPLE_LOCATION)
            rp_buffer_append(&reader->id_list, field.payload.at, rp_span_size(field.payload));
        else if (field.number == RP_SAMPLE_VALUE)
            value_count = read_values(reader, field.payload, values, value_count);
        else if (field.number == RP_SAMPLE_LABEL)
            read_label(reader, field.payload, &sample);
    }
    if (value_count != profile->types.count || value_count == 0)
        reject(reader, "a sample does not have one value for each sample type");
    profile->failed |= reader->id_list.failed;
    if (reader->result != 0 || profile->failed)
        return;
    sample.labels = rp_profile_add_labels(profile, reader->labels.items, reader->labels.count);
    rp_profile_add_sample(profile, sample, values);
    reader->list_ends[reader->waiting_count++] = reader->id_list.size;
    if (reader->waiting_count == RP_INTERN_BATCH || reader->id_list.size > MAX_WAITING_SIZE)
        read_stacks(reader);
}

static void read_comment(struct reader *reader, uint32_t string)
{
    char *text = strdup(rp_profile_string(reader->profile, string));
    if (!text) {
        reader->profile->failed = true;
        return;
    }
    char *equals = strrchr(text, '='), *end = text;
    int64_t value = equals ? strtoll(equals + 1, &end, 10) : 0;
    if (equals && end > equals + 1 && !*end &&
        strncmp(text, RP_TOTAL_PREFIX, strlen(RP_TOTAL_PREFIX)) == 0) {
        *equals = '\0';
        rp_profile_add_total(reader->profile, text + strlen(RP_TOTAL_PREFIX), value);
    } else if (strncmp(text, RP_COMMENT_SPLIT_TYPES, strlen(RP_COMMENT_SPLIT_TYPES)) == 0) {
        reader->split_types = string;
    } else if (strncmp(text, RP_COMMENT_DELAY, strlen(RP_COMMENT_DELAY)) == 0) {
        if (value > 0 && value <= reader->profile->start_epoch_ns)
            reader->profile->start_epoch_ns -= value;
    } else {
        rp_profile_add_comment(reader->profile, "%s", text);
    }
    free(text);
}

static struct rp_value_type value_type(struct reader *reader, const Pprof__ValueType *type)
{
    return (struct rp_value_type){string_at(reader, type->type), string_at(reader, type->unit)};
}

static void read_header(struct reader *reader, const void *unpacked)
{
    const Pprof__Profile *message = unpacked;
    struct rp_profile *profile = reader->profile;
    if (message->n_sample_type > RP_PROFILE_MAX_TYPES) {
        reader->result = rp_fail(reader->error, -EFBIG, "the profile has more than %d sample types",
                                 RP_PROFILE_MAX_TYPES);
        return;
    }
    for (size_t i = 0; i < message->n_sample_type; i++)
        profile->failed |=
            !rp_array_push(&profile->types, value_type(reader, message->sample_type[i]));
    if (message->period_type)
        profile->period_type = value_type(reader, message->period_type);
    profile->default_type = string_at(reader, message->default_sample_type);
    profile->period = message->period;
    profile->start_epoch_ns = message->time_nanos;
    profile->duration_ns = message->duration_nanos;
    for (size_t i = 0; i < message->n_comment; i++)
        read_comment(reader, string_at(reader, message->comment[i]));
}

static bool may_go_on(struct reader *reader)
{
    const struct rp_profile *profile = reader->profile;
    if (reader->result == 0 && (profile->failed || reader->header.failed))
        reader->result = rp_fail(reader->error, -ENOMEM, "out of memory while reading a profile");
    if (reader->result == 0 &&
        (rp_intern_table_count(&profile->stacks) > MAX_ITEMS ||
         profile->samples.count > MAX_ITEMS || reader->locations.known.count > MAX_ITEMS ||
         reader->strings.count > MAX_ITEMS))
        reader->result =
            rp_fail(reader->error, -EFBIG,
                    "the profile has more than %u samples, frames or strings", MAX_ITEMS);
    return reader->result == 0;
}

typedef void read_message(struct reader *reader, const void *unpacked);

static bool fits(struct reader *reader, size_t size, const ProtobufCMessageDescriptor *type)
{
    if (size > MAX_FIELD_SIZE)
        reader->result = rp_fail(reader->error, -EFBIG, "one %s in it is larger than %zu MiB",
                                 type->short_name, MAX_FIELD_SIZE / RP_MIB);
    return size <= MAX_FIELD_SIZE;
}

/* protobuf-c gives NULL both for a damaged message and for lack of memory. */
static void *allocate(void *profile, size_t size)
{
    void *block = malloc(size);
    ((struct rp_profile *)profile)->failed |= !block;
    return block;
}

static void release(void *profile, void *block)
{
    (void)profile;
    free(block);
}

static void unpack(struct reader *reader, const void *bytes, size_t size,
                   const ProtobufCMessageDescriptor *type, read_message *read)
{
    if (!fits(reader, size, type))
        return;
    ProtobufCAllocator allocator = {allocate, release, reader->profile};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (message)
        read(reader, message);
    else
        reject_record(reader);
    protobuf_c_message_free_unpacked(message, &allocator);
}

static void read_table(struct reader *reader, uint64_t number,
                       const ProtobufCMessageDescriptor *type, read_message *read)
{
    struct rp_span rest = reader->tables[number];
    for (struct rp_field field; rp_take_field(&rest, &field);) {
        if (field.number != number)
            continue;
        if (!may_go_on(reader))
            return;
        unpack(reader, field.payload.at, rp_span_size(field.payload), type, read);
    }
}

static void read_samples(struct reader *reader)
{
    struct rp_span rest = reader->tables[RP_PROFILE_SAMPLE];
    reader->timestamp_key = rp_intern_table_find(&reader->profile->strings, RP_LABEL_END_TIMESTAMP,
                                                 sizeof RP_LABEL_END_TIMESTAMP);
    for (struct rp_field field; may_go_on(reader) && rp_take_field(&rest, &field);)
        if (field.number == RP_PROFILE_SAMPLE &&
            fits(reader, rp_span_size(field.payload), &pprof__sample__descriptor))
            read_sample(reader, field.payload);
    if (may_go_on(reader))
        read_stacks(reader);
    may_go_on(reader);
}

static void read_strings_and_header(struct reader *reader, struct rp_span rest)
{
    while (rest.at < rest.end && may_go_on(reader)) {
        const uint8_t *start = rest.at;
        struct rp_field field;
        if (!rp_take_field(&rest, &field) ||
            (is_table(field.number) && field.type != RP_WIRE_BYTES)) {
            reject(reader, "it is cut short, or in another format");
        } else if (field.number == RP_PROFILE_STRING) {
            uint32_t id = rp_profile_add_bytes(reader->profile, (const char *)field.payload.at,
                                               rp_span_size(field.payload));
            reader->profile->failed |= !rp_array_push(&reader->strings, id);
        } else if (!is_table(field.number)) {
            rp_buffer_append(&reader->header, start, (size_t)(rest.at - start));
        } else {
            struct rp_span *table = &reader->tables[field.number];
            *table = (struct rp_span){table->at ? table->at : start, rest.at};
        }
    }
    if (may_go_on(reader) && (reader->strings.count == 0 || reader->strings.items[0] != 0))
        reject(reader, "its string table does not start with the empty string");
    if (may_go_on(reader))
        unpack(reader, reader->header.data, reader->header.size, &pprof__profile__descriptor,
               read_header);
}

/* See RP_COMMENT_SPLIT_TYPES. */
static void add_split_types(struct reader *reader)
{
    struct rp_profile *profile = reader->profile;
    char *list = strdup(rp_profile_string(profile, reader->split_types));
    profile->failed |= !list;
    char *rest = list ? list + strlen(RP_COMMENT_SPLIT_TYPES) : NULL;
    for (bool is_first = true; rest && profile->types.count < RP_PROFILE_MAX_TYPES;
         is_first = false) {
        char *unit = strsep(&rest, ","), *type = strsep(&unit, "/");
        if (unit && rp_profile_find_type(profile, type) < 0)
            rp_profile_add_type(profile, type, unit);
        if (unit && is_first)
            profile->period_type.type = rp_profile_add_string(profile, type);
    }
    free(list);
    may_go_on(reader);
}

static int parse_plain(struct rp_profile *profile, const uint8_t *bytes, size_t size,
                       struct rp_error *error)
{
    if (size == 0)
        return rp_fail(error, -EBADMSG, "not a valid pprof profile: it is empty");
    struct reader reader = {.profile = profile, .error = error};
    struct rp_span all = {bytes, bytes + size};
    read_strings_and_header(&reader, all);
    read_table(&reader, RP_PROFILE_MAPPING, &pprof__mapping__descriptor, read_mapping);
    read_table(&reader, RP_PROFILE_FUNCTION, &pprof__function__descriptor, read_function);
    read_table(&reader, RP_PROFILE_LOCATION, &pprof__location__descriptor, read_location);
    read_samples(&reader);
    if (reader.result == 0 && reader.split_types)
        add_split_types(&reader);
    struct id_map *maps[] = {&reader.mappings, &reader.functions, &reader.locations};
    for (size_t i = 0; i < RP_COUNT(maps); i++) {
        rp_intern_table_free(&maps[i]->file_ids);
        free(maps[i]->known.items);
    }
    free(reader.strings.items);
    free(reader.lines.items);
    free(reader.labels.items);
    free(reader.listed_stacks.items);
    free(reader.path.items);
    rp_intern_table_free(&reader.id_lists);
    rp_buffer_free(&reader.id_list);
    rp_buffer_free(&reader.header);
    return reader.result;
}

int rp_profile_parse(struct rp_profile *profile, const void *bytes, size_t size,
                     struct rp_error *error)
{
    struct rp_buffer inflated = {0};
    int result = size > RP_PROFILE_MAX_SIZE ? -EFBIG : 0;
    if (result == 0 && rp_gzip_detect(bytes, size)) {
        result = rp_gzip_inflate(bytes, size, RP_PROFILE_MAX_SIZE, &inflated);
        bytes = inflated.data;
        size = inflated.size;
    }
    if (result == -EFBIG)
        rp_error_set(error, "the profile is larger than %zu MiB once inflated",
                     RP_PROFILE_MAX_SIZE / RP_MIB);
    else if (result == -EBADMSG)
        rp_error_set(error, "not a valid pprof profile: its gzip stream is damaged or cut short");
    else if (result < 0)
        rp_error_set(error, "out of memory while reading a profile");
    else
        result = parse_plain(profile, bytes, size, error);
    rp_buffer_free(&inflated);
    return result;
}
