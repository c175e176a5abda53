#include "base/seconds.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define MAX_WHOLE_DIGITS 9

bool rp_seconds_parse(const char *text, size_t length, int64_t *value_ns)
{
    if (length > 0 && text[length - 1] == 's')
        length--;
    int64_t total_ns = 0, place_ns = RP_SECOND;
    bool in_fraction = false, has_digit = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (text[i] < '0' || text[i] > '9' || (!in_fraction && i >= MAX_WHOLE_DIGITS))
            return false;
        has_digit = true;
        if (in_fraction)
            place_ns /= 10;
        else
            total_ns *= 10;
        total_ns += (text[i] - '0') * place_ns;
    }
    if (has_digit)
        *value_ns = total_ns;
    return has_digit;
}

bool rp_age_parse(const char *text, int64_t *age_ns)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
    size_t length = strspn(text, "0123456789.");
    const char *unit = text + length + strspn(text + length, " ");
    for (size_t i = 0; i < RP_COUNT(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return rp_seconds_parse(text, length, age_ns) &&
                   !__builtin_mul_overflow(*age_ns, units[i].seconds, age_ns) && *age_ns > 0;
    return false;
}
