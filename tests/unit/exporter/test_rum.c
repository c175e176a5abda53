#include <stdio.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "exporter/comments.h"
#include "exporter/exporter.h"
#include "exporter/views.h"
#include "service/batch_policy.h"
#include "transport/pyroscope.h"

#define ADD(list, type, ...) assert_true(rp_array_push(&window.list, (struct type){__VA_ARGS__}))
enum { WALL, CPU };

static struct rp_window window;
static struct rp_export export;

static int end(void **state)
{
    (void)state;
    rp_window_free(&window);
    rp_export_free(&export);
    return 0;
}

static int begin(void **state)
{
    (void)state;
    window.begin = (struct rp_begin_record){
        5 * RP_SECOND,         10 * RP_MS, 60 * RP_SECOND, 1, 1, 0, "R", "app", "", "", "",
        .records_states = true};
    window.session = (struct rp_session_record){.application_id = "", .session_id = ""};
    window.duration_ns = RP_SECOND;
    window.seal = RP_SEAL_LAST;
    ADD(frames, rp_frame_record, .address = 1);
    return 0;
}

static const struct rp_profile *run_export(void)
{
    struct rp_exporter *exporter = rp_exporter_create(NULL);
    assert_int_equal(rp_export_windows(exporter, &window, 1, &export, NULL), 0);
    rp_exporter_destroy(exporter);
    return &export.profile;
}

/* An empty value picks the samples without that label. */
static int64_t sum_where(int type, const char *key, const char *value)
{
    const struct rp_profile *profile = &export.profile;
    int64_t sum = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct rp_label *label =
            rp_profile_find_label(profile, profile->samples.items[i].labels, key);
        if (strcmp(label ? rp_profile_string(profile, label->text) : "", value) == 0)
            sum += rp_profile_values(profile, i)[type];
    }
    return sum;
}

static void add_parked_thread(uint64_t labels)
{
    ADD(threads, rp_window_thread, window.threads.count + 1, 0, "parked", 0, window.duration_ns, 0,
        .queued_ns = 0);
    ADD(states, rp_state_record, window.threads.count, 0, RP_THREAD_BLOCKED, 1, labels, 0,
        .wait = RP_WAIT_UNKNOWN);
}

static void a_running_sample_has_the_view_and_labels_of_its_moment(void **state)
{
    (void)state;
    ADD(threads, rp_window_thread, 1, 0, "ui", 0, RP_SECOND, RP_SECOND, .queued_ns = 0);
    ADD(labels, rp_label_record, 0, "job", "a");
    ADD(labels, rp_label_record, 1, "user", "\xff");
    ADD(views, rp_view_record, 300 * RP_MS, 600 * RP_MS, "A", "Home");
    ADD(views, rp_view_record, 800 * RP_MS, 800 * RP_MS, "", "");
    for (uint64_t i = 1; i <= 4; i++)
        ADD(running, rp_running_record, 1, i * 250 * RP_MS, 1, 250 * RP_MS, i % 3, 0);
    run_export();
    assert_int_equal(sum_where(CPU, RP_LABEL_VIEW_ID, "A"), 500 * RP_MS);
    assert_int_equal(sum_where(CPU, RP_LABEL_VIEW_NAME, "Home"), 500 * RP_MS);
    assert_int_equal(sum_where(CPU, "job", "a"), 750 * RP_MS);
    assert_int_equal(sum_where(CPU, "user", "\xef\xbf\xbd"), 250 * RP_MS);
}

static void a_wait_is_cut_where_a_tick_saw_the_view(void **state)
{
    (void)state;
    ADD(labels, rp_label_record, 0, "job", "a");
    add_parked_thread(1);
    ADD(threads, rp_window_thread, 2, 0, "unseen", 0, 600 * RP_MS, 0, .queued_ns = 0);
    ADD(views, rp_view_record, 240 * RP_MS, 250 * RP_MS, "A", "");
    ADD(views, rp_view_record, 490 * RP_MS, 500 * RP_MS, "B", "");
    run_export();
    assert_int_equal(sum_where(WALL, RP_LABEL_VIEW_ID, ""), 250 * RP_MS);
    assert_int_equal(sum_where(WALL, RP_LABEL_VIEW_ID, "A"), 250 * RP_MS);
    assert_int_equal(sum_where(WALL, RP_LABEL_VIEW_ID, "B"), (500 + 600) * RP_MS);
    assert_int_equal(sum_where(WALL, "job", "a"), RP_SECOND);
}

static void many_parked_threads_under_many_views_stay_small(void **state)
{
    (void)state;
    static char ids[1200][8];
    window.duration_ns = 60 * RP_SECOND;
    for (uint64_t i = 0; i < RP_COUNT(ids); i++) {
        snprintf(ids[i], sizeof ids[i], "v%d", (int)i);
        ADD(views, rp_view_record, i * 50 * RP_MS, i * 50 * RP_MS, ids[i], "");
    }
    for (int i = 0; i < 1000; i++)
        add_parked_thread(0);
    ADD(states, rp_state_record, 1, 100 * RP_MS, RP_THREAD_BLOCKED, 1, 0, 0,
        .wait = RP_WAIT_UNKNOWN);
    const struct rp_profile *profile = run_export();
    assert_in_range(profile->samples.count, 1000, RP_MAX_VIEW_CUTS);
    assert_int_equal(rp_profile_sum(profile, WALL), 60000 * RP_SECOND);
    assert_in_range(sum_where(WALL, RP_LABEL_VIEW_ID, "v1"), 50 * RP_MS - 2, 50 * RP_MS + 2);
    size_t cursor = 0;
    assert_non_null(strstr(rp_export_next_note(profile, &cursor), "carry no view"));
}

