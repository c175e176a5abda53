/* Without memory a tool says so. It never calls a sound input damaged, or gives another result. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/file.h"
#include "proto/sample_types.h"
#include "tests/unit/faults/example.h"
#include "tests/unit/faults/injector/sweep.h"
#include "tests/unit/spool/temporary_spool.h"
#include "tools/send/fresh.h"
#include "tools/send/replay.h"
#include "tools/send/send_file.h"
#include "tools/viewer/page.h"
#include "tools/why/json.h"
#include "tools/why/why.h"
#include "transport/request.h"

static enum rp_compression compression;
static struct rp_buffer input, output;
static int result;

static void check_output(enum fault fault)
{
    struct rp_buffer found = output;
    output = (struct rp_buffer){0};
    rp_buffer_free(&input);
    if (result == 0) {
        assert_as_at_first(fault == FAULT_NONE, &found);
        return;
    }
    rp_buffer_free(&found);
    assert_true(fault != FAULT_NONE && (fault != FAULT_MEMORY || result == -ENOMEM));
}

static void sweep_work(void (*prepare)(void), void (*work)(void))
{
    sweep_run(&(struct sweep){prepare, work, check_output, .writes_nothing = true});
}

/* Long enough that zlib needs a window. */
static void compress_zeros(void)
{
    static const char zeros[200 * RP_KIB];
    rp_compress(compression, (struct rp_bytes){zeros, sizeof zeros}, &input);
    spool_write("zeros", input.data, input.size);
    rp_buffer_free(&input);
}

static void decompress(void)
{
    result = rp_file_read(spool_path("zeros"), RP_MIB, &input, NULL);
    struct rp_bytes bytes = {input.data, input.size};
    if (result == 0)
        result = rp_decompress(compression, bytes, RP_MIB, "it", &output, NULL);
}

static void inflating(void **state)
{
    (void)state;
    for (compression = RP_COMPRESSION_GZIP; compression <= RP_COMPRESSION_LZ4; compression++)
        sweep_work(compress_zeros, decompress);
}

static void save_request(void)
{
    struct rp_wire_event event;
    assert_int_equal(rp_event_translate(example_entry()->event, RP_PROTOCOL_RUM, &event, NULL), 0);
    rp_buffer_printf(&input, "POST / HTTP/1.1\r\n"
                             "Content-Type: multipart/form-data; boundary=BOUNDARY\r\n\r\n");
    rp_protocol_ops(RP_PROTOCOL_RUM)
        ->write_body(&input, "BOUNDARY", &event, example_entry()->pprof);
    spool_write("saved.http", input.data, input.size);
    rp_wire_event_free(&event);
}

static void replay_afresh(void)
{
    static const struct rp_freshness freshness = {.shift_s = 1000};
    static const struct rp_destination destination = {.url = "http://127.0.0.1/"};
    struct rp_send_file file = {0};
    struct rp_request request = {0};
    struct rp_error error;
    result = rp_send_file_read(&file, spool_path("saved.http"),
                               &(struct rp_send_file_defaults){.tags = &(rp_tags){0}}, &error);
    if (result == 0)
        result =
            rp_replay_build(&(struct rp_replay){&file.input, RP_PROTOCOL_DATADOG, &freshness,
                                                &(struct rp_buffer){0}},
                            &destination, &(struct rp_attempt){.boundary = "B"}, &request, &error);
    rp_buffer_append(&output, file.event.data, file.event.size);
    rp_buffer_append(&output, request.body.data, request.body.size);
    result = output.failed ? -ENOMEM : result;
    rp_request_free(&request);
    rp_send_file_free(&file);
}

static void sending(void **state)
{
    (void)state;
    sweep_work(save_request, replay_afresh);
}

static void make_page_data(void)
{
    struct rp_input saved = {0};
    result = rp_input_read(&saved, spool_path("saved.http"), NULL);
    struct rp_page_upload upload = {"name", {saved.pprof, .event = saved.event}, json_array()};
    struct rp_page_data data = {0};
    if (result == 0)
        result = upload.findings ? rp_page_data_add(&data, &upload, NULL) : -ENOMEM;
    if (result == 0)
        result = rp_page_data_write(&data, &output, NULL);
    rp_page_data_free(&data);
    json_decref(upload.findings);
    rp_input_free(&saved);
}

static void viewing(void **state)
{
    (void)state;
    sweep_work(save_request, make_page_data);
}

/* Thread 1 hangs for a lock of thread 2, which is deadlocked with 3. Thread 4 is idle. */
static void build_deadlock(struct rp_profile *profile)
{
    static const int holders[] = {2, 3, 2, 0};
    rp_sample_type_add(profile, RP_SAMPLE_WALL);
    struct rp_function function = {.name = rp_profile_add_string(profile, "work")};
    struct rp_line line = {.function = rp_profile_add_function(profile, function)};
    uint32_t stack = rp_profile_add_stack(
        profile, 0, rp_profile_add_location(profile, (struct rp_location){.line_count = 1, &line}));
    for (int i = 0; i < 4; i++) {
        struct rp_label labels[] = {
            {rp_profile_add_string(profile, RP_LABEL_THREAD_ID), .number = i + 1},
            {rp_profile_add_string(profile, RP_LABEL_HOLDER), .number = holders[i]},
            rp_profile_text_label(profile, RP_LABEL_STATE, RP_STATE_BLOCKED),
            rp_profile_text_label(profile, RP_LABEL_WAIT, holders[i] ? "lock" : "poll")};
        struct rp_sample sample = {stack, rp_profile_add_labels(profile, labels, RP_COUNT(labels)),
                                   2 * RP_SECOND};
        rp_profile_add_sample(profile, sample, (int64_t[]){RP_SECOND});
    }
    rp_profile_add_comment(profile, RP_COMMENT_RUM_EVENT
                           "{\"type\":\"error\",\"start_ns\":1,\"thread_id\":1}");
}

static void save_deadlock(void)
{
    struct rp_profile profile = {0};
    build_deadlock(&profile);
    assert_int_equal(rp_profile_write(&profile, &input, NULL), 0);
    spool_write("deadlock.pprof", input.data, input.size);
    rp_buffer_free(&input);
    rp_profile_free(&profile);
}

static void explain_deadlock(void)
{
    struct rp_profile profile = {0};
    struct rp_why why = {0};
    result = rp_input_read_profile(&profile, spool_path("deadlock.pprof"), NULL);
    if (result == 0) {
        rp_why_add(&why, &profile, NULL, 0);
        result = rp_why_finish(&why);
    }
    if (result == 0) {
        struct rp_why_selection selections[] = {{.event = why.events.items}, {0}};
        json_t *json = rp_why_json(&why, selections, RP_COUNT(selections));
        rp_json_append(&output, json, JSON_COMPACT);
        json_decref(json);
        result = output.failed ? -ENOMEM : 0;
    }
    rp_why_free(&why);
    rp_profile_free(&profile);
}

static void explaining(void **state)
{
    (void)state;
    sweep_work(save_deadlock, explain_deadlock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {sweep_test(inflating), sweep_test(sending),
                                       sweep_test(viewing), sweep_test(explaining)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
