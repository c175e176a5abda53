/* However a profile is written, read, merged or split, each stack and label keeps its values. */
#include <string.h>

#include "base/random.h"
#include "exporter/exporter.h"
#include "tests/unit/properties/dice.h"

#define PLACES 12

static const char *const type_names[] = {"wall-time", "cpu-time", "samples"};

static uint32_t draw_location(struct rp_profile *profile, const char *const names[PLACES],
                              uint64_t base)
{
    struct rp_line lines[3];
    struct rp_location location = {dice_below(4096), 0, (uint32_t)dice_below(RP_COUNT(lines) + 1),
                                   lines};
    for (size_t i = 0; i < location.line_count; i++) {
        struct rp_function function = {
            .name = rp_profile_add_string(profile, names[dice_below(PLACES)])};
        function.filename = rp_profile_add_string(profile, names[dice_below(PLACES)]);
        lines[i].function = rp_profile_add_function(profile, function);
        lines[i].line = (uint32_t)dice_number();
    }
    if (dice_below(4)) {
        uint64_t shift;
        struct rp_mapping mapping = {base, base + 4096,
                                     .filename = rp_profile_add_string(profile, "/app")};
        location.mapping = rp_profile_add_mapping(profile, mapping, &shift);
        location.address += base + shift;
    }
    return rp_profile_add_location(profile, location);
}

static uint32_t draw_labels(struct rp_profile *profile, const char *const names[PLACES])
{
    struct rp_label labels[] = {
        rp_profile_text_label(profile, RP_LABEL_VIEW_ID, names[dice_below(PLACES)]), {0}};
    labels[1].key = rp_profile_add_string(profile, RP_LABEL_THREAD_ID);
    labels[1].number = (int64_t)dice_number();
    return rp_profile_add_labels(profile, labels, dice_below(RP_COUNT(labels) + 1));
}

static struct rp_profile draw_profile(size_t samples)
{
    struct rp_profile profile = {.start_epoch_ns = 1 + (int64_t)(dice_number() >> 2)};
    profile.duration_ns = (int64_t)(dice_number() >> 2);
    for (size_t first = dice_below(3), left = 1 + dice_below(3); left > 0; left--)
        rp_profile_add_type(&profile, type_names[(first + left) % 3], RP_UNIT_NANOSECONDS);
    const char *names[PLACES];
    for (size_t i = 0; i < PLACES; i++)
        names[i] = dice_string(20);
    uint64_t base = dice_below(1000) << 12;
    for (size_t i = 0; i < samples; i++) {
        struct rp_sample sample = {(uint32_t)dice_below(rp_intern_table_count(&profile.stacks) + 1),
                                   0, 0};
        for (uint64_t more = dice_below(3); more > 0; more--)
            sample.stack =
                rp_profile_add_stack(&profile, sample.stack, draw_location(&profile, names, base));
        sample.labels = draw_labels(&profile, names);
        sample.end_epoch_ns = dice_below(2) ? (int64_t)(dice_number() >> 1) : 0;
        int64_t values[RP_COUNT(type_names)];
        for (size_t type = 0; type < RP_COUNT(values); type++)
            values[type] = (int64_t)dice_number() / 1024;
        rp_profile_add_sample(&profile, sample, values);
    }
    rp_profile_add_total(&profile, "windows", (int64_t)dice_number() / 1024);
    return profile;
}

static uint64_t hash_text(uint64_t hash, const struct rp_profile *profile, uint32_t string)
{
    for (const char *text = rp_profile_string(profile, string); *text; text++)
        hash = hash * 257 + (unsigned char)*text;
    return rp_mix64(hash + 1);
}

/* Of what a sample says, and not of its ids or of where its module was loaded. */
static uint64_t hash_sample(const struct rp_profile *profile, struct rp_sample sample,
                            bool is_timed)
{
    uint64_t hash = is_timed ? (uint64_t)sample.end_epoch_ns : 0;
    for (uint32_t id = sample.stack; id; id = rp_profile_stack(profile, id).callers) {
        struct rp_location place =
            rp_profile_location(profile, rp_profile_stack(profile, id).location);
        uint64_t base = place.mapping ? profile->mappings.items[place.mapping - 1].start : 0;
        hash = rp_mix64(hash + place.address - base + 1);
        for (size_t i = 0; i < place.line_count; i++) {
            struct rp_function function = rp_profile_function(profile, place.lines[i].function);
            hash = hash_text(hash + place.lines[i].line, profile, function.name);
            hash = hash_text(hash, profile, function.filename);
        }
    }
    size_t count;
    const struct rp_label *labels = rp_profile_labels(profile, sample.labels, &count);
    for (size_t i = 0; i < count; i++) {
        hash = hash_text(hash + (uint64_t)labels[i].number, profile, labels[i].key);
        hash = hash_text(hash, profile, labels[i].text);
    }
    return hash | 1;
}

