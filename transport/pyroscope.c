#include "transport/pyroscope.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/sample_types.h"
#include "transport/pyroscope_parts.h"
#include "transport/pyroscope_series.h"

/* A series may have 30 labels, of which the server adds some. */
#define MAX_TAGS 16
#define MAX_VALUE_LENGTH 2048
#define NAME_SIZE 256
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Each value of these would start a series. The last ones are the server's to set. */
static const char *const left_out[] = {
    "profile_seq", "runtime_id", "process_id",   "rum_session_id", "rum_view_id",
    "session_id",  "service",    "service_name", "pyroscope_spy",
};

/* The names that one request has used. */
struct label_names {
    char items[MAX_TAGS][NAME_SIZE];
    size_t count;
};

/* A name that every version of Pyroscope takes. NULL when the label is to be left out. */
static const char *add_label_name(struct label_names *names, size_t limit, const char *key,
                                  size_t length)
{
    if (names->count == limit)
        return NULL;
    char *name = names->items[names->count];
    size_t used = 0;
    for (size_t i = 0; i < length && used < NAME_SIZE - 2; i++) {
        bool valid = strchr(LETTERS_AND_DIGITS, key[i]) != NULL;
        if (used == 0 && key[i] >= '0' && key[i] <= '9')
            name[used++] = '_';
        /* Names that begin with two underscores are reserved. */
        if (valid || used > 0)
            name[used++] = (char)(valid ? key[i] : '_');
    }
    name[used] = '\0';
    for (size_t i = 0; i < RP_COUNT(left_out); i++)
        if (strcmp(name, left_out[i]) == 0)
            return NULL;
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(name, names->items[i]) == 0)
            return NULL;
    return used > 0 ? names->items[names->count++] : NULL;
}

static size_t value_length(const char *text)
{
    size_t length = strnlen(text, MAX_VALUE_LENGTH);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

void rp_pyroscope_write_name(const json_t *tags, struct rp_buffer *name)
{
    const char *service = "unnamed";
    struct label_names names = {.count = 0};
    struct rp_buffer labels = {0};
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        const char *colon = tag ? strchr(tag, ':') : NULL;
        if (!colon || !colon[1 + strspn(colon + 1, " ")])
            continue;
        if (strncmp(tag, "service:", strlen("service:")) == 0)
            service = colon + 1;
        const char *key = add_label_name(&names, MAX_TAGS, tag, (size_t)(colon - tag));
        if (!key)
            continue;
        rp_buffer_printf(&labels, "%s%s=", labels.size ? "," : "", key);
        /* The list has no escapes. */
        for (const char *next = colon + 1, *end = next + value_length(next); next < end; next++)
            rp_buffer_append(&labels,
                             strchr(",{}", *next) || (unsigned char)*next < ' ' ? "_" : next, 1);
    }
    for (; *service; service++)
        rp_buffer_append(name, strchr(LETTERS_AND_DIGITS "_.-/", *service) ? service : "_", 1);
    rp_buffer_printf(name, "{%s}", labels.data ? labels.data : "");
    name->failed |= labels.failed;
    rp_buffer_free(&labels);
}

/* Pyroscope drops numbers. Margins from the period alone would then be too narrow. */
static void note_lost_intervals(struct rp_profile *profile, const struct rp_label *label)
{
    if (!label->text && rp_label_is_of_sampling(profile, label) && label->number != 0 &&
        label->number != profile->period)
        rp_profile_add_comment(profile, RP_COMMENT_NO_INTERVALS "true");
}

static uint32_t convert_labels(struct rp_profile *profile, uint32_t id)
{
    size_t count;
    const struct rp_label *labels = rp_profile_labels(profile, id, &count);
    struct label_names names = {.count = 0};
    struct rp_label kept[RP_PYROSCOPE_MAX_SAMPLE_LABELS];
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        note_lost_intervals(profile, &labels[i]);
        const char *key = rp_profile_string(profile, labels[i].key);
        const char *name = labels[i].text ? add_label_name(&names, RP_PYROSCOPE_MAX_SAMPLE_LABELS,
                                                           key, strlen(key))
                                          : NULL;
        if (!name)
            continue;
        char value[MAX_VALUE_LENGTH + 1] = "";
        const char *text = rp_profile_string(profile, labels[i].text);
        memcpy(value, text, value_length(text));
        kept[kept_count++] = rp_profile_text_label(profile, name, value);
    }
    return rp_profile_add_labels(profile, kept, kept_count);
}

/* Pyroscope refuses a type with a hyphen. */
static void convert_type(struct rp_profile *profile, uint32_t *type)
{
    const struct rp_sample_type *known = rp_sample_type_named(rp_profile_string(profile, *type));
    if (known)
        *type = rp_profile_add_string(profile, known->alias);
}

