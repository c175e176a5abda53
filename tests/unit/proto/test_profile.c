#include "proto/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/encoding/gzip.h"
#include "proto/sample_types.h"

/* One sample in `work`, 16 bytes into a module that is loaded at `base`. */
static struct rp_profile make_profile(uint64_t base, int64_t start_ns, bool with_cpu)
{
    struct rp_profile profile = {.start_epoch_ns = start_ns, .duration_ns = 100, .period = 7};
    rp_sample_type_add(&profile, RP_SAMPLE_WALL);
    if (with_cpu)
        rp_sample_type_add(&profile, RP_SAMPLE_CPU);
    struct rp_mapping mapping = {base, base + 4096,
                                 0,    rp_profile_add_string(&profile, "/bin/app"),
                                 0,    with_cpu ? RP_HAS_FUNCTIONS : 0};
    struct rp_function function = {.name = rp_profile_add_string(&profile, "work")};
    struct rp_line line = {rp_profile_add_function(&profile, function), 12};
    uint64_t shift;
    struct rp_location location = {base + 16, rp_profile_add_mapping(&profile, mapping, &shift), 1,
                                   &line};
    struct rp_label label = rp_profile_text_label(&profile, RP_LABEL_THREAD_NAME, "ui\xff");
    struct rp_sample sample = {
        rp_profile_add_stack(&profile, 0, rp_profile_add_location(&profile, location)),
        rp_profile_add_labels(&profile, &label, 1), start_ns + 50};
    rp_profile_add_sample(&profile, sample, (int64_t[]){30, 20});
    rp_profile_add_comment(&profile, "note=same");
    rp_profile_add_total(&profile, "windows", 1);
    return profile;
}

static void merge_made(struct rp_profile *into, struct rp_profile from,
                       const struct rp_merge_options *options)
{
    assert_int_equal(rp_profile_merge(into, &from, options, NULL), 0);
    rp_profile_free(&from);
}

static struct rp_buffer plain_bytes(void)
{
    struct rp_profile profile = make_profile(0x1000, 1000, true);
    struct rp_buffer gzip = {0}, plain = {0};
    assert_int_equal(rp_profile_write(&profile, &gzip, NULL), 0);
    assert_int_equal(rp_gzip_inflate(gzip.data, gzip.size, RP_MIB, &plain), 0);
    rp_profile_free(&profile);
    rp_buffer_free(&gzip);
    return plain;
}

static void reads_back_what_it_wrote(void **state)
{
    (void)state;
    struct rp_buffer bytes = plain_bytes();
    struct rp_profile read = {0};
    assert_int_equal(rp_profile_parse(&read, bytes.data, bytes.size, NULL), 0);
    assert_int_equal(read.samples.count, 1);
    struct rp_sample sample = read.samples.items[0];
    assert_int_equal(sample.end_epoch_ns, 1050);
    assert_int_equal(rp_profile_sum(&read, rp_sample_type_index(&read, RP_SAMPLE_CPU)), 20);
    const struct rp_label *name = rp_profile_find_label(&read, sample.labels, RP_LABEL_THREAD_NAME);
    assert_string_equal(rp_profile_string(&read, name->text), "ui\xef\xbf\xbd");
    struct rp_location leaf =
        rp_profile_location(&read, rp_profile_stack(&read, sample.stack).location);
    assert_int_equal(leaf.address, 0x1010);
    assert_int_equal(leaf.lines[0].line, 12);
    assert_int_equal(rp_profile_total(&read, "windows"), 1);
    assert_string_equal(rp_profile_comment(&read, 0), "note=same");
    assert_null(rp_profile_comment(&read, 1));
    rp_profile_free(&read);
    rp_buffer_free(&bytes);
}

static void merges_types_spans_totals_and_load_addresses(void **state)
{
    (void)state;
    struct rp_profile all = {0};
    merge_made(&all, make_profile(0x1000, 5000, false), NULL);
    merge_made(&all, make_profile(0x9000, 1000, true), NULL);
    assert_int_equal(all.samples.count, 2);
    assert_memory_equal(rp_profile_values(&all, 0), ((int64_t[]){30, 0, 30, 20}), 32);
    assert_int_equal(all.start_epoch_ns, 1000);
    assert_int_equal(all.duration_ns, 4100);
    assert_int_equal(all.samples.items[0].stack, all.samples.items[1].stack);
    assert_int_equal(all.mappings.count, 1);
    assert_int_equal(all.mappings.items[0].has, 0);
    assert_int_equal(rp_profile_total(&all, "windows"), 2);
    assert_null(rp_profile_comment(&all, 1));
    rp_profile_free(&all);
}

