#include "tools/intake/pages/sample_filter.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "tools/intake/upload/metadata.h"

struct span {
    int64_t start_ns, end_ns;
};

static bool has_view(const struct rp_profile *profile, uint32_t labels, const char *view,
                     bool *any_view)
{
    const char *id = rp_sample_label_text(profile, labels, RP_LABEL_VIEW_ID);
    const char *name = rp_sample_view_name(profile, labels);
    *any_view |= id[0] || name[0];
    return view[0] ? strcmp(id, view) == 0 || strcmp(name, view) == 0 : !id[0] && !name[0];
}

static bool has_other_session(const struct rp_profile *profile, uint32_t labels,
                              const char *session)
{
    const struct rp_label *label = rp_profile_find_label(profile, labels, RP_LABEL_SESSION_ID);
    return label && strcasecmp(rp_profile_string(profile, label->text), session) != 0;
}

/* Never empty, and within the upload's own span, so that ranges that cover it lose nothing. */
static struct span span_of(const struct rp_profile *profile, size_t index, int wall,
                           struct span whole)
{
    int64_t end_ns = profile->samples.items[index].end_epoch_ns;
    int64_t wall_ns = wall < 0 ? 1 : rp_profile_values(profile, index)[wall];
    end_ns = RP_MIN(RP_MAX(end_ns, whole.start_ns + 1), whole.end_ns);
    return (struct span){RP_MAX(end_ns - RP_MAX(wall_ns, 1), whole.start_ns), end_ns};
}

/* Differences of this are exact: the pieces of a sample add up to it. */
static int64_t share_before(int64_t value, struct span span, int64_t time_ns)
{
    return (int64_t)((__int128)value * (time_ns - span.start_ns) / (span.end_ns - span.start_ns));
}

/* False when nothing of the sample is left. */
static bool cut_to_range(struct rp_profile *profile, size_t index, int wall, struct span whole,
                         struct span range, struct rp_sample_losses *losses)
{
    struct rp_sample *sample = &profile->samples.items[index];
    if (!sample->end_epoch_ns) {
        losses->lacks_times = true;
        return false;
    }
    struct span own = span_of(profile, index, wall, whole);
    struct span kept = {RP_MAX(own.start_ns, range.start_ns), RP_MIN(own.end_ns, range.end_ns)};
    if (kept.start_ns >= kept.end_ns)
        return false;
    if (kept.start_ns == own.start_ns && kept.end_ns == own.end_ns)
        return true;
    int64_t *values = rp_profile_values(profile, index);
    for (size_t type = 0; type < profile->types.count; type++)
        values[type] = share_before(values[type], own, kept.end_ns) -
                       share_before(values[type], own, kept.start_ns);
    sample->end_epoch_ns = kept.end_ns;
    losses->cut_samples = true;
    return true;
}

void rp_sample_move(struct rp_profile *profile, size_t from, size_t to)
{
    memmove(rp_profile_values(profile, to), rp_profile_values(profile, from),
            profile->types.count * sizeof(int64_t));
    profile->samples.items[to] = profile->samples.items[from];
}

static void keep_samples(struct rp_profile *profile, const struct rp_sample_filter *filter,
                         struct rp_sample_losses *losses)
{
    int64_t start_ns = RP_MIN(profile->start_epoch_ns, INT64_MAX - 1);
    struct span whole = {start_ns, rp_value_add(start_ns, RP_MAX(profile->duration_ns, 1))};
    struct span range = {RP_MAX(filter->from_ns, whole.start_ns),
                         RP_MIN(filter->until_ns, whole.end_ns)};
    bool partly = range.start_ns > whole.start_ns || range.end_ns < whole.end_ns, any_view = false;
    int wall = rp_common_type_index(profile, RP_SAMPLE_WALL);
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t labels = profile->samples.items[i].labels;
        if ((filter->view && !has_view(profile, labels, filter->view, &any_view)) ||
            (filter->session && has_other_session(profile, labels, filter->session)) ||
            (partly && !cut_to_range(profile, i, wall, whole, range, losses)))
            continue;
        rp_sample_move(profile, i, kept++);
    }
    bool lost_samples = kept < profile->samples.count;
    losses->is_partial = lost_samples || partly;
    losses->lacks_views = filter->view && lost_samples && !any_view;
    profile->samples.count = kept;
    if (partly) {
        profile->start_epoch_ns = range.start_ns;
        profile->duration_ns = range.end_ns - range.start_ns;
    }
}

static int find_column(const struct rp_profile *profile, const json_t *type)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        json_t *own = rp_common_type_text(profile, i);
        bool same = json_equal(own, type);
        json_decref(own);
        if (same)
            return (int)i;
    }
    return -1;
}

static int keep_types(struct rp_profile *profile, const json_t *wanted)
{
    size_t count = json_array_size(wanted);
    int columns[RP_PROFILE_MAX_TYPES];
    struct rp_value_type types[RP_PROFILE_MAX_TYPES];
    uint32_t default_type = 0;
    for (size_t i = 0; i < count; i++) {
        if ((columns[i] = find_column(profile, json_array_get(wanted, i))) < 0)
            return -ENOMEM;
        uint32_t own = profile->types.items[columns[i]].type;
        const char *name = rp_common_type_name(profile, (size_t)columns[i]);
        types[i] = profile->types.items[columns[i]];
        if (name != rp_profile_string(profile, own))
            types[i].type = rp_profile_add_string(profile, name);
        if (profile->default_type == own)
            default_type = types[i].type;
        if (profile->period_type.type == own)
            profile->period_type.type = types[i].type;
    }
    /* The rows get shorter, so each moves to where no unread one is. */
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        int64_t row[RP_PROFILE_MAX_TYPES];
        for (size_t i = 0; i < count; i++)
            row[i] = rp_profile_values(profile, sample)[columns[i]];
        memcpy(rp_profile_values(profile, 0) + sample * count, row, count * sizeof *row);
    }
    memcpy(profile->types.items, types, count * sizeof *types);
    profile->types.count = count;
    profile->default_type = default_type;
    return profile->failed ? -ENOMEM : 0;
}

int rp_sample_filter_apply(struct rp_profile *profile, const struct rp_sample_filter *filter,
                           struct rp_sample_losses *losses)
{
    *losses = (struct rp_sample_losses){0};
    keep_samples(profile, filter, losses);
    return keep_types(profile, filter->types);
}
