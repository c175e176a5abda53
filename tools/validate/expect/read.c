#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/file.h"
#include "tools/validate/expect/expectation.h"

#define MAX_FILE_SIZE (16 * RP_MIB)
#define MAX_EXACT_REAL 9e15

struct reader {
    const char *path;
    char place[128]; /* as in "stacks[0].stack-content[1]." */
    const struct rp_logger *logger;
    struct rp_error *error;
    int result;
};

static void refuse(struct reader *reader, const char *key, const char *fault)
{
    if (reader->result == 0)
        reader->result = rp_fail(reader->error, -EBADMSG, "%s: %s%s %s", reader->path,
                                 reader->place, key, fault);
}

/* The format mixes - and _, and ignores unknown keys, so a slip would silently change a check. */
static void warn_of_misspelling(struct reader *reader, const json_t *object, const char *key)
{
    char other[64];
    snprintf(other, sizeof other, "%s", key);
    for (char *at = other; (at = strpbrk(at, "-_")); at++)
        *at = *at == '-' ? '_' : '-';
    if (json_object_get(object, other))
        rp_log(reader->logger, RP_LOG_WARNING, "%s: %s%s is ignored; here it is spelt %s",
               reader->path, reader->place, other, key);
}

/* null counts as absent, since the files that prof-analyze writes have it. */
static json_t *find(struct reader *reader, const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (!value)
        warn_of_misspelling(reader, object, key);
    return json_is_null(value) ? NULL : value;
}

/* NULL for an empty string too. */
static const char *find_text(struct reader *reader, const json_t *object, const char *key,
                             bool is_required)
{
    const json_t *value = find(reader, object, key);
    if (value && !json_is_string(value))
        refuse(reader, key, "must be a string");
    if (json_string_length(value) == 0 && is_required)
        refuse(reader, key, "is missing or empty");
    return json_string_length(value) > 0 ? json_string_value(value) : NULL;
}

static struct rp_expected_number find_number(struct reader *reader, const json_t *object,
                                             const char *key)
{
    const json_t *value = find(reader, object, key);
    double real = json_real_value(value);
    if (json_is_integer(value))
        return (struct rp_expected_number){true, json_integer_value(value)};
    if (json_is_real(value) && real > -MAX_EXACT_REAL && real < MAX_EXACT_REAL &&
        real == (double)(int64_t)real)
        return (struct rp_expected_number){true, (int64_t)real};
    if (value)
        refuse(reader, key, "must be a whole number, without quotes");
    return (struct rp_expected_number){0};
}

static bool find_switch(struct reader *reader, const json_t *object, const char *key)
{
    const json_t *value = find(reader, object, key);
    if (value && !json_is_boolean(value))
        refuse(reader, key, "must be true or false, without quotes");
    return json_is_true(value);
}

static const json_t *find_list(struct reader *reader, const json_t *object, const char *key,
                               json_type item_type)
{
    const json_t *list = find(reader, object, key);
    bool is_valid = !list || json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++)
        is_valid &= json_typeof(json_array_get(list, i)) == item_type;
    if (!is_valid)
        refuse(reader, key,
               item_type == JSON_STRING ? "must be a list of strings"
                                        : "must be a list of objects");
    return is_valid ? list : NULL;
}

static struct rp_pattern *compile(struct reader *reader, const char *key, const char *text)
{
    struct rp_error cause, fault;
    struct rp_pattern *pattern = text ? rp_pattern_compile(text, &cause) : NULL;
    if (text && !pattern) {
        rp_error_set(&fault, "is not a regular expression: %s", cause.message);
        refuse(reader, key, fault.message);
    }
    return pattern;
}

/* Goes into an item of a list, given where the list's owner ends in `place`. */
static void enter(struct reader *reader, size_t owner_end, const char *key, size_t index)
{
    snprintf(reader->place + owner_end, sizeof reader->place - owner_end, "%s[%zu].", key, index);
}

static void read_labels(struct reader *reader, const json_t *object,
                        struct rp_expected_stack *stack)
{
    const json_t *list = find_list(reader, object, "labels", JSON_OBJECT);
    size_t end = strlen(reader->place);
    if (!rp_array_reserve(&stack->labels, json_array_size(list)))
        refuse(reader, "labels", "does not fit in memory");
    for (size_t i = 0; reader->result == 0 && i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        enter(reader, end, "labels", i);
        struct rp_expected_label *label = &stack->labels.items[stack->labels.count++];
        label->key = find_text(reader, item, "key", true);
        label->values = find_list(reader, item, "values", JSON_STRING);
        label->pattern =
            compile(reader, "values_regex", find_text(reader, item, "values_regex", false));
        if (!label->values == !label->pattern)
            refuse(reader, "values", "or values_regex must be given, but not both");
    }
}

