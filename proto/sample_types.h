/*
 * The sample types that rumprof writes, and recognizes in other tools' profiles. The exporter, the
 * transport, the validator, the reports, the viewer and the intake all read this table, so a new
 * type is one new row. Nothing here has state: any thread may call it.
 */
#ifndef RP_PROTO_SAMPLE_TYPES_H
#define RP_PROTO_SAMPLE_TYPES_H

#include "proto/profile.h"

/*
 * X(ID, name, unit, word, alias, title, needs_cpu_time, value), in the order of a profile's values.
 * The first row is the default type. `value` is an expression in the `wall_ns` and `cpu_ns` that
 * the exporter has accounted to one stack. Either may be the larger, and it must not be negative.
 */
#define RP_SAMPLE_TYPES(X)                                                                         \
    X(WALL, "wall-time", RP_UNIT_NANOSECONDS, "wall", "wall", "wall time", false, wall_ns)         \
    X(CPU, "cpu-time", RP_UNIT_NANOSECONDS, "cpu", "cpu", "CPU time", true, cpu_ns)

/* Other tools' types that can have margins of error. A weight's interval is its profile's period.
 */
#define RP_TYPE_SAMPLES "samples"
#define RP_TYPE_WEIGHT "weight"

enum rp_sample_type_id {
#define X(id, ...) RP_SAMPLE_##id,
    RP_SAMPLE_TYPES(X)
#undef X
        RP_SAMPLE_TYPE_COUNT
};

struct rp_sample_type {
    const char *name, *unit; /* as they stand in a profile */
    const char *word;        /* what --by takes */
    const char *alias;       /* its name in other profilers and in Pyroscope, which refuses "-" */
    const char *title;       /* for people, in the middle of a sentence */
    bool needs_cpu_time;     /* it is written only while CPU time is recorded */
};

extern const struct rp_sample_type rp_sample_types[RP_SAMPLE_TYPE_COUNT];

/* The row with this name or alias, or NULL. */
const struct rp_sample_type *rp_sample_type_named(const char *name);

/* Adds the type to the profile. Returns its index there, or -1. */
int rp_sample_type_add(struct rp_profile *profile, enum rp_sample_type_id id);

/* The type's index in the profile, by its name or else its alias and in any unit, or -1. */
int rp_sample_type_index(const struct rp_profile *profile, enum rp_sample_type_id id);

/* The row that has this index by the function above, if the unit is the row's too; else NULL. */
const struct rp_sample_type *rp_sample_type_at(const struct rp_profile *profile, size_t index);

/* The length of a unit of time, from nanoseconds to seconds. 0 for any other unit. */
int64_t rp_unit_ns(const char *unit);

#endif
