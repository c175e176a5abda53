#include "tools/intake/pages/total_coverage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/comments.h"
#include "tools/intake/store/json_members.h"

static bool has_total(const struct rp_profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->totals.count; i++)
        if (strcmp(rp_profile_string(profile, profile->totals.items[i].name), name) == 0)
            return true;
    return false;
}

static bool drop_total(struct rp_profile *profile, const char *name)
{
    size_t count = profile->totals.count;
    profile->totals.count = 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(rp_profile_string(profile, profile->totals.items[i].name), name) != 0)
            profile->totals.items[profile->totals.count++] = profile->totals.items[i];
    return profile->totals.count < count;
}

/* `part` is FIRST+COUNT/ALL. The parts of one profile share their start and ALL. */
static int add_part(struct rp_total_coverage *coverage, int64_t start_ns, const char *part)
{
    const char *plus = strchr(part, '+'), *slash = strchr(part, '/');
    int64_t count = plus ? RP_MAX(strtoll(plus + 1, NULL, 10), 0) : 0;
    int64_t all = slash ? strtoll(slash + 1, NULL, 10) : 0;
    char key[48];
    snprintf(key, sizeof key, "%" PRId64 "/%" PRId64, start_ns, all);
    if (!coverage->missing_samples)
        coverage->missing_samples = json_object();
    int64_t missing = rp_value_add(rp_member_number(coverage->missing_samples, key, all), -count);
    if (missing != 0)
        return json_object_set_new(coverage->missing_samples, key, json_integer(missing)) == 0
                   ? 0
                   : -ENOMEM;
    json_object_del(coverage->missing_samples, key);
    return 0;
}

int rp_total_coverage_add(struct rp_total_coverage *coverage, const struct rp_profile *profile)
{
    const char *part = rp_next_comment(profile, RP_COMMENT_PART, &(size_t){0});
    /* The first part has the totals of all. */
    if (!part || part[0] == '0') {
        coverage->lacks_process_cpu |= !has_total(profile, RP_TOTAL_PROCESS_CPU);
        coverage->lacks_profiler_cpu |= !has_total(profile, RP_TOTAL_PROFILER_CPU);
    }
    return part ? add_part(coverage, profile->start_epoch_ns, part) : 0;
}

void rp_total_coverage_apply(const struct rp_total_coverage *coverage, struct rp_profile *merged)
{
    bool is_partial = coverage->is_partial || json_object_size(coverage->missing_samples) > 0;
    bool dropped = false;
    if (is_partial || coverage->lacks_process_cpu) {
        dropped |= drop_total(merged, RP_TOTAL_PROCESS_CPU);
        dropped |= drop_total(merged, RP_TOTAL_OUTSIDE_CPU);
    }
    if (is_partial || coverage->lacks_profiler_cpu)
        dropped |= drop_total(merged, RP_TOTAL_PROFILER_CPU);
    /* A profile whose sampler was inside has no such total, and adds nothing to it. */
    if (is_partial)
        dropped |= drop_total(merged, RP_TOTAL_OBSERVER_CPU);
    if (dropped)
        rp_profile_add_comment(
            merged, RP_COMMENT_NOTE "%s",
            is_partial ? "Only parts of some profiles are merged, so the CPU totals are "
                         "left out. Windows and losses are counted for whole profiles."
                       : "CPU totals that some of the profiles lack are left out.");
}

void rp_total_coverage_free(struct rp_total_coverage *coverage)
{
    json_decref(coverage->missing_samples);
}
