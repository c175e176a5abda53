#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/file.h"
#include "tests/unit/spool/temporary_spool.h"
#include "transport/destination_options.h"

#define KEY "0123456789abcdef"
#define AGENT "/profiling/v1/input"

struct example {
    struct rp_destination_options options;
    const char *variables[3];
    const char *expected; /* "URL|SOCKET|KEY", or a part of the error */
};

static int resolve(const struct example *example, struct rp_destination *destination,
                   struct rp_error *error)
{
    clearenv();
    for (size_t i = 0; i < RP_COUNT(example->variables) && example->variables[i]; i++)
        putenv((char *)example->variables[i]);
    return rp_destination_resolve(&example->options, destination, error);
}

static void options_and_variables_choose_the_destination(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {{0}, {NULL}, "||"},
        {{0}, {"DD_API_KEY=" KEY}, "||"},
        {{0}, {"DD_SITE=datadoghq.eu", "DD_AGENT_HOST=", "DD_CLIENT_TOKEN= "}, "||"},
        {{0}, {"DD_API_KEY=" KEY, "DD_SITE=datadoghq.eu", "DD_PROFILING_AGENTLESS=false"}, "||"},
        {{0},
         {"DD_API_KEY=" KEY "\r\n", "DD_SITE= DatadogHQ.eu"},
         "https://intake.profile.datadoghq.eu/api/v2/profile||" KEY},
        {{0},
         {"DD_API_KEY=" KEY, "DD_PROFILING_AGENTLESS=true", "DD_AGENT_HOST=agent"},
         "https://intake.profile.datadoghq.com/api/v2/profile||" KEY},
        {{0},
         {"DD_CLIENT_TOKEN=pub1", "DD_API_KEY=" KEY},
         "https://browser-intake-datadoghq.com/api/v2/profile||pub1"},
        {{.client_token = "pub2", .site = "us3"},
         {"DD_CLIENT_TOKEN=pub1"},
         "https://browser-intake-us3-datadoghq.com/api/v2/profile||pub2"},
        {{.client_token = "pub2", .site = "uk1"},
         {NULL},
         "https://browser-intake-uk1-datadoghq.com/api/v2/profile||pub2"},
        {{0},
         {"DD_API_KEY=" KEY, "DD_SITE=uk1.datadoghq.com"},
         "https://intake.profile.uk1.datadoghq.com/api/v2/profile||" KEY},
        {{0},
         {"DD_AGENT_HOST=agent", "DD_API_KEY=" KEY, "DD_SITE=datadoghq.eu"},
         "http://agent:8126" AGENT "||"},
        {{.skips_datadog = true}, {"DD_CLIENT_TOKEN=pub1", "DD_AGENT_HOST=agent"}, "||"},
        {{.skips_datadog = true}, {"DD_API_KEY=" KEY, "DD_PROFILING_AGENTLESS=true"}, "||"},
        {{.api_key = KEY, .skips_datadog = true},
         {"DD_SITE=datadoghq.eu", "DD_AGENT_HOST=agent"},
         "https://intake.profile.datadoghq.com/api/v2/profile||" KEY},
        {{0}, {"DD_AGENT_HOST=::1"}, "http://[::1]:8126" AGENT "||"},
        {{0}, {"DD_TRACE_AGENT_PORT=9"}, "http://localhost:9" AGENT "||"},
        {{0},
         {"DD_TRACE_AGENT_URL=unix:///a.socket", "DD_AGENT_HOST=agent"},
         "http://localhost" AGENT "|/a.socket|"},
        {{.endpoint = "https://a/b/?c"},
         {"DD_AGENT_HOST=agent", "DD_API_KEY=" KEY},
         "https://a/b/?c||" KEY},
        {{.endpoint = "http://agent" AGENT}, {"DD_API_KEY=" KEY}, "http://agent" AGENT "||"},
        {{.endpoint = "http://127.0.0.1/", .protocol = "datadog"},
         {"DD_CLIENT_TOKEN=pub1"},
         "http://127.0.0.1/||"},
        {{.endpoint = "http://a/", .plain_secrets = "true"},
         {"DD_API_KEY=" KEY},
         "http://a/||" KEY},
        {{.endpoint = "http://[::1]/"}, {"DD_API_KEY=" KEY}, "http://[::1]/||" KEY},
        {{.endpoint = "http://a/ingest", .protocol = "pyroscope"},
         {"DD_API_KEY=" KEY, "RUMPROF_HEADERS=x-scope-orgid=team"},
         "http://a/ingest||"},
        {{.endpoint = "unix:///p", .protocol = "pyroscope"}, {NULL}, "http://localhost/ingest|/p|"},
        {{0}, {"DD_AGENT_HOST=a", "DD_API_KEY_FILE=/nonexistent"}, "http://a:8126" AGENT "||"},
    };
    for (size_t i = 0; i < RP_COUNT(examples); i++) {
        struct rp_destination found;
        assert_int_equal(resolve(&examples[i], &found, NULL), 0);
        char text[sizeof found];
        snprintf(text, sizeof text, "%s|%s|%s", found.url, found.socket_path,
                 found.secrets[RP_SECRET_KEY].text);
        assert_string_equal(text, examples[i].expected);
        assert_int_equal(found.configured, text[0] != '|');
    }
}

