#include "transport/client.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "transport/online/client_handle.h"
#include "transport/online/curl_cloexec.h"

#define CONNECT_TIMEOUT_NS (10 * RP_SECOND)
#define GUARD_INTERVAL_NS (250 * RP_MS)
/* The guard opens files, so a fast transfer asks it once. */
#define GUARD_VALID_NS RP_MS
#define TOTAL_TIMEOUT_S 600L
#define MAX_ANSWER_SIZE (64 * RP_KIB)
/* An older libcurl waits for a name lookup in progress whenever a transfer is removed. */
#define HAS_QUICK_EXIT CURL_AT_LEAST_VERSION(7, 87, 0)

struct rp_client {
    CURLM *multi;
    CURL *easy;
    atomic_bool abandoned;
    pthread_mutex_t in_request;
    bool (*may_send)(void *context);
    void *guard_context;
    bool left_in_transfer;
    bool was_unanswered; /* the last request */
    int64_t timeout_ns;
    size_t answer_size;
    char retry_after[RP_HEADER_VALUE_SIZE], date[RP_HEADER_VALUE_SIZE];
    char detail[CURL_ERROR_SIZE];
};

/* Only the status and Retry-After matter. The rest is read so that the connection stays usable. */
static size_t discard_answer(const char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    struct rp_client *client = context;
    client->answer_size += size * count;
    return client->answer_size <= MAX_ANSWER_SIZE ? size * count : 0;
}

void rp_header_take_value(const char *line, size_t size, const char *name,
                          char value[RP_HEADER_VALUE_SIZE])
{
    size_t start = strlen(name);
    if (size <= start || strncasecmp(line, name, start) != 0)
        return;
    while (start < size && (line[start] == ' ' || line[start] == '\t'))
        start++;
    size_t end = start;
    while (end < size && line[end] >= ' ' && line[end] <= '~')
        end++;
    if (end - start < RP_HEADER_VALUE_SIZE)
        snprintf(value, RP_HEADER_VALUE_SIZE, "%.*s", (int)(end - start), line + start);
}

static size_t read_header(const char *line, size_t size, size_t count, void *context)
{
    struct rp_client *client = context;
    rp_header_take_value(line, size * count, "Retry-After:", client->retry_after);
    rp_header_take_value(line, size * count, "Date:", client->date);
    return discard_answer(line, size, count, context);
}

/* Only options that every TLS back end has. Nothing switches verification off. */
static bool configure(struct rp_client *client, const struct rp_destination *destination)
{
    CURL *easy = client->easy;
    client->timeout_ns = destination->timeout_ns;
    long connect_ms = RP_MIN(CONNECT_TIMEOUT_NS, client->timeout_ns) / RP_MS;
    bool failed = curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
                  curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, 1L) ||
                  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, rp_curl_open_socket) ||
                  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->detail) ||
                  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard_answer) ||
                  curl_easy_setopt(easy, CURLOPT_WRITEDATA, client) ||
                  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, read_header) ||
                  curl_easy_setopt(easy, CURLOPT_HEADERDATA, client) ||
                  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 1L) ||
                  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L) ||
                  curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
                  curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L) ||
                  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, connect_ms) ||
                  curl_easy_setopt(easy, CURLOPT_TIMEOUT, TOTAL_TIMEOUT_S);
#if HAS_QUICK_EXIT
    failed = failed || curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A corrected CA file then counts from the next connection. Not every back end has a cache. */
    (void)curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
    /* A proxy's loopback is not ours, and a key may travel to ours unencrypted. */
    if (destination->local)
        failed = failed || curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (destination->socket_path[0])
        failed =
            failed || curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, destination->socket_path);
    if (destination->ca_file[0]) {
        failed = failed || curl_easy_setopt(easy, CURLOPT_CAINFO, destination->ca_file);
        /* Some builds would trust the system's folder as well, and others not. */
        (void)curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    return !failed;
}

int rp_client_create(const struct rp_destination *destination, struct rp_client **client,
                     struct rp_error *error)
{
    *client = NULL;
    /* Never undone: an abandoned name lookup may outlive the client. */
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return rp_fail(error, -EIO, "cannot start libcurl: %s", curl_easy_strerror(code));
    struct rp_client *made = calloc(1, sizeof *made);
    if (!made)
        return rp_fail(error, -ENOMEM, "out of memory");
    pthread_mutex_init(&made->in_request, NULL);
    made->multi = rp_curl_create_multi();
    made->easy = curl_easy_init();
    if (!made->multi || !made->easy || !configure(made, destination)) {
        rp_client_destroy(made);
        return rp_fail(error, -ENOTSUP, "cannot set up libcurl for %s", destination->label);
    }
    *client = made;
    return 0;
}

void rp_client_destroy(struct rp_client *client)
{
    /* A leak is better than a wait for the name server. */
    if (!client || client->left_in_transfer)
        return;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    pthread_mutex_destroy(&client->in_request);
    free(client);
}

