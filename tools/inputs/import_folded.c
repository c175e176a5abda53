/* Folded stacks: a line of ROOT;...;LEAF VALUE for each stack. The format names no unit. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/sample_types.h"
#include "tools/inputs/http.h"
#include "tools/inputs/import.h"
#include "tools/inputs/sniff.h"

/* Larger values are no counts, but nanoseconds, cycles or the like. */
#define MAX_COUNT 10000000
#define MAX_MEAN_COUNT 100000
/* A smaller common divisor may be chance, or the step of a clock. */
#define LEAST_PERIOD 10000
#define ESCAPED_SEMICOLON "\\x3b"
#define SHOWN_SIZE 40

struct reader {
    struct rp_profile *profile;
    struct rp_intern_table names;
    RP_ARRAY(uint32_t) locations;  /* by name */
    size_t line_count, pair_count; /* with a stack, and with two numbers */
    int64_t size, divisor;         /* the sum of all values' sizes, and their largest divisor */
};

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

static struct rp_bytes trim(struct rp_bytes text)
{
    while (text.size > 0 && is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && is_blank(*text.data))
        text = (struct rp_bytes){text.data + 1, text.size - 1};
    return text;
}

/* Returns it trimmed. It ends in LF, CRLF or CR. */
static struct rp_bytes take_line(struct rp_bytes *rest)
{
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r')
        size++;
    struct rp_bytes line = {rest->data, size};
    size += size + 1 < rest->size && memcmp(rest->data + size, "\r\n", 2) == 0;
    size += size < rest->size;
    *rest = (struct rp_bytes){rest->data + size, rest->size - size};
    return trim(line);
}

static struct rp_bytes take_last_word(struct rp_bytes *line)
{
    size_t start = line->size;
    while (start > 0 && !is_blank(line->data[start - 1]))
        start--;
    struct rp_bytes word = {line->data + start, line->size - start};
    *line = trim((struct rp_bytes){line->data, start});
    return word;
}

enum number { NO_NUMBER, UNFIT, WHOLE };

static enum number parse_number(struct rp_bytes word, int64_t *value)
{
    char text[64] = "";
    memcpy(text, word.data, word.size < sizeof text ? word.size : 0);
    size_t sign = *text == '-' || *text == '+', digits = strspn(text + sign, "0123456789");
    const char *end = text + sign + digits;
    if (digits == 0 || end + strspn(end, "0123456789.,") != text + word.size)
        return NO_NUMBER;
    errno = 0;
    *value = strtoll(text, NULL, 10);
    bool is_whole = !*end || (*end == '.' && !end[1 + strspn(end + 1, "0")]);
    return is_whole && errno == 0 && *value != INT64_MIN ? WHOLE : UNFIT;
}

static bool ends_in_number(struct rp_bytes line)
{
    return parse_number(take_last_word(&line), &(int64_t){0}) != NO_NUMBER;
}

/* A frame's name may start with # too, as a private method of JavaScript does. */
static bool is_skipped(struct rp_bytes line)
{
    return line.size == 0 || (*line.data == '#' && (line.size == 1 || is_blank(line.data[1]) ||
                                                    line.data[1] == '#' || !ends_in_number(line)));
}

/* JSON, HTML or XML, but not a root such as {main}, [unknown] or <module>. */
static bool is_markup(struct rp_bytes line)
{
    static const char *const starts[] = {"{\"", "{ ", "[{", "[ ", "<!", "<?"};
    for (size_t i = 0; i < RP_COUNT(starts); i++)
        if (rp_http_starts_with(line, starts[i]))
            return true;
    return line.size == 1 && (*line.data == '{' || *line.data == '[');
}

static enum rp_likelihood detect(struct rp_bytes start)
{
    if (!rp_sniff_is_text(start))
        return RP_IS_NOT;
    size_t count = 0, sound_count = 0, path_count = 0;
    bool starts_well = false;
    for (struct rp_bytes rest = start; rest.size > 0;) {
        struct rp_bytes line = take_line(&rest);
        bool has_path = memchr(line.data, ';', line.size), is_sound = ends_in_number(line);
        /* The last line may go on. */
        bool is_cut = rest.size == 0 && start.size >= RP_SNIFF_SIZE / 4 && !is_sound;
        if (is_skipped(line) || (is_cut && count > 0))
            continue;
        if (count == 0 && is_markup(line))
            return RP_IS_NOT;
        if (count == 0 && is_cut)
            return has_path ? RP_MAY_BE : RP_IS_NOT;
        starts_well |= count++ == 0 && is_sound;
        sound_count += is_sound;
        path_count += is_sound && has_path;
    }
    if (path_count > 0 && sound_count == count)
        return RP_IS;
    return starts_well || (path_count > 0 && !rp_http_detect(start)) ? RP_MAY_BE : RP_IS_NOT;
}

