#include "flags/flags.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define WORD_SIZE 64
#define MAX_TYPOS 3

#define INFO(id, ...) {__VA_ARGS__},
const struct rp_flag_info rp_flag_table[RP_FLAG_COUNT] = {RP_FLAGS(INFO)};

/* The host may have set a locale with a decimal comma. This changes the calling thread's only. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous)
{
    locale_t ours = uselocale(previous);
    if (ours != previous)
        freelocale(ours);
}

static const char *format_number(double value, char text[RP_FLAG_TEXT_SIZE])
{
    locale_t previous = enter_c_locale();
    snprintf(text, RP_FLAG_TEXT_SIZE, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, RP_FLAG_TEXT_SIZE, "%.17g", value);
    leave_c_locale(previous);
    return text;
}

const char *rp_flag_format(enum rp_flag flag, double value, char text[RP_FLAG_TEXT_SIZE])
{
    if (rp_flag_table[flag].type != RP_FLAG_BOOLEAN)
        return format_number(value, text);
    snprintf(text, RP_FLAG_TEXT_SIZE, "%s", value != 0 ? "true" : "false");
    return text;
}

const char *rp_flag_describe_range(enum rp_flag flag, char text[RP_FLAG_TEXT_SIZE])
{
    const struct rp_flag_info *info = &rp_flag_table[flag];
    locale_t previous = enter_c_locale();
    if (info->type == RP_FLAG_BOOLEAN)
        snprintf(text, RP_FLAG_TEXT_SIZE, "true or false");
    else
        snprintf(text, RP_FLAG_TEXT_SIZE, "a %snumber from %g to %g",
                 info->type == RP_FLAG_INTEGER ? "whole " : "", info->least, info->most);
    leave_c_locale(previous);
    return text;
}

int rp_flag_refuse(enum rp_flag flag, const char *found, struct rp_error *error)
{
    char range[RP_FLAG_TEXT_SIZE];
    return rp_fail(error, -EINVAL, "must be %s, not %s", rp_flag_describe_range(flag, range),
                   found);
}

int rp_flag_set(struct rp_flag_layer *layer, enum rp_flag flag, double value,
                struct rp_error *error)
{
    const struct rp_flag_info *info = &rp_flag_table[flag];
    bool is_whole = info->type == RP_FLAG_BOOLEAN || info->type == RP_FLAG_INTEGER;
    if (value >= info->least && value <= info->most && (!is_whole || value == (int)value)) {
        layer->is_set[flag] = true;
        layer->values[flag] = value == 0 ? 0 : value; /* not -0 */
        return 0;
    }
    char found[RP_FLAG_TEXT_SIZE];
    return rp_flag_refuse(flag, format_number(value, found), error);
}

double rp_flag_widen(float value)
{
    double exact = (double)value, scale = 1;
    for (int places = 0; places < 12 && exact > 0 && exact < 1e6; places++) {
        double decimal = (double)(int64_t)(exact * scale + 0.5) / scale;
        if ((float)decimal == value)
            return decimal;
        scale *= 10;
    }
    return exact;
}

/* Copies the text in lower case, without the space around it. False when it is too long. */
static bool copy_word(const char *text, char word[WORD_SIZE])
{
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length > 0 && strchr(SPACES, text[length - 1]))
        length--;
    if (length >= WORD_SIZE)
        return false;
    for (size_t i = 0; i < length; i++)
        word[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    word[length] = '\0';
    return true;
}

static bool parse_boolean(const char *word, double *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < RP_COUNT(words); i++) {
        if (strcmp(word, words[i]) == 0) {
            *value = (double)(i % 2);
            return true;
        }
    }
    return false;
}

bool rp_flag_parse_switch(const char *text, bool *is_on)
{
    char word[WORD_SIZE];
    double value;
    if (!copy_word(text, word) || !parse_boolean(word, &value))
        return false;
    *is_on = value != 0;
    return true;
}

static bool parse_number(const char *word, bool is_percent, double *value)
{
    char *end;
    locale_t previous = enter_c_locale();
    *value = strtod(word, &end);
    leave_c_locale(previous);
    return end != word && (*end == '\0' || (is_percent && strcmp(end + (*end == ' '), "%") == 0));
}