static void a_quota_service_is_asked_only_beside_its_site_or_when_it_is_named(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {{.client_token = KEY, .site = "uk1"},
         {NULL},
         "https://quota.browser-intake-uk1-datadoghq.com/api/v2/profiling/quota"},
        {{.client_token = KEY, .quota_url = "https://q/"}, {NULL}, "https://q/"},
        {{"https://a/", .client_token = KEY, .site = "uk1"}, {NULL}, ""},
        {{"https://a/", .client_token = KEY, .quota_url = "https://q/"}, {NULL}, "https://q/"},
        {{.api_key = KEY, .site = "uk1"}, {NULL}, ""},
    };
    for (size_t i = 0; i < RP_COUNT(examples); i++) {
        struct rp_destination found;
        assert_int_equal(resolve(&examples[i], &found, NULL), 0);
        assert_string_equal(found.quota_url, examples[i].expected);
    }
}

static void a_mistake_is_named_and_no_secret_is(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {{.endpoint = "localhost:8127"}, {NULL}, "valid URL"},
        {{.endpoint = "ftp://me:" KEY "@a/"}, {NULL}, "valid URL"},
        {{.endpoint = "http://a/\r\nX: y"}, {NULL}, "valid URL"},
        {{.endpoint = "http://a:65536/"}, {NULL}, "valid URL"},
        {{.endpoint = "unix://relative"}, {NULL}, "absolute path"},
        {{.endpoint = "http://a/?" KEY}, {"DD_API_KEY=" KEY}, "unencrypted"},
        {{.endpoint = "https://a/"}, {"DD_API_KEY=" KEY "\r\nX: y"}, "DD_API_KEY"},
        {{.endpoint = "https://a/", .ca_file = "/nonexistent"}, {NULL}, "/nonexistent"},
        {{.endpoint = "http://127.0.0.1.a/"}, {"DD_CLIENT_TOKEN=" KEY}, "unencrypted"},
        {{.endpoint = "http://localhost@a/"}, {NULL}, "unencrypted"},
        {{.endpoint = "HTTP://me:" KEY "@a/"}, {NULL}, "unencrypted"},
        {{.endpoint = "http://a/", .plain_secrets = "0"}, {"DD_API_KEY=" KEY}, "unencrypted"},
        {{.endpoint = "http://a/", .plain_secrets = "maybe"}, {NULL}, "true or false"},
        {{0}, {"DD_AGENT_HOST=a", "RUMPROF_BASIC_AUTH=me:" KEY}, "unencrypted"},
        {{.endpoint = "http://a/"}, {"RUMPROF_HEADERS=X-Scope-OrgID=t,A=" KEY}, "unencrypted"},
        {{.endpoint = "https://a/"}, {"RUMPROF_BASIC_AUTH=" KEY}, "USER:PASSWORD"},
        {{.endpoint = "https://a/"}, {"RUMPROF_HEADERS=A=b," KEY}, "header 2"},
        {{.endpoint = "https://a/"}, {"RUMPROF_HEADERS=A=" KEY "%0D%0AB: c"}, "header 1"},
        {{.endpoint = "https://a/"}, {"RUMPROF_HEADERS=A=" KEY "%00"}, "header 1"},
        {{.endpoint = "https://a/"}, {"RUMPROF_HEADERS=content-length=1"}, "Content-Length"},
        {{.endpoint = "https://a/"}, {"DD_API_KEY_FILE=" KEY}, "DD_API_KEY_FILE"},
        {{.endpoint = "https://a/"}, {"DD_API_KEY_FILE=/dev/null"}, "is empty"},
        {{.endpoint = "https://a/"}, {"RUMPROF_CA_FILE=/dev/null"}, "no certificate"},
        {{.upload_timeout = "0"}, {NULL}, "--upload-timeout"},
        {{0}, {"RUMPROF_RETRY_DELAY=1,5"}, "RUMPROF_RETRY_DELAY"},
        {{.protocol = "pyroscope"}, {"DD_AGENT_HOST=a"}, "needs an endpoint"},
        {{.endpoint = "http://a:4040", .protocol = "pyroscope"}, {NULL}, "http://a:4040/ingest"},
        {{.endpoint = "http://a:4040/ingest"}, {NULL}, "--protocol pyroscope"},
        {{"https://a/", .client_token = KEY, .quota_url = "http://q/"}, {NULL}, "unencrypted"},
        {{"http://a/", .client_token = KEY, .quota_url = "https://q/"}, {NULL}, "unencrypted"},
        {{"https://a/", .client_token = KEY, .quota_url = "q"}, {NULL}, "the quota URL"},
        {{"https://a/", .client_token = KEY, .quota_url = "unix:///q"}, {NULL}, "the quota URL"},
        {{"https://a/", .quota_url = "https://q/"}, {NULL}, "needs the rum protocol"},
        {{.protocol = "otlp"}, {NULL}, "'otlp'"},
        {{.protocol = "rum"}, {NULL}, "DD_CLIENT_TOKEN"},
        {{0}, {"DD_PROFILING_AGENTLESS=1"}, "DD_API_KEY"},
        {{0}, {"DD_API_KEY=" KEY, "DD_SITE=datadoghq.co"}, "DD_SITE"},
        {{0}, {"DD_AGENT_HOST=http://agent"}, "DD_TRACE_AGENT_URL"},
        {{0}, {"DD_TRACE_AGENT_PORT=x"}, "a number"},
    };
    for (size_t i = 0; i < RP_COUNT(examples); i++) {
        struct rp_destination found;
        struct rp_error error = {""};
        int result = resolve(&examples[i], &found, &error);
        if (result == 0 || found.configured || strstr(error.message, KEY) ||
            !strstr(error.message, examples[i].expected))
            fail_msg("example %zu gave %d, '%s'", i, result, error.message);
    }
}