static void does_not_grow_without_timestamps(void **state)
{
    (void)state;
    struct rp_profile all = {0};
    for (int64_t i = 1; i <= 1000; i++)
        merge_made(&all, make_profile((uint64_t)i << 12, i * 100, true),
                   &(struct rp_merge_options){.drop_timestamps = true});
    assert_int_equal(all.samples.count, 1);
    assert_int_equal(rp_intern_table_count(&all.locations), 1);
    assert_int_equal(rp_profile_sum(&all, 1), 20000);
    rp_profile_free(&all);
}

static void refuses_to_add_different_units(void **state)
{
    (void)state;
    struct rp_profile into = {0}, from = make_profile(0x1000, 1, false);
    rp_profile_add_type(&into, "wall-time", "seconds");
    assert_int_equal(rp_profile_merge(&into, &from, NULL, NULL), -EINVAL);
    rp_profile_free(&into);
    rp_profile_free(&from);
}

/* Whatever is accepted must be sound enough to merge and to write. */
static bool is_accepted(const char *bytes, size_t size)
{
    struct rp_profile read = {0}, copy = {0};
    struct rp_buffer out = {0};
    int result = rp_profile_parse(&read, bytes, size, NULL);
    assert_true(result == 0 || result == -EBADMSG);
    if (result == 0 && rp_profile_merge(&copy, &read, NULL, NULL) == 0)
        assert_int_equal(rp_profile_write(&copy, &out, NULL), 0);
    rp_profile_free(&read);
    rp_profile_free(&copy);
    rp_buffer_free(&out);
    return result == 0;
}

static void survives_every_cut_and_flipped_bit(void **state)
{
    (void)state;
    struct rp_buffer bytes = plain_bytes();
    size_t rejected = 0;
    for (size_t at = 0; at < bytes.size; at++) {
        rejected += !is_accepted(bytes.data, at);
        for (int bit = 0; bit < 8; bit++) {
            ((unsigned char *)bytes.data)[at] ^= 1U << bit;
            rejected += !is_accepted(bytes.data, bytes.size);
            ((unsigned char *)bytes.data)[at] ^= 1U << bit;
        }
    }
    assert_true(rejected > bytes.size);
    rp_buffer_free(&bytes);
}

static void inflates_several_members_within_a_limit(void **state)
{
    (void)state;
    struct rp_buffer gzip = {0}, out = {0};
    for (int i = 0; i < 2; i++) {
        struct rp_gzip *stream = rp_gzip_begin(&gzip);
        rp_gzip_write(stream, "abc", 3);
        assert_int_equal(rp_gzip_end(stream), 0);
    }
    assert_int_equal(rp_gzip_inflate(gzip.data, gzip.size, 6, &out), 0);
    assert_string_equal(out.data, "abcabc");
    assert_int_equal(rp_gzip_inflate(gzip.data, gzip.size, 5, &out), -EFBIG);
    assert_int_equal(rp_gzip_inflate(gzip.data, gzip.size - 1, 6, &out), -EBADMSG);
    rp_buffer_free(&gzip);
    rp_buffer_free(&out);
}

static void finds_a_sample_type_by_name_before_alias(void **state)
{
    (void)state;
    struct rp_profile profile = {0};
    rp_profile_add_type(&profile, "cpu", RP_UNIT_NANOSECONDS);
    rp_profile_add_type(&profile, "wall", "count");
    assert_ptr_equal(rp_sample_type_at(&profile, 0), &rp_sample_types[RP_SAMPLE_CPU]);
    assert_int_equal(rp_sample_type_index(&profile, RP_SAMPLE_WALL), 1);
    assert_null(rp_sample_type_at(&profile, 1));

    assert_int_equal(rp_sample_type_add(&profile, RP_SAMPLE_CPU), 2);
    assert_int_equal(rp_sample_type_index(&profile, RP_SAMPLE_CPU), 2);
    assert_null(rp_sample_type_at(&profile, 0));
    rp_profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_sample_type_by_name_before_alias),
        cmocka_unit_test(reads_back_what_it_wrote),
        cmocka_unit_test(merges_types_spans_totals_and_load_addresses),
        cmocka_unit_test(does_not_grow_without_timestamps),
        cmocka_unit_test(refuses_to_add_different_units),
        cmocka_unit_test(survives_every_cut_and_flipped_bit),
        cmocka_unit_test(inflates_several_members_within_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
