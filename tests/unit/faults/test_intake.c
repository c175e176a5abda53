/* The local intake stores an upload whole and once, or asks for it again. It never refuses it. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/encoding/json.h"
#include "tests/unit/faults/example.h"
#include "tests/unit/faults/injector/sweep.h"
#include "tests/unit/spool/temporary_spool.h"
#include "tools/intake/intake.h"
#include "tools/intake/store/queries.h"
#include "tools/intake/store/series.h"
#include "transport/request.h"

static struct rp_intake *intake;
static struct rp_database reader;
static struct rp_buffer request;
static int64_t uploads;
static long status;

static void start(void)
{
    struct rp_intake_options options = {.listen = "127.0.0.1:0", .data_folder = spool_path("data")};
    assert_int_equal(rp_intake_start(&options, &intake, NULL), 0);
    reader = (struct rp_database){0};
    assert_int_equal(rp_database_open(&reader, options.data_folder, NULL), 0);
    assert_int_equal(rp_series_attach(&reader, NULL), 0);
    uploads = 0;
}

static void stop(void)
{
    rp_database_close(&reader);
    rp_intake_stop(intake);
}

static void make_request(void)
{
    struct rp_wire_event event;
    struct rp_buffer body = {0};
    assert_int_equal(rp_event_translate(example_entry()->event, RP_PROTOCOL_RUM, &event, NULL), 0);
    rp_protocol_ops(RP_PROTOCOL_RUM)->write_body(&body, "BOUNDARY", &event, example_entry()->pprof);
    rp_buffer_printf(&request,
                     "POST " RP_INTAKE_UPLOAD_PATH " HTTP/1.1\r\nHost: 127.0.0.1\r\n"
                     "Content-Type: multipart/form-data; boundary=BOUNDARY\r\nConnection: close\r\n"
                     "DD-IDEMPOTENCY-KEY: %08d\r\nContent-Length: %zu\r\n\r\n",
                     (int)++uploads, body.size);
    rp_buffer_append(&request, body.data, body.size);
    rp_buffer_free(&body);
    free(event.text);
    free(event.rum_events);
}

/* Allocates nothing, so every fault hits the intake. The status is 0 without an answer. */
static void post(void)
{
    uint16_t port = (uint16_t)strtoul(strrchr(rp_intake_url(intake), ':') + 1, NULL, 10);
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    char answer[sizeof "HTTP/1.1 200"] = "", rest[4096];
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (void *)&address, sizeof address) == 0) {
        send(fd, request.data, request.size, MSG_NOSIGNAL);
        recv(fd, answer, sizeof answer - 1, MSG_WAITALL);
        while (recv(fd, rest, sizeof rest, 0) > 0)
            continue;
    }
    close(fd);
    status = strtol(answer + strlen("HTTP/1.1"), NULL, 10);
}

static void check_stored(enum fault fault)
{
    if (status != 202) {
        assert_true(fault != FAULT_NONE && (status == 0 || status >= 500));
        post();
        assert_int_equal(status, 202);
    }
    json_t *upload;
    assert_int_equal(rp_query_upload(&reader, uploads, &upload, NULL), 0);
    assert_int_equal(
        strtol(json_string_value(json_object_get(upload, "idempotency_key")), NULL, 10), uploads);
    assert_int_equal(json_integer_value(json_object_get(upload, "cpu_ns")), EXAMPLE_CPU_NS);
    json_object_del(upload, "id");
    json_object_del(upload, "idempotency_key");
    json_object_del(upload, "received_ns");
    char *text = rp_json_format(upload, 0);
    struct rp_buffer found = {0};
    rp_buffer_printf(&found, "%s", text);
    assert_int_equal(rp_intake_read_profile(intake, uploads, &found, NULL), 0);
    assert_as_at_first(fault == FAULT_NONE, &found);
    free(text);
    json_decref(upload);
    rp_buffer_free(&request);
}

static void an_upload_is_stored_whole_and_once(void **state)
{
    (void)state;
    sweep_run(&(struct sweep){make_request, post, check_stored, start, stop,
                              .library = "libsqlite3", .step = 32});
}

int main(void)
{
    const struct CMUnitTest tests[] = {sweep_test(an_upload_is_stored_whole_and_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
