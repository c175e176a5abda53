#include <curl/curl.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "base/version.h"
#include "transport/request.h"

#define TIMES "\"start_ns\":1778147697123456789,\"end_ns\":1778147757000000001,"
#define TAGS "\"tags\":[\"team:ui\",\"env:prod\",\"version:2\",\"service:shop\",\"profile_seq:0\"]"
#define SESSION ",\"application_id\":\"APP\",\"session_id\":\"SESSION\""
#define RUM_KEYS                                                                                   \
    "\"application.id\":\"APP\",\"session.id\":\"SESSION\",\"error.id\":[],\"long_task.id\":[]"
#define PART(name, file)                                                                           \
    "--B\r\nContent-Disposition: form-data; name=\"" name "\"; filename=\"" file "\"\r\n"
#define JSON "Content-Type: application/json\r\n\r\n"

static char sent[4096];
static struct rp_destination destination = {.url = "https://a/b", .secrets = {{.text = "KEY"}}};

/* Leaves the URL, the headers and the body in `sent`. */
static int build(enum rp_protocol protocol, const char *event, unsigned retries, int status)
{
    destination.protocol = protocol;
    struct rp_entry entry = {{0xab, 1}, {event, strlen(event)}, {"PPROF", 5}, {0}};
    struct rp_attempt attempt = {"B", "ID", retries, status, 0};
    struct rp_request request = {0};
    int result = rp_request_build(&destination, &entry, &attempt, &request, NULL);
    if (result == 0) {
        FILE *text = fmemopen(sent, sizeof sent, "w");
        fprintf(text, "%s\n", request.url.data);
        for (const struct curl_slist *header = request.headers; header; header = header->next)
            fprintf(text, "%s\n", header->data);
        fputs(request.body.data, text);
        fclose(text);
    }
    rp_request_free(&request);
    return result;
}

/* clang-format off */
#define HEAD(more)                                                                                 \
    "https://a/b\n"                                                                                \
    "Content-Type: multipart/form-data; boundary=B\n"                                              \
    "User-Agent: rumprof/" RP_VERSION "\n"                                                         \
    "DD-API-KEY: KEY\n"                                                                            \
    "DD-EVP-ORIGIN: rumprof\n"                                                                     \
    "DD-EVP-ORIGIN-VERSION: " RP_VERSION "\n"                                                      \
    more                                                                                           \
    "DD-IDEMPOTENCY-KEY: ab01000000000000000000000000000000000000000000000000000000000000\n"       \
    "Expect:\n"

#define DATADOG_TAGS                                                                               \
    "\"tags_profiler\":\"service:shop,env:prod,version:2,profiler_version:" RP_VERSION             \
    ",language:native,team:ui,profile_seq:0"
#define DATADOG_KEYS(internal)                                                                          \
    "\"start\":\"2026-05-07T09:54:57.123456789Z\",\"end\":\"2026-05-07T09:55:57.000000001Z\","     \
    "\"family\":\"native\",\"version\":\"4\","                                                     \
    "\"endpoint_counts\":null,\"process_tags\":null,\"internal\":{" internal "},\"info\":{}"
#define SESSIONS                                                                                   \
    "\"sessions\":[{\"startClocks\":{\"relative\":0,\"timeStamp\":1778147697123},"                 \
    "\"duration\":59876,\"sessionId\":\"SESSION\"}]"

#define VIEWS                                                                                      \
    ",\"views\":[{\"id\":\"V1\",\"name\":\"Home\",\"start_ns\":1778147697123456789,"               \
    "\"duration_ns\":2000000,\"cpu_ns\":5,\"wait_ns\":6},"                                         \
    "{\"id\":\"V2\",\"name\":\"\",\"start_ns\":1778147698000000000,\"duration_ns\":3000000},"      \
    "{\"id\":\"V1\",\"name\":\"Home\",\"start_ns\":1778147699000000000,\"duration_ns\":4000000}]"
#define EVENTS                                                                                     \
    "[{\"id\":\"O\",\"type\":\"vital\",\"name\":\"pay\",\"start_ns\":1},"                          \
    "{\"id\":\"H\",\"type\":\"error\",\"start_ns\":2,\"duration_ns\":3},"                          \
    "{\"id\":\"L\",\"type\":\"long_task\",\"start_ns\":4,\"duration_ns\":5}]"
#define ALL_RUM_KEYS                                                                               \
    "\"application.id\":\"APP\",\"session.id\":\"SESSION\",\"view.id\":[\"V1\",\"V2\"],"           \
    "\"view.name\":[\"Home\",\"\"],\"vital.id\":[\"O\"],\"vital.label\":[\"pay\"],"                \
    "\"error.id\":[\"H\"],\"long_task.id\":[\"L\"]}\r\n"

