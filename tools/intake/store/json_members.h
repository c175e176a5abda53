/*
 * The intake holds filters, metadata and rows as JSON objects. Any thread may read them with these.
 */
#ifndef RP_TOOLS_INTAKE_STORE_JSON_MEMBERS_H
#define RP_TOOLS_INTAKE_STORE_JSON_MEMBERS_H

#include <jansson.h>
#include <stdint.h>

/* NULL when there is no such string. */
static inline const char *rp_member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static inline int64_t rp_member_number(const json_t *object, const char *name, int64_t fallback)
{
    const json_t *member = json_object_get(object, name);
    return json_is_integer(member) ? json_integer_value(member) : fallback;
}

#endif