static void name_container(const char *cgroups, struct rp_container *container, ino_t *inode)
{
    static const char *const folders[] = {"proc/thread-self/ns/cgroup", "sys/fs/cgroup/app"};
    for (size_t i = 0; i < RP_COUNT(folders); i++)
        assert_int_equal(rp_file_make_folders(spool_path(folders[i]), 0700, NULL), 0);
    struct stat status;
    assert_int_equal(stat(spool_path(folders[1]), &status), 0);
    *inode = status.st_ino;
    spool_write("proc/thread-self/cgroup", cgroups, strlen(cgroups));
    rp_container_identify(spool_path(""), container);
}

static void the_container_is_named_by_its_id_or_else_its_cgroup(void **state)
{
    (void)state;
    static const char *const examples[][2] = {
        {"1:name=systemd:/\n2:cpu:/docker/" KEY KEY KEY KEY "\n", KEY KEY KEY KEY},
        {"0::/pod2d3da189_6407_48e3_9ab6_78188d75e609.slice/cri-" KEY KEY KEY KEY ".scope\n",
         KEY KEY KEY KEY},
        {"3:cpu:/ecs/" KEY KEY "/" KEY KEY "-1234567890\n", KEY KEY "-1234567890"},
        {"3:cpu:/garden/6f265890-5165-7fab-6b52-18d1\n", "6f265890-5165-7fab-6b52-18d1"},
        {"0::/app\n", ""},
    };
    setenv("DD_EXTERNAL_ENV", "it-false,\r\ncn-app", 1);
    for (size_t i = 0; i < RP_COUNT(examples); i++) {
        struct rp_container found;
        ino_t inode;
        name_container(examples[i][0], &found, &inode);
        char entity[96];
        if (examples[i][1][0])
            snprintf(entity, sizeof entity, "ci-%s", examples[i][1]);
        else
            snprintf(entity, sizeof entity, "in-%ju", (uintmax_t)inode);
        assert_string_equal(found.id, examples[i][1]);
        assert_string_equal(found.entity_id, entity);
        assert_string_equal(found.external_env, "it-false,cn-app");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_and_variables_choose_the_destination),
        cmocka_unit_test(a_quota_service_is_asked_only_beside_its_site_or_when_it_is_named),
        cmocka_unit_test(a_mistake_is_named_and_no_secret_is),
        spool_test(the_container_is_named_by_its_id_or_else_its_cgroup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
