#include "tools/intake/store/retention.h"

#include <errno.h>
#include <string.h>

#include "base/seconds.h"
#include "sdk/settings/size.h"

#define MIN_SIZE (64 * RP_KIB)

/* The unit is required: a number of days that was taken for seconds would delete everything. */
static bool parse_age(const char *text, int64_t *age_ns)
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

int rp_retention_parse(struct rp_retention *retention, const char *size, const char *age,
                       struct rp_error *error)
{
    *retention = (struct rp_retention){0};
    uint64_t bytes = 0;
    if (size && (!rp_size_parse(size, &bytes) || bytes < MIN_SIZE))
        return rp_fail(error, -EINVAL,
                       "--keep-size takes a size of at least 64K, such as 500M or 5G, not '%s'",
                       size);
    retention->size = (int64_t)RP_MIN(bytes, INT64_MAX);
    if (age && !parse_age(age, &retention->age_ns))
        return rp_fail(error, -EINVAL,
                       "--keep-age takes a time with its unit (s, m, h, d or w), such as 12h or "
                       "30d, not '%s'",
                       age);
    return 0;
}