static const char datadog_with_everything[] =
    DATADOG_KEYS(
        "\"views\":[{\"startClocks\":{\"relative\":0,\"timeStamp\":1778147697123},\"duration\":2,"
        "\"viewId\":\"V1\",\"viewName\":\"Home\",\"vitals\":{\"cpuTimeNs\":5,\"waitTimeNs\":6}},"
        "{\"startClocks\":{\"relative\":0,\"timeStamp\":1778147698000},\"duration\":3,"
        "\"viewId\":\"V2\",\"viewName\":\"\"},"
        "{\"startClocks\":{\"relative\":0,\"timeStamp\":1778147699000},\"duration\":4,"
        "\"viewId\":\"V1\",\"viewName\":\"Home\"}]," SESSIONS) "," ALL_RUM_KEYS
    PART("rum-mobile-events.json", "rum-mobile-events.json") "\r\n" EVENTS "\r\n"
    PART("profile.pprof", "profile.pprof") "\r\nPPROF\r\n"
    "--B--\r\n";

static const char rum_with_everything[] =
    "\"runtime\":\"native\"," ALL_RUM_KEYS
    PART("wall.pprof", "wall.pprof") "Content-Type: application/octet-stream\r\n\r\nPPROF\r\n"
    PART("rum-mobile-events.json", "rum-mobile-events.json") JSON EVENTS "\r\n"
    "--B--";

static const char datadog[] =
    HEAD("")
    PART("event", "event.json") JSON
    "{\"attachments\":[\"profile.pprof\"]," DATADOG_TAGS "\"," DATADOG_KEYS("") "}\r\n"
    PART("profile.pprof", "profile.pprof") "\r\nPPROF\r\n"
    "--B--\r\n";

static const char datadog_with_session[] =
    HEAD("")
    PART("event", "event.json") JSON
    "{\"attachments\":[\"profile.pprof\",\"rum-mobile-events.json\"],"
    DATADOG_TAGS ",rum.application_id:APP\"," DATADOG_KEYS(SESSIONS) "," RUM_KEYS "}\r\n"
    PART("rum-mobile-events.json", "rum-mobile-events.json") "\r\n[]\r\n"
    PART("profile.pprof", "profile.pprof") "\r\nPPROF\r\n"
    "--B--\r\n";

static const char rum[] =
    HEAD("DD-REQUEST-ID: ID\n")
    PART("event", "event.json") JSON
    "{\"attachments\":[\"wall.pprof\",\"rum-mobile-events.json\"],"
    "\"tags_profiler\":\"service:shop,version:2,sdk_version:" RP_VERSION
    ",profiler_version:" RP_VERSION ",env:prod,source:rumprof,language:native,format:pprof,"
    "operation:continuous,team:ui,profile_seq:0\","
    "\"start\":\"2026-05-07T09:54:57.123Z\",\"end\":\"2026-05-07T09:55:57.000Z\","
    "\"family\":\"native\",\"version\":\"4\",\"runtime\":\"native\"," RUM_KEYS "}\r\n"
    PART("wall.pprof", "wall.pprof") "Content-Type: application/octet-stream\r\n\r\nPPROF\r\n"
    PART("rum-mobile-events.json", "rum-mobile-events.json") JSON "[]\r\n"
    "--B--";

static const char pyroscope[] =
    "https://a/b?name=shop%7Bteam%3Dui%2Cenv%3Dprod%2Cversion%3D2%7D"
    "&from=1778147697123456789&until=1778147757000000001&format=pprof&spyName=rumprof\n"
    "Content-Type: application/octet-stream\n"
    "User-Agent: rumprof/" RP_VERSION "\n"
    "Authorization: Basic AUTH\n"
    "DD-IDEMPOTENCY-KEY: ab01000000000000000000000000000000000000000000000000000000000000\n"
    "Expect:\n"
    "X-Scope-OrgID: team\n"
    "PPROF";
/* clang-format on */

static int restore_destination(void **state)
{
    (void)state;
    destination = (struct rp_destination){.url = "https://a/b", .secrets = {{.text = "KEY"}}};
    return 0;
}

static void pyroscopes_request_is_the_golden_one(void **state)
{
    (void)state;
    destination = (struct rp_destination){
        .url = "https://a/b",
        .secrets = {{.text = ""}, {.text = "AUTH"}, {.text = "X-Scope-OrgID: team\n"}}};
    assert_int_equal(build(RP_PROTOCOL_PYROSCOPE, "{" TIMES TAGS SESSION VIEWS "}", 1, 503), 0);
    assert_string_equal(sent, pyroscope);
}

static void an_agent_is_told_the_container(void **state)
{
    (void)state;
    destination.container = (struct rp_container){"abc", "ci-abc", "cn-app"};
    assert_int_equal(build(RP_PROTOCOL_DATADOG, "{" TIMES TAGS "}", 0, 0), 0);
    assert_non_null(strstr(sent, "0000\nDatadog-Container-ID: abc\nDatadog-Entity-ID: "
                                 "ci-abc\nDatadog-External-Env: cn-app\nExpect:\n--B"));
}