/* Sums that stay the same when equal samples are added up, and that no moved value escapes. */
struct weights {
    uint64_t plain[RP_COUNT(type_names)], hashed[RP_COUNT(type_names)], windows;
};

static void weigh(struct weights *weights, const struct rp_profile *profile, bool is_timed)
{
    for (size_t type = 0; type < RP_COUNT(type_names); type++) {
        int column = rp_profile_find_type(profile, type_names[type]);
        weights->plain[type] += (uint64_t)rp_profile_sum(profile, column);
        for (size_t i = 0; column >= 0 && i < profile->samples.count; i++)
            weights->hashed[type] += (uint64_t)rp_profile_values(profile, i)[column] *
                                     hash_sample(profile, profile->samples.items[i], is_timed);
    }
    weights->windows += (uint64_t)rp_profile_total(profile, "windows");
}

static void assert_parts_add_up(const struct rp_profile *profile, const rp_buffers *parts)
{
    struct weights wanted = {0}, found = {0};
    weigh(&wanted, profile, true);
    for (size_t i = 0; i < parts->count; i++) {
        struct rp_profile part = {0};
        assert_int_equal(rp_profile_parse(&part, parts->items[i].data, parts->items[i].size, NULL),
                         0);
        assert_int_equal(part.start_epoch_ns, profile->start_epoch_ns);
        assert_int_equal(part.duration_ns, profile->duration_ns);
        weigh(&found, &part, true);
        rp_profile_free(&part);
    }
    assert_memory_equal(&found, &wanted, sizeof found);
}

static void a_profile_is_read_as_it_was_written(void)
{
    struct rp_profile profile = draw_profile(dice_below(40));
    rp_buffers parts = {0};
    assert_int_equal(rp_export_encode(&profile, RP_MIB, &parts, NULL), 0);
    assert_int_equal(parts.count, 1);
    assert_parts_add_up(&profile, &parts);
    rp_buffers_free(&parts);
    rp_profile_free(&profile);
}

static void its_parts_add_up_to_it(void)
{
    struct rp_profile profile = draw_profile(150 + dice_below(100));
    rp_buffers parts = {0};
    size_t limit = 1500 + dice_below(1500);
    assert_int_equal(rp_export_encode(&profile, limit, &parts, NULL), 0);
    assert_true(parts.count > 1);
    for (size_t i = 0; i < parts.count; i++)
        assert_true(parts.items[i].size <= limit);
    assert_parts_add_up(&profile, &parts);
    rp_buffers_free(&parts);
    rp_profile_free(&profile);
}

static void merging_conserves_every_value(void)
{
    struct rp_merge_options options = {.drop_timestamps = dice_below(2)};
    struct rp_profile all = {0};
    struct weights wanted = {0}, found = {0};
    int64_t start_ns = INT64_MAX, end_ns = 0;
    for (uint64_t left = 1 + dice_below(4); left > 0; left--) {
        struct rp_profile one = draw_profile(dice_below(20));
        weigh(&wanted, &one, !options.drop_timestamps);
        start_ns = RP_MIN(start_ns, one.start_epoch_ns);
        end_ns = RP_MAX(end_ns, one.start_epoch_ns + one.duration_ns);
        assert_int_equal(rp_profile_merge(&all, &one, &options, NULL), 0);
        rp_profile_free(&one);
    }
    weigh(&found, &all, true);
    assert_memory_equal(&found, &wanted, sizeof found);
    assert_int_equal(all.start_epoch_ns, start_ns);
    assert_int_equal(all.duration_ns, end_ns - start_ns);
    rp_profile_free(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_profile_is_read_as_it_was_written, 100),
        property_test(its_parts_add_up_to_it, 10),
        property_test(merging_conserves_every_value, 100),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
