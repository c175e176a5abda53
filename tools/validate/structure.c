/*
 * Judges the bytes themselves, since a parsed profile has its text repaired, its ids renumbered
 * and its dangling mappings dropped, and a parser stops at the first fault.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proto/fields.h"
#include "tools/validate/subject.h"

#define MAX_ITEMS (UINT32_C(1) << 24)
#define MAX_FIELDS 8
/* Linkers put a segment's address up to this far from its offset in the file. */
#define SEGMENT_SLACK (4 * RP_MIB)

/* More of profile.proto's numbers. */
enum { COMMENT = 13, DEFAULT_TYPE, DOC_URL };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

struct ids {
    const char *kind;
    uint64_t dense; /* the first ones were 1, 2, 3 and so on, which needs no table */
    struct rp_intern_table others;
};

struct range {
    uint64_t start, limit, offset;
};

struct scan {
    struct rp_findings *findings;
    struct rp_span all;
    const uint8_t *record; /* the top-level field that is being read */
    bool is_rejected, is_stopped;
    struct rp_intern_table texts;
    RP_ARRAY(uint32_t) strings; /* ids in `texts` */
    int64_t *last_sample_by_key;
    uint32_t types[RP_PROFILE_MAX_TYPES];
    bool may_be_negative[RP_PROFILE_MAX_TYPES];
    size_t type_count;
    uint64_t time, default_type;
    struct ids mappings, locations, functions;
    RP_ARRAY(struct range) ranges;
    int64_t sample; /* counts from 1 */
};

