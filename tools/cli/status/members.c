#include "tools/cli/status/members.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/encoding/rfc3339.h"
#include "base/macros.h"

const char *rp_text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

long long rp_number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

int64_t rp_epoch_s_of(const json_t *object, const char *key)
{
    int64_t epoch_ns;
    return rp_rfc3339_parse(rp_text_of(object, key), &epoch_ns) ? epoch_ns / RP_SECOND : 0;
}

struct rp_words rp_size_in_words(long long bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < RP_COUNT(units); unit++)
        size /= 1024;
    struct rp_words words;
    snprintf(words.text, sizeof words.text, "%.4g %s", size, units[unit]);
    return words;
}

struct rp_words rp_span_in_words(long long seconds)
{
    struct rp_words words;
    if (seconds < 120)
        snprintf(words.text, sizeof words.text, "%lld s", seconds);
    else if (seconds < 7200)
        snprintf(words.text, sizeof words.text, "%lld min", seconds / 60);
    else if (seconds < 172800)
        snprintf(words.text, sizeof words.text, "%.3g h", (double)seconds / 3600);
    else
        snprintf(words.text, sizeof words.text, "%lld days", seconds / 86400);
    return words;
}

struct rp_words rp_time_in_words(const json_t *object, const char *key)
{
    const char *text = rp_text_of(object, key);
    struct rp_words words = {"never"};
    int64_t epoch_s = rp_epoch_s_of(object, key);
    if (epoch_s == 0)
        return words;
    long long ago = rp_epoch_ns() / RP_SECOND - epoch_s;
    snprintf(words.text, sizeof words.text, "%.24s (%s%.32s%s)", text, ago < 0 ? "in " : "",
             rp_span_in_words(ago < 0 ? -ago : ago).text, ago < 0 ? "" : " ago");
    return words;
}
