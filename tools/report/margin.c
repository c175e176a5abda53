#include "tools/report/margin.h"

#include <math.h>
#include <string.h>

#include "exporter/comments.h"
#include "proto/sample_types.h"

#define Z 1.96 /* standard errors, for 95% */
#define MAX_MARGIN 9e18

static int64_t number_of(const struct rp_profile *profile, uint32_t labels, const char *key,
                         int64_t otherwise)
{
    const struct rp_label *label = rp_profile_find_label(profile, labels, key);
    return label && !label->text && label->number >= 0 ? label->number : otherwise;
}

static double interval_of_count(const struct rp_profile *profile, struct rp_value_type type)
{
    const char *name = rp_profile_string(profile, type.type);
    if (strcmp(rp_profile_string(profile, type.unit), RP_UNIT_COUNT) != 0)
        return -1;
    if (strcmp(name, RP_TYPE_SAMPLES) == 0)
        return 1;
    return strcmp(name, RP_TYPE_WEIGHT) == 0 && profile->period_type.type == type.type &&
                   profile->period > 1 &&
                   !rp_next_comment(profile, RP_COMMENT_NO_INTERVALS, &(size_t){0})
               ? (double)profile->period
               : -1;
}

struct rp_sampling rp_sampling_of(const struct rp_profile *profile, uint32_t labels, int type,
                                  int64_t default_ns)
{
    if (type < 0)
        return (struct rp_sampling){.interval = -1};
    if (type != rp_sample_type_index(profile, RP_SAMPLE_WALL) &&
        type != rp_sample_type_index(profile, RP_SAMPLE_CPU))
        return (struct rp_sampling){.interval =
                                        interval_of_count(profile, profile->types.items[type])};
    int64_t unit_ns = rp_unit_ns(rp_profile_string(profile, profile->types.items[type].unit));
    int64_t interval_ns =
        number_of(profile, labels, RP_LABEL_INTERVAL, default_ns ? default_ns : -1);
    return (struct rp_sampling){unit_ns ? (double)interval_ns / (double)unit_ns : -1,
                                (double)number_of(profile, labels, RP_LABEL_DOUBT, 0) / 1000};
}

struct rp_uncertainty rp_uncertainty_of(int64_t value, struct rp_sampling sampling)
{
    /* A difference of two profiles has negative values, whose errors add all the same. */
    double size = fabs((double)value);
    if (sampling.interval <= 0)
        return (struct rp_uncertainty){.is_unknown = sampling.interval < 0 && value != 0};
    return (struct rp_uncertainty){size, size * sampling.interval, size * sampling.doubt, false};
}

int64_t rp_margin(const struct rp_uncertainty *part, const struct rp_uncertainty *whole)
{
    if (part->variance <= 0 || whole->is_unknown)
        return 0;
    /* With the total fixed, the part is as certain as the rest. This is n p (1 - p) for n samples.
     */
    double variance = part->variance * RP_MAX(1 - part->variance / whole->variance, 0);
    /* The upper half of a score interval, which holds for a few samples too. */
    double few = Z * Z / 2 * part->variance / part->sampled;
    double margin = few + sqrt(Z * Z * variance + few * few);
    return (int64_t)ceil(RP_MIN(margin + (part->doubt > 0 ? whole->doubt : 0), MAX_MARGIN));
}
