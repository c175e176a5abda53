#include "exporter/exporter.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "spool/format/window_writer.h"

#define START_NS INT64_C(1700000000000000000)
#define SESSION "c5b3c4ab-fa4a-4de9-8199-a522131ec48a"

struct shape {
    uint64_t process_id, samples, stacks;
    bool wall_only, unsealed;
};

/* One busy thread, sampled every 10 ms, in stripped functions of a file that is gone. */
static struct rp_window make_window(struct shape shape)
{
    static struct rp_window_writer writer;
    int fd = memfd_create("window", 0);
    uint64_t duration_ns = shape.samples * 10 * RP_MS;
    rp_window_writer_start(&writer, fd,
                           &(struct rp_begin_record){START_NS, 10 * RP_MS, duration_ns,
                                                     !shape.wall_only, shape.process_id, 4, "R",
                                                     "my app", "", "paused", "",
                                                     .records_states = true});
    rp_window_write(&writer, tag, "service:shop\xff");
    rp_window_write(&writer, note, "No timers.");
    rp_window_write(&writer, session, .application_id = "", .session_id = SESSION);
    rp_window_write(&writer, module, 0x501000, 0x601000, 0x1000, 0x500000, "/gone/app", "abcd", 0,
                    0, .held_path = "");
    rp_window_write(&writer, thread, 77, 0, 0, "ui");
    rp_window_write(&writer, state, 1, 0, RP_THREAD_RUNNING, 0, 0, 0, .wait = RP_WAIT_UNKNOWN);
    for (uint64_t i = 0; i < shape.stacks; i++)
        rp_window_write(&writer, frame, 0, 1, 0x501008 + i * 16, 9, 0);
    for (uint64_t i = 0; i < shape.samples; i++)
        rp_window_write(&writer, running, 1, (i + 1) * 10 * RP_MS, 1 + i % shape.stacks, 10 * RP_MS,
                        0, 0);
    rp_window_write(&writer, clock, 1, duration_ns, 0, .queued_ns = 0);
    rp_window_write(&writer, loss, RP_LOSS_QUEUE_FULL, 3);
    rp_window_write(&writer, checkpoint, duration_ns, duration_ns ? duration_ns + 5 : 0,
                    duration_ns ? 5 : 0, shape.unsealed ? RP_SEAL_NONE : RP_SEAL_LAST, 0);
    assert_int_equal(rp_window_writer_flush(&writer), 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct rp_window window = {0};
    assert_int_equal(rp_window_read(path, &window, NULL), 0);
    close(fd);
    return window;
}

static struct rp_export export_shapes(const struct shape *shapes, size_t count)
{
    struct rp_window windows[2];
    for (size_t i = 0; i < count; i++)
        windows[i] = make_window(shapes[i]);
    struct rp_exporter *exporter = rp_exporter_create(NULL);
    struct rp_export export = {0};
    assert_int_equal(rp_export_windows(exporter, windows, count, &export, NULL), 0);
    rp_exporter_destroy(exporter);
    for (size_t i = 0; i < count; i++)
        rp_window_free(&windows[i]);
    return export;
}

static const char *label_text(const struct rp_profile *profile, size_t sample, const char *key)
{
    const struct rp_label *label =
        rp_profile_find_label(profile, profile->samples.items[sample].labels, key);
    return label ? rp_profile_string(profile, label->text) : "absent";
}

static const char *leaf_name(const struct rp_profile *profile, size_t sample)
{
    struct rp_location leaf = rp_profile_location(
        profile, rp_profile_stack(profile, profile->samples.items[sample].stack).location);
    return rp_profile_string(profile, rp_profile_function(profile, leaf.lines[0].function).name);
}

static void assert_same_bytes(const struct rp_profile *a, const struct rp_profile *b)
{
    struct rp_buffer first = {0}, second = {0};
    assert_int_equal(rp_profile_write(a, &first, NULL), 0);
    assert_int_equal(rp_profile_write(b, &second, NULL), 0);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
    rp_buffer_free(&first);
    rp_buffer_free(&second);
}

static void describes_a_window(void **state)
{
    (void)state;
    struct rp_export export = export_shapes(&(struct shape){1, 100, 1, .unsealed = true}, 1);
    const struct rp_profile *profile = &export.profile;
    assert_string_equal(export.event.data,
                        "{\"start_ns\":1700000000000000000,\"end_ns\":1700000001000000000,"
                        "\"tags\":[\"service:shop\xef\xbf\xbd\",\"runtime-id:R\",\"profile_seq:4\","
                        "\"recovered:true\"],\"session_id\":\"" SESSION
                        "\",\"remote_symbols\":true}");
    assert_string_equal(rp_profile_string(profile, profile->default_type), "wall-time");
    assert_int_equal(profile->samples.count, 1);
    assert_int_equal(profile->samples.items[0].end_epoch_ns, START_NS + RP_SECOND);
    assert_int_equal(rp_profile_sum(profile, 0), RP_SECOND);
    assert_int_equal(rp_profile_sum(profile, 1), RP_SECOND);
    assert_string_equal(leaf_name(profile, 0), "app+0x1000");
    assert_int_equal(profile->mappings.items[0].has, 0);
    assert_string_equal(rp_profile_string(profile, profile->mappings.items[0].build_id), "abcd");
    assert_string_equal(label_text(profile, 0, RP_LABEL_SESSION_ID), SESSION);
    assert_string_equal(label_text(profile, 0, RP_LABEL_APPLICATION_ID), "absent");
    assert_string_equal(label_text(profile, 0, RP_LABEL_PROCESS_ID), "absent");

    struct rp_export_totals totals = rp_export_totals(profile);
    assert_int_equal(totals.recovered_windows, 1);
    assert_int_equal(totals.process_cpu_ns, RP_SECOND + 5);
    assert_int_equal(totals.losses[RP_LOSS_QUEUE_FULL], 3);
    assert_int_equal(export.unopened_modules, 1);
    size_t cursor = 0;
    assert_string_equal(rp_export_next_note(profile, &cursor), "No timers.");
    assert_non_null(strstr(rp_export_next_note(profile, &cursor), "/gone/app"));
    assert_null(rp_export_next_note(profile, &cursor));
    rp_export_free(&export);
}

static void holds_no_cpu_time_without_the_flag(void **state)
{
    (void)state;
    struct rp_export export = export_shapes(&(struct shape){1, 10, 2, .wall_only = true}, 1);
    rp_export_add_unobserved(&export.profile, RP_SECOND);
    assert_int_equal(export.profile.types.count, 1);
    assert_int_equal(export.profile.samples.count, 10);
    assert_int_equal(rp_export_totals(&export.profile).process_cpu_ns, 0);
    rp_export_free(&export);
}

static void merges_windows_and_profiles_alike(void **state)
{
    (void)state;
    const struct shape shapes[] = {{.process_id = 1, 10, 1}, {.process_id = 2, 20, 1}};
    struct rp_export together = export_shapes(shapes, 2);
    struct rp_profile merged = {0};
    for (size_t i = 0; i < 2; i++) {
        struct rp_export one = export_shapes(&shapes[i], 1);
        assert_int_equal(rp_export_merge(&merged, &one.profile, NULL, NULL), 0);
        rp_export_free(&one);
    }
    assert_same_bytes(&together.profile, &merged);
    assert_string_equal(label_text(&merged, 1, RP_LABEL_PROCESS_ID), "2");
    assert_string_equal(label_text(&merged, 1, RP_LABEL_PROCESS_NAME), "my app");
    assert_int_equal(rp_export_totals(&merged).losses[RP_LOSS_QUEUE_FULL], 6);

    rp_export_add_unobserved(&merged, 9);
    assert_string_equal(leaf_name(&merged, 2), "[unobserved]");
    assert_int_equal(rp_profile_sum(&merged, 1), 300 * RP_MS + 9);
    rp_profile_free(&merged);
    rp_export_free(&together);
}

static void splits_into_parts_that_add_up(void **state)
{
    (void)state;
    struct rp_export export = export_shapes(&(struct shape){.process_id = 1, 3000, 1000}, 1);
    rp_buffers parts = {0};
    assert_int_equal(rp_export_encode(&export.profile, 8000, &parts, NULL), 0);
    assert_true(parts.count > 2);
    struct rp_profile whole = {0};
    for (size_t i = 0; i < parts.count; i++) {
        struct rp_profile part = {0};
        assert_true(parts.items[i].size <= 8000);
        assert_int_equal(rp_profile_parse(&part, parts.items[i].data, parts.items[i].size, NULL),
                         0);
        assert_int_equal(rp_profile_merge(&whole, &part, NULL, NULL), 0);
        rp_profile_free(&part);
    }
    assert_int_equal(whole.samples.count, 3000);
    assert_int_equal(rp_profile_sum(&whole, 1), 30 * RP_SECOND);
    assert_int_equal(whole.duration_ns, 30 * RP_SECOND);
    assert_int_equal(rp_export_totals(&whole).process_cpu_ns, 30 * RP_SECOND + 5);
    assert_int_equal(rp_export_encode(&export.profile, 10, &parts, NULL), -EFBIG);
    rp_profile_free(&whole);
    rp_buffers_free(&parts);
    rp_export_free(&export);
}

static void exports_an_empty_window(void **state)
{
    (void)state;
    struct rp_export export = export_shapes(&(struct shape){.process_id = 1}, 1);
    rp_buffers parts = {0};
    struct rp_profile read = {0};
    assert_int_equal(rp_export_encode(&export.profile, RP_MIB, &parts, NULL), 0);
    assert_int_equal(parts.count, 1);
    assert_int_equal(rp_profile_parse(&read, parts.items[0].data, parts.items[0].size, NULL), 0);
    assert_int_equal(read.types.count, 2);
    assert_int_equal(read.samples.count, 0);
    assert_int_equal(export.unopened_modules, 0);
    rp_profile_free(&read);
    rp_buffers_free(&parts);
    rp_export_free(&export);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_a_window),
        cmocka_unit_test(holds_no_cpu_time_without_the_flag),
        cmocka_unit_test(merges_windows_and_profiles_alike),
        cmocka_unit_test(splits_into_parts_that_add_up),
        cmocka_unit_test(exports_an_empty_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
