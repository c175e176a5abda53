#include "tools/intake/upload/pyroscope_rules.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "transport/pyroscope_parts.h"

#define MAX_AGE_NS (3600 * RP_SECOND)
#define MAX_LEAD_NS (600 * RP_SECOND)

/* The label service_name, where there is one, overrides the name's start. */
static void append_service(const char *name, struct rp_buffer *tags)
{
    const char *label = strstr(name, "{service_name=");
    label = label ? label : strstr(name, ",service_name=");
    const char *service = label ? strchr(label, '=') + 1 : name;
    rp_buffer_printf(tags, "service:%.*s", (int)strcspn(service, ",{}"), service);
}

static bool list_tags(const char *name, struct rp_buffer *tags)
{
    size_t length = strspn(name, RP_PYROSCOPE_SERVICE_CHARACTERS);
    if (length == 0 || !rp_text_is_utf8(name, strlen(name)))
        return false;
    append_service(name, tags);
    const char *next = name + length;
    if (*next != '{')
        return *next == '\0';
    for (next++; *next != '}'; next += *next == ',') {
        next += strspn(next, " ");
        size_t key_length = strspn(next, RP_PYROSCOPE_KEY_CHARACTERS), whole = strcspn(next, ",}");
        if (key_length == 0 || next[key_length] != '=')
            return false;
        rp_buffer_printf(tags, ",%.*s:%.*s", (int)key_length, next, (int)(whole - key_length - 1),
                         next + key_length + 1);
        next += whole;
    }
    return next[1] == '\0';
}

int rp_pyroscope_list_tags(const char *name, struct rp_buffer *tags, struct rp_error *error)
{
    if (!list_tags(name, tags))
        return rp_fail(error, -EBADMSG, "the query needs name=SERVICE{KEY=VALUE,...}");
    return tags->failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
}

int rp_pyroscope_check_limits(const struct rp_profile *profile, int64_t start_epoch_ns,
                              struct rp_error *error)
{
    int64_t now_ns = rp_epoch_ns();
    for (size_t i = 0; i < profile->types.count; i++)
        if (strchr(rp_profile_string(profile, profile->types.items[i].type), '-'))
            return rp_fail(error, -EDOM, "a sample type has a hyphen: send wall and cpu");
    if (profile->samples.count > RP_PYROSCOPE_MAX_SAMPLES)
        return rp_fail(error, -EDOM, "the profile has more than %d samples",
                       RP_PYROSCOPE_MAX_SAMPLES);
    if (start_epoch_ns < now_ns - MAX_AGE_NS || start_epoch_ns > now_ns + MAX_LEAD_NS)
        return rp_fail(error, -EDOM, "the profile is over an hour old, or over 10 minutes ahead");
    return 0;
}