static uint32_t add_location(struct rp_profile *profile, struct rp_bytes name)
{
    struct rp_buffer text = {0};
    size_t escape = strlen(ESCAPED_SEMICOLON);
    for (const char *at; (at = memmem(name.data, name.size, ESCAPED_SEMICOLON, escape));) {
        rp_buffer_append(&text, name.data, (size_t)(at - name.data));
        rp_buffer_append(&text, ";", 1);
        name = (struct rp_bytes){at + escape, name.size - (size_t)(at - name.data) - escape};
    }
    rp_buffer_append(&text, name.data, name.size);
    profile->failed |= text.failed;
    struct rp_function function = {.name = rp_profile_add_bytes(profile, text.data, text.size)};
    rp_buffer_free(&text);
    struct rp_line line = {.function = rp_profile_add_function(profile, function)};
    return rp_profile_add_location(profile, (struct rp_location){.line_count = 1, .lines = &line});
}

static uint32_t read_stack(struct reader *reader, struct rp_bytes rest)
{
    struct rp_profile *profile = reader->profile;
    uint32_t stack = 0;
    while (rest.size > 0 && !profile->failed) {
        const char *end = memchr(rest.data, ';', rest.size);
        size_t size = end ? (size_t)(end - rest.data) : rest.size;
        struct rp_bytes name = trim((struct rp_bytes){rest.data, size});
        size += end != NULL;
        rest = (struct rp_bytes){rest.data + size, rest.size - size};
        if (name.size == 0)
            continue;
        uint32_t id = rp_intern_table_add(&reader->names, name.data, name.size);
        profile->failed |= !id || (id > reader->locations.count &&
                                   !rp_array_push(&reader->locations, add_location(profile, name)));
        if (!profile->failed)
            stack = rp_profile_add_stack(profile, stack, reader->locations.items[id - 1]);
    }
    return stack;
}

static int read_line(struct reader *reader, struct rp_bytes line, size_t number,
                     struct rp_error *error)
{
    int64_t value = 0;
    struct rp_bytes word = take_last_word(&line);
    size_t shown = RP_MIN(word.size, SHOWN_SIZE);
    if (parse_number(word, &value) != WHOLE)
        return rp_fail(error, -EBADMSG,
                       "line %zu ends in '%.*s', and must end in a space and a whole number below "
                       "2^63, as in main;parse 12",
                       number, (int)shown, word.data + word.size - shown);
    reader->line_count++;
    reader->pair_count += ends_in_number(line);
    reader->size = rp_value_add(reader->size, llabs(value));
    for (int64_t other = llabs(value); other != 0;) {
        int64_t remainder = reader->divisor % other;
        reader->divisor = other;
        other = remainder;
    }
    rp_profile_accumulate(reader->profile, read_stack(reader, line), 0, &value);
    return 0;
}

/* A margin of error needs the number of samples, which a weight hides unless it has one period. */
static void choose_type(const struct reader *reader)
{
    struct rp_profile *profile = reader->profile;
    bool has_counts =
        reader->size < MAX_COUNT && reader->size <= (int64_t)reader->line_count * MAX_MEAN_COUNT;
    profile->types.items[0].type =
        rp_profile_add_string(profile, has_counts ? RP_TYPE_SAMPLES : RP_TYPE_WEIGHT);
    if (has_counts)
        return;
    profile->period_type = profile->types.items[0];
    if (reader->divisor >= LEAST_PERIOD)
        profile->period = reader->divisor;
    else
        rp_profile_add_comment(profile, RP_COMMENT_NO_INTERVALS "true");
}

static int read_folded(struct rp_profile *profile, const struct rp_import_source *source,
                       struct rp_error *error)
{
    struct reader reader = {.profile = profile};
    int result = rp_profile_add_type(profile, RP_TYPE_SAMPLES, RP_UNIT_COUNT) < 0 ? -ENOMEM : 0;
    struct rp_bytes rest = source->bytes;
    for (size_t number = 1; result == 0 && !profile->failed && rest.size > 0; number++) {
        struct rp_bytes line = take_line(&rest);
        if (!is_skipped(line))
            result = read_line(&reader, line, number, error);
    }
    if (result == 0 && reader.line_count > 1 && reader.pair_count == reader.line_count)
        result = rp_fail(error, -EBADMSG,
                         "every line has two values, as difffolded.pl writes them; give `rumprof "
                         "diff` the two files that it compared");
    if (result == 0)
        choose_type(&reader);
    rp_intern_table_free(&reader.names);
    free(reader.locations.items);
    return result;
}

const struct rp_importer rp_folded_importer = {"folded stacks", detect, read_folded};