static void only_a_servers_datadog_upload_names_the_host(void **state)
{
    (void)state;
    strcpy(destination.host_name, "web-7");
    assert_int_equal(build(RP_PROTOCOL_DATADOG, "{" TIMES TAGS "}", 0, 0), 0);
    assert_non_null(strstr(sent, ",profile_seq:0,host:web-7\""));
    /* A server that watches a thread is no RUM app. */
    assert_int_equal(build(RP_PROTOCOL_DATADOG, "{" TIMES TAGS ",\"rum_events\":" EVENTS "}", 0, 0),
                     0);
    assert_non_null(strstr(sent, ",host:web-7"));
    static const struct {
        enum rp_protocol protocol;
        const char *event;
    } unnamed[] = {
        {RP_PROTOCOL_RUM, "{" TIMES TAGS "}"},
        {RP_PROTOCOL_PYROSCOPE, "{" TIMES TAGS "}"},
        {RP_PROTOCOL_DATADOG, "{" TIMES TAGS ",\"application_id\":\"APP\"}"},
        {RP_PROTOCOL_DATADOG, "{" TIMES TAGS ",\"session_id\":\"SESSION\"}"},
        {RP_PROTOCOL_DATADOG, "{" TIMES "\"tags\":[\"operation:launch\"]}"},
        {RP_PROTOCOL_DATADOG, "{" TIMES "\"tags\":[\"host:mine\"]}"},
    };
    for (size_t i = 0; i < RP_COUNT(unnamed); i++) {
        assert_int_equal(build(unnamed[i].protocol, unnamed[i].event, 0, 0), 0);
        assert_null(strstr(sent, "web-7"));
    }
    assert_non_null(strstr(sent, ",host:mine\""));
}

static void requests_are_the_golden_ones(void **state)
{
    (void)state;
    assert_int_equal(build(RP_PROTOCOL_DATADOG, "{" TIMES TAGS "}", 3, 503), 0);
    assert_string_equal(sent, datadog);
    assert_int_equal(build(RP_PROTOCOL_DATADOG, "{" TIMES TAGS SESSION "}", 0, 0), 0);
    assert_string_equal(sent, datadog_with_session);
    assert_int_equal(build(RP_PROTOCOL_RUM, "{" TIMES TAGS SESSION "}", 0, 0), 0);
    assert_string_equal(sent, rum);
}

static void views_and_events_are_the_golden_ones(void **state)
{
    (void)state;
    const char *event = "{" TIMES TAGS SESSION VIEWS ",\"rum_events\":" EVENTS "}";
    assert_int_equal(build(RP_PROTOCOL_DATADOG, event, 0, 0), 0);
    assert_string_equal(strstr(sent, "\"start\":"), datadog_with_everything);
    assert_int_equal(build(RP_PROTOCOL_RUM, event, 0, 0), 0);
    assert_string_equal(strstr(sent, "\"runtime\":"), rum_with_everything);
}

static void a_launch_has_no_empty_lists(void **state)
{
    (void)state;
    build(RP_PROTOCOL_RUM, "{" TIMES "\"tags\":[\"operation:launch\"]" SESSION "}", 0, 0);
    assert_non_null(strstr(sent, "format:pprof,operation:launch\","));
    assert_non_null(strstr(sent, "\"session.id\":\"SESSION\"}\r\n"));
}

static void a_rum_retry_says_so_in_its_query(void **state)
{
    (void)state;
    build(RP_PROTOCOL_RUM, "{" TIMES TAGS "}", 1, 503);
    assert_non_null(strstr(sent, "/b?ddtags=retry_count:1,retry_after:503\n"));
    build(RP_PROTOCOL_RUM, "{" TIMES TAGS "}", 2, 0);
    assert_non_null(strstr(sent, "/b?ddtags=retry_count:2\n"));
}

static void a_tag_stays_one_tag_inside_one_string(void **state)
{
    (void)state;
    build(RP_PROTOCOL_DATADOG, "{" TIMES "\"tags\":[\"a:b,env:x\\\"\\r\\n--B--\"]}", 0, 0);
    assert_non_null(strstr(sent, "language:native,a:b_env:x\\\"__--B--\",\"start\""));
}

static void a_malformed_event_is_never_sent(void **state)
{
    (void)state;
    static const char *const events[] = {"{", "[]", "{" TAGS "}",
                                         "{\"start_ns\":-1,\"end_ns\":0," TAGS "}"};
    for (size_t i = 0; i < RP_COUNT(events); i++)
        assert_int_equal(build(RP_PROTOCOL_RUM, events[i], 0, 0), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_are_the_golden_ones),
        cmocka_unit_test_teardown(pyroscopes_request_is_the_golden_one, restore_destination),
        cmocka_unit_test_teardown(an_agent_is_told_the_container, restore_destination),
        cmocka_unit_test_teardown(only_a_servers_datadog_upload_names_the_host,
                                  restore_destination),
        cmocka_unit_test(views_and_events_are_the_golden_ones),
        cmocka_unit_test(a_launch_has_no_empty_lists),
        cmocka_unit_test(a_rum_retry_says_so_in_its_query),
        cmocka_unit_test(a_tag_stays_one_tag_inside_one_string),
        cmocka_unit_test(a_malformed_event_is_never_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
