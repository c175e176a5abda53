#include "tools/inputs/times.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/rfc3339.h"
#include "base/seconds.h"

static bool parse_number(const char *text, size_t digits, int64_t *epoch_ns)
{
    int64_t unit_ns = digits <= 11 ? RP_SECOND : digits <= 14 ? RP_MS : digits <= 17 ? RP_US : 1;
    const char *fraction = text + digits;
    int64_t fraction_ns = 0;
    if (*fraction && !rp_seconds_parse(fraction, strlen(fraction), &fraction_ns))
        return false;
    errno = 0;
    int64_t whole = strtoll(text, NULL, 10);
    return digits > 0 && errno == 0 && !__builtin_mul_overflow(whole, unit_ns, epoch_ns) &&
           !__builtin_add_overflow(*epoch_ns, fraction_ns / (RP_SECOND / unit_ns), epoch_ns);
}

bool rp_time_parse(const char *text, int64_t *epoch_ns)
{
    size_t digits = strspn(text, "0123456789");
    if (!text[strspn(text, "0123456789.")])
        return parse_number(text, digits, epoch_ns);
    char copy[128];
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return false;
    /* A space may stand for the T. In a query, a plus that was not escaped arrives as one too. */
    for (char *space = copy; (space = strchr(space, ' '));)
        *space = strchr(copy, 'T') ? '+' : 'T';
    return rp_rfc3339_parse(copy, epoch_ns);
}