int rp_flag_set_text(struct rp_flag_layer *layer, enum rp_flag flag, const char *text,
                     struct rp_error *error)
{
    enum rp_flag_type type = rp_flag_table[flag].type;
    char word[WORD_SIZE];
    double value;
    if (copy_word(text, word) &&
        (type == RP_FLAG_BOOLEAN ? parse_boolean(word, &value)
                                 : parse_number(word, type == RP_FLAG_PERCENT, &value)) &&
        rp_flag_set(layer, flag, value, NULL) == 0)
        return 0;
    char found[WORD_SIZE];
    snprintf(found, sizeof found, "'%.40s'", text);
    return rp_flag_refuse(flag, found, error);
}

bool rp_flag_fails_closed(enum rp_flag flag)
{
    enum rp_flag_type type = rp_flag_table[flag].type;
    return type == RP_FLAG_BOOLEAN || type == RP_FLAG_PERCENT;
}

void rp_flag_keep_last_good(struct rp_flag_layer *layer, const struct rp_flag_layer *before)
{
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        if (!layer->is_bad[flag])
            continue;
        bool was_good = before->is_set[flag] && !before->is_unknown[flag];
        layer->is_unknown[flag] = !was_good && rp_flag_fails_closed(flag);
        layer->is_set[flag] = was_good || layer->is_unknown[flag];
        layer->values[flag] = was_good ? before->values[flag] : 0;
    }
}

const char *rp_layer_name(enum rp_layer layer)
{
    static const char *const names[RP_LAYER_COUNT] = {
        [RP_LAYER_BUILT_IN] = "built-in",
        [RP_LAYER_APPLICATION] = "application",
        [RP_LAYER_REMOTE] = "remote",
        [RP_LAYER_HOST] = "host",
        [RP_LAYER_DEFAULTS] = "defaults",
        [RP_LAYER_ENVIRONMENT] = "environment",
        [RP_LAYER_COMMAND_LINE] = "command-line",
    };
    return names[layer];
}

static bool holds_kill_switch(enum rp_layer layer)
{
    return layer == RP_LAYER_REMOTE || layer == RP_LAYER_HOST || layer == RP_LAYER_DEFAULTS;
}

struct rp_flag_decision rp_flag_decide(const struct rp_flag_layer layers[RP_LAYER_COUNT],
                                       enum rp_flag flag)
{
    struct rp_flag_decision decision = {.value = rp_flag_table[flag].built_in};
    for (enum rp_layer layer = 0; layer < RP_LAYER_COUNT && !decision.killed; layer++) {
        if (!layers[layer].is_set[flag])
            continue;
        decision.value = layers[layer].values[flag];
        decision.layer = layer;
        decision.killed = rp_flag_table[flag].type == RP_FLAG_BOOLEAN && decision.value == 0 &&
                          holds_kill_switch(layer);
    }
    return decision;
}

enum rp_flag rp_flag_find(const char *key)
{
    enum rp_flag flag = 0;
    while (flag < RP_FLAG_COUNT && strcmp(key, rp_flag_table[flag].key) != 0)
        flag++;
    return flag;
}

/* So that camelCase and kebab-case cost no edits. */
static void drop_separators(char *word)
{
    char *kept = word;
    for (; *word; word++)
        if (!strchr("_-. ", *word))
            *kept++ = *word;
    *kept = '\0';
}

/*
 * By Levenshtein's distance. It gives up early, since a large plist has thousands of other keys,
 * and sampling waits meanwhile. `word` is shorter than WORD_SIZE.
 */
static bool is_near(const char *word, const char *key)
{
    size_t length = strlen(word), row[WORD_SIZE];
    if (length > strlen(key) + MAX_TYPOS || strlen(key) > length + MAX_TYPOS)
        return false;
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *key; key++) {
        size_t diagonal = row[0]++, least = row[0];
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (word[i - 1] != *key);
            diagonal = row[i];
            row[i] = RP_MIN(replaced, RP_MIN(row[i], row[i - 1]) + 1);
            least = RP_MIN(least, row[i]);
        }
        if (least > MAX_TYPOS)
            return false;
    }
    return row[length] <= MAX_TYPOS;
}

enum rp_flag rp_flag_find_similar(const char *key)
{
    char word[WORD_SIZE] = "";
    if (!copy_word(key, word))
        return RP_FLAG_COUNT;
    drop_separators(word);
    enum rp_flag flag = 0;
    for (; flag < RP_FLAG_COUNT; flag++) {
        char known[WORD_SIZE] = "";
        copy_word(rp_flag_table[flag].key, known);
        drop_separators(known);
        if (is_near(word, known))
            break;
    }
    return flag;
}