static void convert_names(struct rp_profile *profile)
{
    for (size_t i = 0; i < profile->types.count; i++)
        convert_type(profile, &profile->types.items[i].type);
    convert_type(profile, &profile->period_type.type);
    convert_type(profile, &profile->default_type);
    uint32_t *converted =
        calloc(rp_intern_table_count(&profile->label_sets) + 1, sizeof *converted);
    profile->failed |= !converted;
    for (size_t i = 0; converted && i < profile->samples.count; i++) {
        uint32_t *labels = &profile->samples.items[i].labels;
        if (!converted[*labels])
            converted[*labels] = convert_labels(profile, *labels);
        *labels = converted[*labels];
    }
    free(converted);
}

/* It has no use for them, and each part would have to find room for them all. */
static void drop_rum_comments(struct rp_profile *profile)
{
    struct rp_profile kept = {0};
    const char *text;
    for (size_t i = 0; (text = rp_profile_comment(profile, i)); i++)
        if (strncmp(text, RP_COMMENT_VIEW, strlen(RP_COMMENT_VIEW)) != 0 &&
            strncmp(text, RP_COMMENT_RUM_EVENT, strlen(RP_COMMENT_RUM_EVENT)) != 0)
            rp_profile_add_comment(&kept, "%s", text);
    rp_intern_table_free(&profile->comments);
    for (size_t i = 0; (text = rp_profile_comment(&kept, i)); i++)
        rp_profile_add_comment(profile, "%s", text);
    profile->failed |= kept.failed;
    rp_profile_free(&kept);
}

static uint32_t name_location(struct rp_profile *profile, uint32_t id)
{
    struct rp_location location = rp_profile_location(profile, id);
    if (location.line_count > 0)
        return id;
    struct rp_mapping mapping = {0};
    if (location.mapping)
        mapping = profile->mappings.items[location.mapping - 1];
    const char *path = rp_profile_string(profile, mapping.filename), *slash = strrchr(path, '/');
    char name[NAME_SIZE + 24];
    snprintf(name, sizeof name, "%.*s%s0x%" PRIx64, NAME_SIZE, slash ? slash + 1 : path,
             path[0] ? "+" : "", location.address - mapping.start + mapping.file_offset);
    struct rp_function function = {.name = rp_profile_add_string(profile, name)};
    struct rp_line line = {.function = rp_profile_add_function(profile, function)};
    location.lines = &line;
    location.line_count = 1;
    return rp_profile_add_location(profile, location);
}

/* Pyroscope's flame graph leaves out a frame without a name, and the time of a stack of them. */
static void name_bare_frames(struct rp_profile *profile)
{
    uint32_t count = rp_intern_table_count(&profile->stacks);
    uint32_t *named = calloc(count + 1, sizeof *named);
    profile->failed |= !named;
    for (uint32_t id = 1; named && id <= count; id++) {
        struct rp_stack stack = rp_profile_stack(profile, id);
        named[id] = rp_profile_add_stack(profile, named[stack.callers],
                                         name_location(profile, stack.location));
    }
    for (size_t i = 0; named && i < profile->samples.count; i++)
        profile->samples.items[i].stack = named[profile->samples.items[i].stack];
    free(named);
}

/* Replaces the profile with one in which equal samples are added up. */
static int merge_equal_samples(struct rp_profile *profile, struct rp_error *error)
{
    struct rp_profile merged = {0};
    struct rp_merge_options options = {.drop_timestamps = true};
    int result = rp_profile_merge(&merged, profile, &options, error);
    rp_profile_free(profile);
    *profile = merged;
    return result;
}

int rp_pyroscope_convert(struct rp_bytes pprof, size_t mixed_count, rp_buffers *parts,
                         struct rp_error *error)
{
    struct rp_profile profile = {0};
    int result = rp_profile_parse(&profile, pprof.data, pprof.size, error);
    if (result == 0) {
        convert_names(&profile);
        drop_rum_comments(&profile);
        result = merge_equal_samples(&profile, error);
    }
    if (result == 0)
        result = rp_pyroscope_split_mixed(&profile, mixed_count, parts, error);
    if (result == 0) {
        name_bare_frames(&profile);
        rp_pyroscope_limit_series(&profile);
        result = merge_equal_samples(&profile, error);
    }
    if (result == 0)
        result = rp_pyroscope_split_by_type(&profile, parts, error);
    rp_profile_free(&profile);
    return result == 0 || result == -ENOMEM ? result : -EBADMSG;
}
