/* Cuts a profile that is too large to upload into whole profiles that are not. */
#include <errno.h>

#include "exporter/exporter.h"

#define MANY_SAMPLES 150000
#define SLICES 100

/* The totals go with the first sample, so that the parts' totals add up as their samples do. */
static int write_range(const struct rp_profile *profile, size_t first, size_t count,
                       struct rp_buffer *out, struct rp_error *error)
{
    if (count == profile->samples.count)
        return rp_profile_write(profile, out, error);
    struct rp_profile part = {0};
    struct rp_merge_options range = {
        .drop_totals = first > 0, .first_sample = first, .sample_count = count};
    int result = rp_profile_merge(&part, profile, &range, error);
    if (result == 0)
        result = rp_profile_write(&part, out, error);
    rp_profile_free(&part);
    return result;
}

static int encode_range(const struct rp_profile *profile, size_t first, size_t count,
                        size_t max_size, rp_buffers *parts, struct rp_error *error);

/* `size` is what the whole range takes, or is expected to. */
static int encode_pieces(const struct rp_profile *profile, size_t first, size_t count, size_t size,
                         size_t max_size, rp_buffers *parts, struct rp_error *error)
{
    int result = 0;
    for (size_t left = RP_MIN(size / max_size + 1, count); left > 0 && result == 0; left--) {
        size_t taken = count / left;
        result = encode_range(profile, first, taken, max_size, parts, error);
        first += taken;
        count -= taken;
    }
    return result;
}

static int encode_range(const struct rp_profile *profile, size_t first, size_t count,
                        size_t max_size, rp_buffers *parts, struct rp_error *error)
{
    struct rp_buffer part = {0};
    int result = write_range(profile, first, count, &part, error);
    size_t size = part.size;
    if (result == 0 && size <= max_size) {
        if (rp_array_push(parts, part))
            return 0;
        result = rp_fail(error, -ENOMEM, "out of memory while splitting a profile");
    }
    rp_buffer_free(&part);
    if (result == 0 && (count <= 1 || max_size == 0))
        return rp_fail(error, -EFBIG, "the profile cannot be split into parts of %zu bytes",
                       max_size);
    return result ? result : encode_pieces(profile, first, count, size, max_size, parts, error);
}

/* From two small slices, whose difference leaves out the tables that every part repeats. */
static size_t expected_size(const struct rp_profile *profile)
{
    size_t slice = profile->samples.count / SLICES, sizes[2] = {0, 0};
    for (size_t i = 0; i < RP_COUNT(sizes); i++) {
        struct rp_buffer out = {0};
        if (write_range(profile, slice * SLICES / 2, (i + 1) * slice, &out, NULL) == 0)
            sizes[i] = out.size;
        rp_buffer_free(&out);
    }
    return sizes[0] > 0 && sizes[1] > sizes[0] ? sizes[0] + (sizes[1] - sizes[0]) * (SLICES - 1)
                                               : 0;
}

int rp_export_encode(const struct rp_profile *profile, size_t max_size, rp_buffers *parts,
                     struct rp_error *error)
{
    size_t count = profile->samples.count;
    /* Compressing it whole, only to find it too large, would nearly double the time. */
    size_t size = count >= MANY_SAMPLES && max_size > 0 ? expected_size(profile) : 0;
    return size > max_size ? encode_pieces(profile, 0, count, size, max_size, parts, error)
                           : encode_range(profile, 0, count, max_size, parts, error);
}
