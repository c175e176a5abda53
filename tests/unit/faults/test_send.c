/* From the outbox to a server. It may get an entry twice, but never another one, or none. */
#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/faults/example.h"
#include "tests/unit/faults/injector/sweep.h"
#include "tests/unit/spool/temporary_spool.h"
#include "tools/inputs/body.h"
#include "tools/inputs/http.h"
#include "transport/destination_options.h"
#include "transport/outbox.h"
#include "transport/sha256.h"

static int listener;
static struct rp_destination destination;
static char requests[4][16 * RP_KIB];
static size_t request_sizes[RP_COUNT(requests)];
static _Atomic size_t request_count;

/* Returns the size of a whole request, or 0. The server allocates nothing, so no fault hits it. */
static size_t receive(int client, char *text, size_t capacity)
{
    size_t size = 0;
    for (ssize_t got; (got = recv(client, text + size, capacity - size - 1, 0)) > 0;) {
        size += (size_t)got;
        text[size] = '\0';
        const char *end = strstr(text, "\r\n\r\n"), *length = strstr(text, "Content-Length:");
        if (end && length &&
            size == (size_t)(end + 4 - text) + strtoul(strchr(length, ' '), NULL, 10))
            return size;
    }
    return 0;
}

static void *serve(void *unused)
{
    static const char answer[] =
        "HTTP/1.1 202 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    static char text[sizeof *requests];
    unshare(CLONE_FILES); /* or its sockets would pass for leaks */
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        size_t size = receive(client, text, sizeof text);
        if (size == 0 || request_count == RP_COUNT(requests))
            continue;
        memcpy(requests[request_count], text, size);
        request_sizes[request_count] = size;
        request_count++;
        send(client, answer, strlen(answer), MSG_NOSIGNAL);
    }
    return unused;
}

static void store_entry(void)
{
    request_count = 0;
    assert_int_equal(
        rp_entry_store(spool_path(RP_OUTBOX_FOLDER), 1, example_entry(), rp_sha256, NULL), 0);
}

static void send_all(void)
{
    static struct rp_outbox outbox;
    outbox = (struct rp_outbox){.spool = spool_root(), .destination = &destination};
    if (rp_client_create(&destination, &outbox.client, NULL) == 0)
        rp_outbox_send(&outbox);
    rp_client_destroy(outbox.client);
}

/* All but the boundary and the request's id, which are random. */
static void append_meaning(struct rp_buffer *out, struct rp_bytes text)
{
    struct rp_http_request request = {0};
    assert_int_equal(rp_http_parse(&request, text, NULL), 0);
    struct rp_bytes key = rp_http_header(request.headers, "DD-IDEMPOTENCY-KEY");
    bool pyroscope = destination.protocol == RP_PROTOCOL_PYROSCOPE;
    struct rp_body body = {0};
    assert_int_equal(rp_body_parse(&body, &request, pyroscope, NULL), 0);
    rp_buffer_append(out, request.target.data, request.target.size);
    rp_buffer_append(out, key.data, key.size);
    for (size_t i = 0; i < body.part_count; i++)
        rp_buffer_append(out, body.parts[i].contents.data, body.parts[i].contents.size);
    rp_body_free(&body);
    rp_http_free(&request);
}

static void check_requests(enum fault fault)
{
    if (spool_count(RP_OUTBOX_FOLDER) > 0)
        send_all();
    assert_int_equal(spool_count(RP_OUTBOX_FOLDER), 0);
    assert_int_equal(spool_count(RP_ASIDE_FOLDER), 0);
    /* Pyroscope gets wall time and CPU time separately. */
    size_t part_count = destination.protocol == RP_PROTOCOL_PYROSCOPE ? 2 : 1;
    assert_in_range(request_count, part_count, part_count + 1);
    struct rp_buffer distinct = {0};
    for (size_t i = 0; i < request_count; i++) {
        struct rp_buffer meaning = {0};
        append_meaning(&meaning, (struct rp_bytes){requests[i], request_sizes[i]});
        if (i == 0 || !memmem(distinct.data, distinct.size, meaning.data, meaning.size))
            rp_buffer_append(&distinct, meaning.data, meaning.size);
        rp_buffer_free(&meaning);
    }
    assert_as_at_first(fault == FAULT_NONE, &distinct);
}

static void sweep_protocol(const char *protocol, unsigned curl_step)
{
    struct sockaddr_in address = {0};
    assert_int_equal(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}), 0);
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/ingest", ntohs(address.sin_port));
    struct rp_destination_options options = {url, protocol, .client_token = "token"};
    assert_int_equal(rp_destination_resolve(&options, &destination, NULL), 0);
    sweep_run(&(struct sweep){.prepare = store_entry,
                              .work = send_all,
                              .check = check_requests,
                              .library = "libcurl",
                              .step = curl_step,
                              .library_leaks = true,
                              .writes_nothing = true});
}

static void to_datadog(void **state)
{
    (void)state;
    sweep_protocol("datadog", 1);
}

static void to_the_rum_intake(void **state)
{
    (void)state;
    sweep_protocol("rum", 16);
}

static void to_pyroscope(void **state)
{
    (void)state;
    sweep_protocol("pyroscope", 16);
}

int main(void)
{
    clear_environment();
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    pthread_t server;
    if (bind(listener, (void *)&address, sizeof address) != 0 || listen(listener, 8) != 0 ||
        pthread_create(&server, NULL, serve, NULL) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        sweep_test(to_datadog),
        sweep_test(to_the_rum_intake),
        sweep_test(to_pyroscope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
