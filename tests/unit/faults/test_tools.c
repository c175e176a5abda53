/* Without memory a tool says so. It never calls a sound input damaged, or gives another result. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/file.h"
#include "proto/sample_types.h"
#include "tests/unit/faults/example.h"
#include "tests/unit/faults/injector/sweep.h"
#include "tests/unit/spool/temporary_spool.h"
#include "tools/inputs/merged.h"
#include "tools/report/functions.h"
#include "tools/report/tally_json.h"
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

static void save_built(void (*build)(struct rp_profile *), const char *name)
{
    struct rp_profile profile = {0};
    build(&profile);
    assert_int_equal(rp_profile_write(&profile, &input, NULL), 0);
    spool_write(name, input.data, input.size);
    rp_buffer_free(&input);
    rp_profile_free(&profile);
}

static int read_profile(struct rp_profile *profile, const char *name,
                        struct rp_input_filter *filter)
{
    char *path = (char *)spool_path(name);
    return rp_inputs_merge(&(struct rp_merged_inputs){&path, 1, .filter = filter}, profile, NULL,
                           NULL);
}

static void save_deadlock(void)
{
    save_built(build_deadlock, "deadlock.pprof");
}

static void explain_deadlock(void)
{
    struct rp_profile profile = {0};
    struct rp_why why = {0};
    result = read_profile(&profile, "deadlock.pprof", NULL);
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

/* Two overloads, and a static function in each of two libraries with one name. */
static void build_namesakes(struct rp_profile *profile)
{
    static const char *const frames[][3] = {{"_Z1fi", "/src/../f.cc", "/app"},
                                            {"_Z1fd", "/f.cc", "/app"},
                                            {"f", "/a/f.c", "/a/plugin.so"},
                                            {"f", "/b/f.c", "/b/plugin.so"}};
    rp_sample_type_add(profile, RP_SAMPLE_WALL);
    uint32_t stack = 0;
    for (size_t i = 0; i < RP_COUNT(frames); i++) {
        struct rp_function function = {rp_profile_add_string(profile, "f"), .start_line = 1};
        function.system_name = rp_profile_add_string(profile, frames[i][0]);
        function.filename = rp_profile_add_string(profile, frames[i][1]);
        struct rp_line line = {rp_profile_add_function(profile, function), 2};
        uint64_t shift;
        struct rp_mapping mapping = {.filename = rp_profile_add_string(profile, frames[i][2])};
        struct rp_location location = {i, rp_profile_add_mapping(profile, mapping, &shift), 1,
                                       &line};
        stack = rp_profile_add_stack(profile, stack, rp_profile_add_location(profile, location));
    }
    rp_profile_add_sample(profile, (struct rp_sample){.stack = stack}, (int64_t[]){RP_SECOND});
}

static void save_namesakes(void)
{
    save_built(build_namesakes, "namesakes.pprof");
}

static void label_namesakes(void)
{
    struct rp_profile profile = {0};
    struct rp_functions functions = {0};
    struct rp_frames frames = {0};
    result = read_profile(&profile, "namesakes.pprof", NULL);
    if (result == 0 &&
        !(rp_functions_add(&functions, &profile, &frames) && rp_functions_settle(&functions)))
        result = -ENOMEM;
    for (uint32_t id = 1; result == 0 && id <= functions.sightings.count; id++) {
        rp_buffer_printf(&output, "%s\n", rp_function_label(&functions, id));
        result = output.failed ? -ENOMEM : 0;
    }
    rp_frames_free(&frames);
    rp_functions_free(&functions);
    rp_profile_free(&profile);
}

static void labelling(void **state)
{
    (void)state;
    sweep_work(save_namesakes, label_namesakes);
}

static void save_folded(void)
{
    static const char text[] = "main;f(int);a\\x3bb 3\nmain;g 4\n";
    spool_write("tallied", text, strlen(text));
}

static void tally_filtered(void)
{
    struct rp_profile profile = {0};
    struct rp_input_filter filter = {.hides_idle = true};
    struct rp_tally tally = {.by_line = true, .callee = "f(int)"};
    result = rp_input_filter_add(&filter, RP_FILTER_IGNORE, "g(", NULL);
    if (result == 0)
        result = read_profile(&profile, "tallied", &filter);
    if (result == 0)
        result = rp_tally_by_type(&tally, &profile, 0);
    if (result == 0) {
        json_t *json = rp_tally_json(&tally, &profile, 0);
        rp_json_append(&output, json, JSON_COMPACT);
        json_decref(json);
        result = output.failed ? -ENOMEM : 0;
    }
    rp_tally_free(&tally);
    rp_input_filter_free(&filter);
    rp_profile_free(&profile);
}

static void filtering(void **state)
{
    (void)state;
    sweep_work(save_folded, tally_filtered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {sweep_test(inflating), sweep_test(sending),
                                       sweep_test(viewing),   sweep_test(explaining),
                                       sweep_test(labelling), sweep_test(filtering)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
