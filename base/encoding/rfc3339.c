#include "base/encoding/rfc3339.h"

#include <stdio.h>
#include <time.h>

#include "base/clock.h"

#define DATE_AND_TIME "%Y-%m-%dT%H:%M:%S"

bool rp_rfc3339_parse(const char *text, int64_t *epoch_ns)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? strptime(text, DATE_AND_TIME, &parts) : NULL;
    /* strptime takes 31 days for any month, and timegm carries those over. */
    struct tm day = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    if (!rest || timegm(&day) == -1 || day.tm_mon != parts.tm_mon)
        return false;
    int64_t fraction_ns = 0, digit_ns = RP_SECOND;
    if (rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9')
        for (rest++; *rest >= '0' && *rest <= '9'; rest++)
            fraction_ns += (*rest - '0') * (digit_ns /= 10);
    rest = strptime(rest, "%z", &zone);
    int64_t seconds = timegm(&parts) - zone.tm_gmtoff;
    if (!rest || *rest || seconds < 0 || seconds >= INT64_MAX / RP_SECOND)
        return false;
    *epoch_ns = seconds * RP_SECOND + fraction_ns;
    return true;
}

void rp_rfc3339_format(char text[RP_RFC3339_SIZE], int64_t epoch_ns, int fraction_digits)
{
    time_t seconds = epoch_ns / RP_SECOND;
    struct tm parts;
    size_t used = strftime(text, RP_RFC3339_SIZE, DATE_AND_TIME, gmtime_r(&seconds, &parts));
    char fraction[16];
    snprintf(fraction, sizeof fraction, ".%09d", (int)(epoch_ns % RP_SECOND));
    snprintf(text + used, RP_RFC3339_SIZE - used, "%.*sZ",
             fraction_digits > 0 ? 1 + fraction_digits : 0, fraction);
}