static void the_event_has_views_and_events_on_the_servers_clock(void **state)
{
    (void)state;
    add_parked_thread(0);
    window.server_offset_ns = -RP_SECOND;
    ADD(views, rp_view_record, 0, 0, "stale", "");
    ADD(views, rp_view_record, 0, 0, "A", "H\xff");
    ADD(events, rp_event_record, RP_EVENT_HANG, "X", "", 5 * RP_SECOND, 2, 1, .thread = 0);
    ADD(events, rp_event_record, RP_EVENT_VITAL, "X", "pay", 3 * RP_SECOND, 0, 0, .thread = 0);
    ADD(events, rp_event_record, RP_EVENT_VITAL, "Y", "open", 0, 0, 0, .thread = 0);
    ADD(events, rp_event_record, RP_EVENT_VITAL, "X", "pay", 3 * RP_SECOND, 7, 1, .thread = 0);
    const struct rp_profile *profile = run_export();
    assert_string_equal(
        export.event.data,
        "{\"start_ns\":4000000000,\"end_ns\":5000000000,\"tags\":[\"runtime-id:R\","
        "\"profile_seq:0\"],\"views\":[{\"id\":\"A\",\"name\":\"H\xef\xbf\xbd\","
        "\"start_ns\":4000000000,\"duration_ns\":1000000000,\"cpu_ns\":0,\"wait_ns\":1000000000}],"
        "\"rum_events\":[{\"id\":\"X\",\"type\":\"vital\",\"name\":\"pay\",\"start_ns\":2000000000,"
        "\"duration_ns\":7},{\"id\":\"Y\",\"type\":\"vital\",\"name\":\"open\",\"start_ns\":0},"
        "{\"id\":\"X\",\"type\":\"error\",\"start_ns\":4000000000,\"duration_ns\":2}]}");
    assert_int_equal(profile->samples.items[0].end_epoch_ns, 5 * RP_SECOND);
    assert_non_null(rp_next_comment(profile, RP_COMMENT_VIEW "{\"id\":\"A\"", &(size_t){0}));
    assert_non_null(rp_next_comment(profile, RP_COMMENT_RUM_EVENT "{\"id\":\"Y\"", &(size_t){0}));
}

static void pyroscope_gets_the_views_name_and_not_its_id(void **state)
{
    (void)state;
    add_parked_thread(0);
    ADD(views, rp_view_record, 0, 0, "VIEW-ID", "Home");
    struct rp_buffer pprof = {0};
    rp_buffers parts = {0};
    assert_int_equal(rp_profile_write(run_export(), &pprof, NULL), 0);
    assert_int_equal(
        rp_pyroscope_convert((struct rp_bytes){pprof.data, pprof.size}, 0, &parts, NULL), 0);
    struct rp_profile *sent = &export.profile;
    rp_export_free(&export);
    assert_int_equal(rp_profile_parse(sent, parts.items[0].data, parts.items[0].size, NULL), 0);
    assert_int_equal(sum_where(WALL, "trace_endpoint", "Home"), RP_SECOND);
    assert_non_null(rp_next_comment(sent, RP_COMMENT_PROCESS, &(size_t){0}));
    for (uint32_t id = 1; id <= rp_intern_table_count(&sent->strings); id++)
        assert_null(strstr(rp_profile_string(sent, id), "VIEW-ID"));
    rp_buffers_free(&parts);
    rp_buffer_free(&pprof);
}

static void the_services_threads_are_the_profilers_share(void **state)
{
    (void)state;
    ADD(threads, rp_window_thread, 1, 0, "rumprof-demo-ap", 0, RP_SECOND, 100, .queued_ns = 0);
    ADD(threads, rp_window_thread, 2, 0, "rumprof-export", 0, RP_SECOND, 20, .queued_ns = 0);
    ADD(threads, rp_window_thread, 3, 0, "rumprof-upload", 0, RP_SECOND, 2, .queued_ns = 0);
    ADD(threads, rp_window_thread, 4, 0, "rumprof-flags", 0, RP_SECOND, 1, .queued_ns = 0);
    window.profiler_cpu_ns = 4000;
    window.process_cpu_ns = 4123;
    const struct rp_profile *profile = run_export();
    assert_int_equal(rp_profile_sum(profile, WALL), RP_SECOND);
    assert_int_equal(rp_profile_sum(profile, CPU), 100);
    assert_int_equal(rp_export_totals(profile).profiler_cpu_ns, 4023);
}

static void launches_views_and_events_are_never_held(void **state)
{
    (void)state;
    struct rp_batch_member member;
    ADD(views, rp_view_record, 0, 0, "", "");
    assert_true(rp_batch_accepts_window(&window, 0, 0, &member));
    ADD(views, rp_view_record, 0, 0, "A", "");
    assert_false(rp_batch_accepts_window(&window, 0, 0, &member));
    window.views.count = 0;
    ADD(events, rp_event_record, RP_EVENT_HANG, "X", "", 0, 0, 1, .thread = 0);
    assert_false(rp_batch_accepts_window(&window, 0, 0, &member));
    window.events.count = 0;
    assert_true(rp_array_push(&window.tags, "operation:launch"));
    assert_false(rp_batch_accepts_window(&window, 0, 0, &member));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_running_sample_has_the_view_and_labels_of_its_moment),
        TEST(a_wait_is_cut_where_a_tick_saw_the_view),
        TEST(many_parked_threads_under_many_views_stay_small),
        TEST(the_event_has_views_and_events_on_the_servers_clock),
        TEST(pyroscope_gets_the_views_name_and_not_its_id),
        TEST(the_services_threads_are_the_profilers_share),
        TEST(launches_views_and_events_are_never_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