/* A file may break one rule millions of times, so only the first is put into words. */
#define REPORT(scan, rule, ...)                                                                    \
    (rp_findings_repeat((scan)->findings, RP_RULE_##rule)                                          \
         ? (void)0                                                                                 \
         : rp_findings_add((scan)->findings, RP_RULE_##rule, __VA_ARGS__))
#define REJECT(scan, ...) ((scan)->is_rejected = true, REPORT(scan, __VA_ARGS__))
#define STOP(scan, ...) ((scan)->is_stopped = true, REJECT(scan, __VA_ARGS__))
/* For "%.*s". */
#define TEXT(scan, id)                                                                             \
    (int)RP_MIN(rp_intern_table_key_size(&(scan)->texts, id), 200),                                \
        (const char *)rp_intern_table_key(&(scan)->texts, id)

static bool stop_at_damage(struct scan *scan)
{
    int64_t offset = scan->record - scan->all.at, size = scan->all.end - scan->all.at;
    if (!scan->is_stopped)
        STOP(scan, PROTOBUF_DAMAGED, RP_FIGURES({"offset", offset}, {"size", size}),
             "It is cut short, damaged or not pprof: the record at byte %" PRId64 " of %" PRId64
             " cannot be read.",
             offset, size);
    return false;
}

static void stop_for_memory(struct scan *scan)
{
    scan->findings->failed = scan->is_stopped = scan->is_rejected = true;
}

static bool has_room(struct scan *scan, uint64_t count, uint64_t limit, const char *kind)
{
    if (count >= limit)
        STOP(scan, PROFILE_TOO_LARGE, RP_FIGURES({"limit", (int64_t)limit}),
             "It has more than %" PRIu64 " %ss.", limit, kind);
    return count < limit;
}

static bool next_field(struct scan *scan, struct rp_span *rest, struct rp_field *field)
{
    return rest->at < rest->end && !scan->is_stopped &&
           (rp_take_field(rest, field) || stop_at_damage(scan));
}

static bool is_kind(struct scan *scan, const struct rp_field *field, enum rp_wire_type type)
{
    return field->type == type || stop_at_damage(scan);
}

/* A repeated number is either packed or alone, and the payload of both is a run of varints. */
static bool next_number(struct scan *scan, struct rp_field *field, uint64_t *number)
{
    return field->payload.at < field->payload.end &&
           (field->type == RP_WIRE_VARINT || is_kind(scan, field, RP_WIRE_BYTES)) &&
           (rp_take_varint(&field->payload, number) || stop_at_damage(scan));
}

/* Fields 1 to `last`, by their numbers. */
static bool read_numbers(struct scan *scan, const struct rp_field *message, unsigned last,
                         uint64_t numbers[MAX_FIELDS])
{
    memset(numbers, 0, MAX_FIELDS * sizeof *numbers);
    struct rp_span rest = message->payload;
    is_kind(scan, message, RP_WIRE_BYTES);
    for (struct rp_field field; next_field(scan, &rest, &field);)
        if (field.number <= last && is_kind(scan, &field, RP_WIRE_VARINT))
            numbers[field.number] = field.value;
    return !scan->is_stopped;
}

/* Its id in `texts`, or 0. */
static uint32_t check_string(struct scan *scan, uint64_t index, const char *user)
{
    if (index < scan->strings.count)
        return scan->strings.items[index];
    REJECT(scan, STRING_INDEX_INVALID,
           RP_FIGURES({"index", (int64_t)index}, {"strings", (int64_t)scan->strings.count}),
           "%s names string %" PRId64 ", but the table has %zu.", user, (int64_t)index,
           scan->strings.count);
    return 0;
}

/* Counts from 1 in the order of definition; 0 when the id is unknown. */
static uint64_t find_id(const struct ids *ids, uint64_t id)
{
    if (id <= ids->dense)
        return id;
    uint32_t index = rp_intern_table_find(&ids->others, &id, sizeof id);
    return index ? ids->dense + index : 0;
}

static bool define_id(struct scan *scan, struct ids *ids, uint64_t id)
{
    uint32_t others = rp_intern_table_count(&ids->others);
    if (id == 0) {
        REJECT(scan, ID_ZERO, NULL, "A %s has the id 0.", ids->kind);
        return false;
    }
    if (find_id(ids, id)) {
        REJECT(scan, ID_DUPLICATE, RP_FIGURES({"id", (int64_t)id}),
               "Two %ss have the id %" PRIu64 ".", ids->kind, id);
        return false;
    }
    if (!has_room(scan, ids->dense + others, MAX_ITEMS, ids->kind))
        return false;
    if (others == 0 && id == ids->dense + 1)
        ids->dense++;
    else if (!rp_intern_table_add(&ids->others, &id, sizeof id))
        stop_for_memory(scan);
    return true;
}

static void read_string(struct scan *scan, struct rp_field *field)
{
    if (!is_kind(scan, field, RP_WIRE_BYTES) ||
        !has_room(scan, scan->strings.count, MAX_ITEMS, "string"))
        return;
    size_t size = (size_t)(field->payload.end - field->payload.at), index = scan->strings.count;
    uint32_t id = rp_intern_table_add(&scan->texts, field->payload.at, size);
    if (!id || !rp_array_push(&scan->strings, id))
        stop_for_memory(scan);
    else if (!rp_text_is_utf8((const char *)field->payload.at, size))
        REPORT(scan, STRING_NOT_UTF8, RP_FIGURES({"index", (int64_t)index}),
               "String %zu is not valid UTF-8: \"%.*s\".", index, TEXT(scan, id));
}

static void check_string_table(struct scan *scan)
{
    if (scan->strings.count == 0)
        STOP(scan, STRING_TABLE_START, NULL, "It has no string table.");
    else if (rp_intern_table_key_size(&scan->texts, 1) > 0)
        REJECT(scan, STRING_TABLE_START, NULL, "Its first string is \"%.*s\", and not empty.",
               TEXT(scan, 1));
    scan->last_sample_by_key = calloc(rp_intern_table_count(&scan->texts) + 1, sizeof(int64_t));
    if (!scan->last_sample_by_key)
        stop_for_memory(scan);
}

static bool starts_with(const struct scan *scan, uint32_t id, const char *prefix)
{
    return id && rp_intern_table_key_size(&scan->texts, id) >= strlen(prefix) &&
           memcmp(rp_intern_table_key(&scan->texts, id), prefix, strlen(prefix)) == 0;
}

static bool is_sample_type(const struct scan *scan, uint32_t name)
{
    for (size_t i = 0; i < scan->type_count; i++)
        if (scan->types[i] == name)
            return true;
    return false;
}

static void read_type(struct scan *scan, struct rp_field *field)
{
    uint64_t type[MAX_FIELDS];
    if (!read_numbers(scan, field, TYPE_UNIT, type))
        return;
    uint32_t name = check_string(scan, type[TYPE_NAME], "A type");
    check_string(scan, type[TYPE_UNIT], "A type's unit");
    if (field->number != RP_PROFILE_SAMPLE_TYPE ||
        !has_room(scan, scan->type_count, RP_PROFILE_MAX_TYPES, "sample type"))
        return;
    if (name && is_sample_type(scan, name))
        REPORT(scan, SAMPLE_TYPE_REPEATED, NULL, "Two sample types are named \"%.*s\".",
               TEXT(scan, name));
    /* These are levels, which fall in a profile of the change between two moments. */
    scan->may_be_negative[scan->type_count] =
        starts_with(scan, name, "inuse_") || starts_with(scan, name, "goroutine");
    scan->types[scan->type_count++] = name;
}

static void read_time(struct scan *scan, struct rp_field *field)
{
    if (scan->time != 0)
        STOP(scan, PROFILES_CONCATENATED,
             RP_FIGURES({"first_ns", (int64_t)scan->time}, {"second_ns", (int64_t)field->value}),
             "It has time_nanos twice, so it is several profiles in one file.");
    scan->time = field->value;
}

static void read_header_field(struct scan *scan, struct rp_field *field)
{
    uint64_t number = field->number, index;
    if (number == RP_PROFILE_SAMPLE_TYPE || number == RP_PROFILE_PERIOD_TYPE) {
        read_type(scan, field);
    } else if (number == COMMENT) {
        while (next_number(scan, field, &index))
            check_string(scan, index, "A comment");
    } else if (number <= RP_PROFILE_STRING || number > DOC_URL ||
               !is_kind(scan, field, RP_WIRE_VARINT)) {
        return;
    } else if (number == DEFAULT_TYPE) {
        scan->default_type = field->value;
    } else if (number < RP_PROFILE_TIME || number == DOC_URL) {
        check_string(scan, field->value, "drop_frames, keep_frames or doc_url");
    }
}

static void check_default_type(struct scan *scan)
{
    uint32_t name = check_string(scan, scan->default_type, "default_sample_type");
    if (name && scan->default_type && rp_intern_table_key_size(&scan->texts, name) > 0 &&
        !is_sample_type(scan, name))
        REPORT(scan, DEFAULT_TYPE_UNKNOWN, NULL,
               "default_sample_type is \"%.*s\", which is not one of its sample types.",
               TEXT(scan, name));
}

static void read_mapping(struct scan *scan, struct rp_field *field)
{
    uint64_t mapping[MAX_FIELDS];
    if (!read_numbers(scan, field, MAPPING_BUILD, mapping))
        return;
    check_string(scan, mapping[MAPPING_FILE], "A mapping's file");
    check_string(scan, mapping[MAPPING_BUILD], "A mapping's build id");
    struct range range = {mapping[MAPPING_START], mapping[MAPPING_LIMIT], mapping[MAPPING_OFFSET]};
    if (define_id(scan, &scan->mappings, mapping[MAPPING_ID]) &&
        !rp_array_push(&scan->ranges, range))
        stop_for_memory(scan);
}

static void read_function(struct scan *scan, struct rp_field *field)
{
    uint64_t function[MAX_FIELDS];
    if (!read_numbers(scan, field, FUNCTION_FILE, function))
        return;
    define_id(scan, &scan->functions, function[FUNCTION_ID]);
    for (int string = FUNCTION_NAME; string <= FUNCTION_FILE; string++)
        check_string(scan, function[string], "A function");
}

/* dd-sdk-ios writes no limit, and ddprof writes addresses relative to the ELF file. */
static bool may_hold(struct range range, uint64_t address)
{
    if (address == 0 || (address >= range.start && (range.limit == 0 || address < range.limit)))
        return true;
    return range.start > UINT32_MAX && range.limit > range.start &&
           address < range.offset + (range.limit - range.start) + SEGMENT_SLACK;
}

static void read_location(struct scan *scan, struct rp_field *message)
{
    uint64_t location[MAX_FIELDS], line[MAX_FIELDS];
    if (!read_numbers(scan, message, LOCATION_ADDRESS, location))
        return;
    uint64_t id = location[LOCATION_ID], mapping_id = location[LOCATION_MAPPING];
    define_id(scan, &scan->locations, id);
    uint64_t mapping = find_id(&scan->mappings, mapping_id);
    if (mapping_id && !mapping)
        REPORT(scan, MAPPING_UNKNOWN,
               RP_FIGURES({"location_id", (int64_t)id}, {"mapping_id", (int64_t)mapping_id}),
               "Location %" PRIu64 " names mapping %" PRIu64 ", which does not exist.", id,
               mapping_id);
    struct range range = mapping ? scan->ranges.items[mapping - 1] : (struct range){0};
    if (!may_hold(range, location[LOCATION_ADDRESS]))
        REPORT(scan, ADDRESS_OUTSIDE_MAPPING,
               RP_FIGURES({"location_id", (int64_t)id}, {"mapping_id", (int64_t)mapping_id}),
               "Location %" PRIu64 " is at %#" PRIx64 ", outside its mapping, %#" PRIx64
               " to %#" PRIx64 ".",
               id, location[LOCATION_ADDRESS], range.start, range.limit);
    for (struct rp_field field; next_field(scan, &message->payload, &field);)
        if (field.number == LOCATION_LINE && read_numbers(scan, &field, LINE_FUNCTION, line) &&
            !find_id(&scan->functions, line[LINE_FUNCTION]))
            REJECT(scan, FUNCTION_UNKNOWN,
                   RP_FIGURES({"location_id", (int64_t)id},
                              {"function_id", (int64_t)line[LINE_FUNCTION]}),
                   "Location %" PRIu64 " names function %" PRIu64 ", which does not exist.", id,
                   line[LINE_FUNCTION]);
}

/* Returns its key. */
static uint32_t read_label(struct scan *scan, struct rp_field *field)
{
    uint64_t label[MAX_FIELDS];
    if (!read_numbers(scan, field, RP_SAMPLE_LABEL_UNIT, label))
        return 0;
    uint32_t key = check_string(scan, label[RP_SAMPLE_LABEL_KEY], "A label's key");
    check_string(scan, label[RP_SAMPLE_LABEL_TEXT], "A label's value");
    check_string(scan, label[RP_SAMPLE_LABEL_UNIT], "A label's unit");
    if (key && scan->last_sample_by_key[key] == scan->sample)
        REPORT(scan, LABEL_REPEATED, RP_FIGURES({"sample", scan->sample}),
               "Sample %" PRId64 " has the label \"%.*s\" twice.", scan->sample, TEXT(scan, key));
    if (key && label[RP_SAMPLE_LABEL_TEXT] && label[RP_SAMPLE_LABEL_NUMBER])
        REPORT(scan, LABEL_TEXT_AND_NUMBER, RP_FIGURES({"sample", scan->sample}),
               "The label \"%.*s\" of sample %" PRId64 " has both a text and a number.",
               TEXT(scan, key), scan->sample);
    scan->last_sample_by_key[key] = scan->sample;
    return key;
}

struct sample {
    size_t frames, values, negative_type;
    int64_t negative;
    bool is_base; /* of `pprof -diff_base`, which subtracts it */
};

static void read_sample_field(struct scan *scan, struct rp_field *field, struct sample *sample)
{
    uint64_t number;
    if (field->number == RP_SAMPLE_LABEL)
        sample->is_base |= starts_with(scan, read_label(scan, field), "pprof::base");
    for (; field->number == RP_SAMPLE_LOCATION && next_number(scan, field, &number);
         sample->frames++)
        if (!find_id(&scan->locations, number))
            REJECT(scan, LOCATION_UNKNOWN,
                   RP_FIGURES({"sample", scan->sample}, {"location_id", (int64_t)number}),
                   "Sample %" PRId64 " names location %" PRIu64 ", which does not exist.",
                   scan->sample, number);
    for (; field->number == RP_SAMPLE_VALUE && next_number(scan, field, &number);
         sample->values++) {
        if ((int64_t)number < 0 && sample->values < scan->type_count &&
            !scan->may_be_negative[sample->values]) {
            sample->negative = (int64_t)number;
            sample->negative_type = sample->values;
        }
    }
}

static void read_sample(struct scan *scan, struct rp_field *message)
{
    struct sample sample = {0};
    scan->sample++;
    is_kind(scan, message, RP_WIRE_BYTES);
    for (struct rp_field field; next_field(scan, &message->payload, &field);)
        read_sample_field(scan, &field, &sample);
    if (scan->is_stopped)
        return;
    if (scan->type_count == 0)
        STOP(scan, SAMPLE_TYPES_MISSING, NULL, "It has samples, but no sample types.");
    else if (sample.values != scan->type_count)
        REJECT(scan, VALUE_COUNT,
               RP_FIGURES({"sample", scan->sample}, {"values", (int64_t)sample.values},
                          {"types", (int64_t)scan->type_count}),
               "The number of values in sample %" PRId64 " is %zu, and of sample types %zu.",
               scan->sample, sample.values, scan->type_count);
    /* Go does not know where its threads were created. */
    if (sample.frames == 0 && !starts_with(scan, scan->types[0], "threadcreate"))
        REPORT(scan, STACK_EMPTY, RP_FIGURES({"sample", scan->sample}),
               "Sample %" PRId64 " has no frames.", scan->sample);
    uint32_t type = scan->types[sample.negative_type];
    if (sample.negative && type && !sample.is_base)
        REPORT(scan, VALUE_NEGATIVE,
               RP_FIGURES({"sample", scan->sample}, {"value", sample.negative}),
               "Sample %" PRId64 " has %" PRId64 " of %.*s.", scan->sample, sample.negative,
               TEXT(scan, type));
}

/* With a `number` of 0, it reads every field. */
static void read_all(struct scan *scan, uint64_t number,
                     void (*read)(struct scan *, struct rp_field *))
{
    struct rp_span rest = scan->all;
    struct rp_field field;
    for (scan->record = rest.at; next_field(scan, &rest, &field); scan->record = rest.at)
        if (number == 0 || field.number == number)
            read(scan, &field);
}

bool rp_check_structure(const uint8_t *bytes, size_t size, struct rp_findings *findings)
{
    struct scan scan = {
        .findings = findings,
        .all = {bytes, bytes + size},
        .mappings.kind = "mapping",
        .locations.kind = "location",
        .functions.kind = "function",
    };
    read_all(&scan, RP_PROFILE_TIME, read_time);
    read_all(&scan, RP_PROFILE_STRING, read_string);
    if (!scan.is_stopped)
        check_string_table(&scan);
    read_all(&scan, 0, read_header_field);
    if (!scan.is_stopped)
        check_default_type(&scan);
    read_all(&scan, RP_PROFILE_MAPPING, read_mapping);
    read_all(&scan, RP_PROFILE_FUNCTION, read_function);
    read_all(&scan, RP_PROFILE_LOCATION, read_location);
    read_all(&scan, RP_PROFILE_SAMPLE, read_sample);
    rp_intern_table_free(&scan.texts);
    rp_intern_table_free(&scan.mappings.others);
    rp_intern_table_free(&scan.locations.others);
    rp_intern_table_free(&scan.functions.others);
    free(scan.strings.items);
    free(scan.ranges.items);
    free(scan.last_sample_by_key);
    return !scan.is_rejected;
}
