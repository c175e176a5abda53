#include "tools/intake/store/retention.h"

#include <errno.h>

#include "base/seconds.h"
#include "sdk/settings/size.h"

#define MIN_SIZE (64 * RP_KIB)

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
    if (age && !rp_age_parse(age, &retention->age_ns))
        return rp_fail(error, -EINVAL,
                       "--keep-age takes a time with its unit (s, m, h, d or w), such as 12h or "
                       "30d, not '%s'",
                       age);
    return 0;
}