static void read_stack(struct reader *reader, const json_t *object, struct rp_expected_type *type)
{
    struct rp_expected_stack *stack = &type->stacks.items[type->stacks.count++];
    *stack = (struct rp_expected_stack){0};
    stack->text = find_text(reader, object, "regular_expression", true);
    stack->pattern = compile(reader, "regular_expression", stack->text);
    stack->value = find_number(reader, object, "value");
    stack->percent = find_number(reader, object, "percent");
    struct rp_expected_number margin = find_number(reader, object, "error_margin");
    stack->margin = margin.is_set ? margin.value : type->margin;
    if (!stack->value.is_set && !stack->percent.is_set && !type->sum.is_set)
        refuse(reader, "value", "or percent must be given, or else value-matching-sum above it");
    read_labels(reader, object, stack);
}

static void read_type(struct reader *reader, const json_t *object, const char *all_files,
                      struct rp_expected_type *type)
{
    *type = (struct rp_expected_type){.name = find_text(reader, object, "profile-type", true)};
    const char *own_files = find_text(reader, object, "pprof-regex", false);
    type->files_text = own_files ? own_files : all_files;
    type->files = compile(reader, "pprof-regex", type->files_text);
    type->sum = find_number(reader, object, "value-matching-sum");
    type->margin = find_number(reader, object, "error-margin").value;
    const json_t *list = find_list(reader, object, "stack-content", JSON_OBJECT);
    if (json_array_size(list) == 0)
        refuse(reader, "stack-content", "is missing or empty");
    else if (!rp_array_reserve(&type->stacks, json_array_size(list)))
        refuse(reader, "stack-content", "does not fit in memory");
    size_t end = strlen(reader->place);
    for (size_t i = 0; reader->result == 0 && i < json_array_size(list); i++) {
        enter(reader, end, "stack-content", i);
        read_stack(reader, json_array_get(list, i), type);
    }
}

static void read_document(struct reader *reader, struct rp_expectation *expectation)
{
    const json_t *top = expectation->document;
    expectation->scales_by_duration = find_switch(reader, top, "scale_by_duration");
    expectation->excuses_first = find_switch(reader, top, "allow_first_profile_failure");
    const char *files = find_text(reader, top, "pprof-regex", false);
    rp_pattern_free(compile(reader, "pprof-regex", files));
    const json_t *list = find_list(reader, top, "stacks", JSON_OBJECT);
    if (!list)
        refuse(reader, "stacks", "is missing, so this is not an expected_profile.json");
    else if (json_array_size(list) == 0 && !find_text(reader, top, "note", false))
        refuse(reader, "stacks", "is empty, and no note says why");
    else if (!rp_array_reserve(&expectation->types, json_array_size(list)))
        refuse(reader, "stacks", "does not fit in memory");
    for (size_t i = 0; reader->result == 0 && i < json_array_size(list); i++) {
        enter(reader, 0, "stacks", i);
        read_type(reader, json_array_get(list, i), files,
                  &expectation->types.items[expectation->types.count++]);
    }
}

/* Windows' tools save JSON with a byte order mark, in UTF-8 or UTF-16. */
static int load(struct rp_buffer *file, json_t **document, json_error_t *problem)
{
    const char *text = file->data ? file->data : "";
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (strncmp(text, "\xff\xfe", 2) != 0 && strncmp(text, "\xfe\xff", 2) != 0)
        return rp_json_parse(text + mark, file->size - mark, document, problem);
    size_t left = file->size, capacity = 2 * file->size, room = capacity;
    char *from = file->data, *converted = malloc(capacity), *to = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter != (iconv_t)-1) {
        if (converted)
            iconv(converter, &from, &left, &to, &room);
        iconv_close(converter);
    }
    int result = converted ? rp_json_parse(converted, capacity - room, document, problem) : -ENOMEM;
    free(converted);
    return result;
}

int rp_expectation_read(struct rp_expectation *expectation, const char *path,
                        const struct rp_logger *logger, struct rp_error *error)
{
    struct rp_buffer file = {0};
    struct reader reader = {.path = path, .logger = logger, .error = error};
    json_error_t problem;
    reader.result = rp_file_read(path, MAX_FILE_SIZE, &file, error);
    int loaded = reader.result == 0 ? load(&file, &expectation->document, &problem) : 0;
    if (loaded == -ENOMEM)
        reader.result = rp_fail(error, loaded, "out of memory while reading %s", path);
    else if (loaded != 0)
        reader.result = rp_fail(error, -EBADMSG, "%s is not valid JSON: line %d, column %d: %s",
                                path, problem.line, problem.column, problem.text);
    if (reader.result == 0)
        read_document(&reader, expectation);
    rp_buffer_free(&file);
    return reader.result;
}

void rp_expectation_free(struct rp_expectation *expectation)
{
    for (size_t t = 0; t < expectation->types.count; t++) {
        struct rp_expected_type *type = &expectation->types.items[t];
        for (size_t s = 0; s < type->stacks.count; s++) {
            struct rp_expected_stack *stack = &type->stacks.items[s];
            for (size_t i = 0; i < stack->labels.count; i++)
                rp_pattern_free(stack->labels.items[i].pattern);
            free(stack->labels.items);
            rp_pattern_free(stack->pattern);
        }
        free(type->stacks.items);
        rp_pattern_free(type->files);
    }
    free(expectation->types.items);
    json_decref(expectation->document);
    *expectation = (struct rp_expectation){0};
}