/* Only bytes sent are progress, so an answer that trickles in gains no time by it. */
static CURLcode transfer(struct rp_client *client)
{
    int64_t deadline_ns = 0, guard_due_ns = 0;
    for (curl_off_t sent_before = -1; !atomic_load(&client->abandoned);) {
        int running, queued;
        if (client->may_send && rp_monotonic_ns() >= guard_due_ns) {
            if (!client->may_send(client->guard_context))
                break;
            guard_due_ns = rp_monotonic_ns() + GUARD_VALID_NS;
        }
        if (curl_multi_perform(client->multi, &running) != CURLM_OK)
            return CURLE_FAILED_INIT;
        const CURLMsg *message = curl_multi_info_read(client->multi, &queued);
        if (message && message->msg == CURLMSG_DONE)
            return message->data.result;
        curl_off_t sent = 0;
        curl_easy_getinfo(client->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
        int64_t now_ns = rp_monotonic_ns();
        if (sent != sent_before)
            deadline_ns = now_ns + client->timeout_ns;
        sent_before = sent;
        if (now_ns >= deadline_ns)
            return CURLE_OPERATION_TIMEDOUT;
        int wait_ms = (int)(RP_MIN(deadline_ns - now_ns, GUARD_INTERVAL_NS) / RP_MS) + 1;
        if (curl_multi_poll(client->multi, NULL, 0, wait_ms, NULL) != CURLM_OK)
            return CURLE_FAILED_INIT;
    }
    return CURLE_ABORTED_BY_CALLBACK;
}

/* The answer's own words are never repeated: an intake may quote a key. */
static void read_outcome(struct rp_client *client, CURLcode code, struct rp_outcome *outcome)
{
    long status = 0, tunnel_status = 0;
    curl_off_t sent = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    curl_easy_getinfo(client->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    *outcome = (struct rp_outcome){.curl_code = (int)code};
    if (client->retry_after[0])
        outcome->retry_after_s =
            rp_retry_after_parse(client->retry_after, client->date, rp_epoch_ns() / RP_SECOND);
    char *detail = outcome->detail;
    if (tunnel_status >= 300) {
        outcome->proxy_status = (int)tunnel_status;
        snprintf(detail, sizeof outcome->detail, "HTTP %ld from the proxy", tunnel_status);
    } else if (status >= 200) {
        outcome->status = (int)status;
        snprintf(detail, sizeof outcome->detail, "HTTP %ld", status);
    } else if (code == CURLE_OPERATION_TIMEDOUT && sent == 0) {
        outcome->curl_code = CURLE_COULDNT_CONNECT;
        snprintf(detail, sizeof outcome->detail, "no connection in time");
    } else if (client->answer_size > MAX_ANSWER_SIZE) {
        snprintf(detail, sizeof outcome->detail, "the answer is too long");
    } else {
        /* Other details hold timings, which would make each failure look like a new one. */
        bool explained = code == CURLE_PEER_FAILED_VERIFICATION && client->detail[0];
        snprintf(detail, sizeof outcome->detail, "%s",
                 explained ? client->detail : curl_easy_strerror(code));
    }
}

CURL *rp_client_handle(struct rp_client *client)
{
    return client->easy;
}

static bool report_no_memory(struct rp_outcome *outcome)
{
    *outcome = (struct rp_outcome){.curl_code = CURLE_OUT_OF_MEMORY, .detail = "out of memory"};
    return true;
}

static bool perform(struct rp_client *client, struct rp_outcome *outcome)
{
    if (atomic_load(&client->abandoned))
        return false;
    CURL *easy = client->easy;
    client->answer_size = 0;
    client->detail[0] = client->retry_after[0] = client->date[0] = '\0';
    /* With HTTP/2, libcurl would go back to a connection that has gone silent, again and again. */
    if (curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)client->was_unanswered) ||
        curl_multi_add_handle(client->multi, easy) != CURLM_OK)
        return report_no_memory(outcome);
    CURLcode code = transfer(client);
    client->was_unanswered = code != CURLE_OK;
    bool abandoned = code == CURLE_ABORTED_BY_CALLBACK;
    if (!abandoned)
        read_outcome(client, code, outcome);
    client->left_in_transfer = abandoned && atomic_load(&client->abandoned) && !HAS_QUICK_EXIT;
    if (!client->left_in_transfer)
        curl_multi_remove_handle(client->multi, easy);
    return !abandoned;
}

bool rp_client_perform(struct rp_client *client, struct rp_outcome *outcome)
{
    pthread_mutex_lock(&client->in_request);
    bool has_outcome = perform(client, outcome);
    pthread_mutex_unlock(&client->in_request);
    return has_outcome;
}

bool rp_client_send(struct rp_client *client, const struct rp_request *request,
                    struct rp_outcome *outcome)
{
    if (atomic_load(&client->abandoned))
        return false;
    CURL *easy = client->easy;
    if (curl_easy_setopt(easy, CURLOPT_URL, request->url.data) ||
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers) ||
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) ||
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data))
        return report_no_memory(outcome);
    return rp_client_perform(client, outcome);
}

void rp_client_set_guard(struct rp_client *client, bool (*may_send)(void *context), void *context)
{
    client->may_send = may_send;
    client->guard_context = context;
}

void rp_client_abandon(struct rp_client *client)
{
    atomic_store(&client->abandoned, true);
    curl_multi_wakeup(client->multi);
    pthread_mutex_lock(&client->in_request);
    pthread_mutex_unlock(&client->in_request);
}
