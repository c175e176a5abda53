#include "proto/sample_types.h"

#include <string.h>

#include "base/clock.h"

const struct rp_sample_type rp_sample_types[] = {
#define X(id, name, unit, word, alias, title, needs_cpu_time, value)                               \
    {name, unit, word, alias, title, needs_cpu_time},
    RP_SAMPLE_TYPES(X)
#undef X
};

const struct rp_sample_type *rp_sample_type_named(const char *name)
{
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++)
        if (strcmp(name, rp_sample_types[id].name) == 0 ||
            strcmp(name, rp_sample_types[id].alias) == 0)
            return &rp_sample_types[id];
    return NULL;
}

int rp_sample_type_add(struct rp_profile *profile, enum rp_sample_type_id id)
{
    return rp_profile_add_type(profile, rp_sample_types[id].name, rp_sample_types[id].unit);
}

int rp_sample_type_index(const struct rp_profile *profile, enum rp_sample_type_id id)
{
    int index = rp_profile_find_type(profile, rp_sample_types[id].name);
    return index >= 0 ? index : rp_profile_find_type(profile, rp_sample_types[id].alias);
}

const struct rp_sample_type *rp_sample_type_at(const struct rp_profile *profile, size_t index)
{
    const char *unit = rp_profile_string(profile, profile->types.items[index].unit);
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++)
        if (rp_sample_type_index(profile, id) == (int)index &&
            strcmp(unit, rp_sample_types[id].unit) == 0)
            return &rp_sample_types[id];
    return NULL;
}

int64_t rp_unit_ns(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        int64_t ns;
    } units[] = {{"nanosecond", "ns", 1},
                 {"microsecond", "us", RP_US},
                 {"millisecond", "ms", RP_MS},
                 {"second", "s", RP_SECOND}};
    for (size_t i = 0; i < RP_COUNT(units); i++)
        if (strncmp(unit, units[i].name, strlen(units[i].name)) == 0 ||
            strcmp(unit, units[i].symbol) == 0)
            return units[i].ns;
    return 0;
}
