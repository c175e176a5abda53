#include "tools/intake/pages/page_selection.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/encoding/json.h"
#include "proto/sample_types.h"
#include "tools/intake/store/filter.h"
#include "tools/intake/store/json_members.h"

#define MAX_SIZE (8 * RP_MIB)

static int narrow_filter(json_t *uploads, json_t *filter, struct rp_error *error)
{
    struct rp_buffer ids = {0};
    for (void *at = json_object_iter(uploads); at; at = json_object_iter_next(uploads, at))
        rp_buffer_printf(&ids, "%s%s", ids.size ? "," : "", json_object_iter_key(at));
    int result = ids.failed ? rp_fail(error, -ENOMEM, "out of memory")
                 : ids.size ? rp_filter_add(filter, false, "upload", ids.data, ids.size, error)
                            : rp_fail(error, -EINVAL, "the selection holds no samples");
    rp_buffer_free(&ids);
    return result;
}

int rp_page_selection_read(const struct rp_spill_buffer *body, json_t **selection, json_t *filter,
                           struct rp_error *error)
{
    if (body->size > MAX_SIZE)
        return rp_fail(error, -EFBIG, "the selection is past %zu MiB: open fewer uploads",
                       MAX_SIZE / RP_MIB);
    struct rp_buffer text = {0};
    int result = rp_spill_buffer_read(body, &text, error);
    if (result == 0 && (result = rp_json_parse(text.data, text.size, selection, NULL)) != 0)
        rp_error_set(error, result == -ENOMEM ? "out of memory" : "the selection is not JSON");
    rp_buffer_free(&text);
    return result != 0 ? result
                       : narrow_filter(json_object_get(*selection, "uploads"), filter, error);
}

/* Rounds as the page does. False for a share that is missing or no share. */
static bool cut_sample(struct rp_profile *profile, size_t index, const json_t *shares, size_t first)
{
    int cpu = rp_sample_type_index(profile, RP_SAMPLE_CPU);
    int64_t *values = rp_profile_values(profile, index);
    for (size_t type = 0; type < profile->types.count; type++) {
        double share = json_number_value(json_array_get(shares, first + ((int)type == cpu)));
        if (share <= 0 || share > 1)
            return false;
        if (share < 1)
            values[type] = (int64_t)floor((double)values[type] * share + 0.5);
    }
    return true;
}

/* Returns whether that left some of its time span out. */
static bool cut_span(struct rp_profile *profile, int64_t from_ns, int64_t until_ns)
{
    int64_t start_ns = profile->start_epoch_ns, duration_ns = profile->duration_ns;
    int64_t end_ns = RP_MIN(rp_value_add(start_ns, duration_ns), until_ns);
    profile->start_epoch_ns = RP_MIN(RP_MAX(start_ns, from_ns), until_ns);
    profile->duration_ns = RP_MAX(end_ns - profile->start_epoch_ns, 0);
    return profile->duration_ns < duration_ns;
}

static int refuse_upload(int64_t id, struct rp_error *error)
{
    return rp_fail(error, -EINVAL, "the selection does not fit upload %" PRId64 ": reload the page",
                   id);
}

int rp_page_selection_apply(const json_t *selection, int64_t id, struct rp_profile *profile,
                            struct rp_sample_losses *losses, struct rp_error *error)
{
    char key[24];
    snprintf(key, sizeof key, "%" PRId64, id);
    const json_t *upload = json_object_get(json_object_get(selection, "uploads"), key);
    const json_t *shares = json_object_get(upload, "shares");
    const char *marks = rp_member_text(upload, "samples");
    size_t count = profile->samples.count, kept = 0, cut = 0;
    if (!marks || strspn(marks, "01p") != count || marks[count])
        return refuse_upload(id, error);
    int64_t until_ns = RP_MAX(rp_member_number(selection, "until", INT64_MAX), 1);
    for (size_t i = 0; i < count; i++) {
        if (marks[i] == '0')
            continue;
        if (marks[i] == 'p' && !cut_sample(profile, i, shares, 2 * cut++))
            return refuse_upload(id, error);
        struct rp_sample *sample = &profile->samples.items[i];
        sample->end_epoch_ns = RP_MIN(sample->end_epoch_ns, until_ns);
        rp_sample_move(profile, i, kept++);
    }
    profile->samples.count = kept;
    losses->cut_samples |= cut > 0;
    losses->is_partial |= cut_span(profile, rp_member_number(selection, "from", 0), until_ns) ||
                          cut > 0 || kept < count;
    return 0;
}
