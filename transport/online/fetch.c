#include "transport/fetch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/version.h"
#include "transport/online/client_handle.h"

#define HTTP_OK 200
#define HTTP_NOT_MODIFIED 304
#define MAX_HEADERS_SIZE (64 * RP_KIB)
/* A deployment that fixes its files' times gives two documents of one length the same ETag. */
#define MAX_REUSES 9
/* So do nginx and others when they were written within one second. */
#define SETTLED_S 2

struct answer {
    struct rp_buffer body;
    size_t max_size, headers_size;
    bool is_too_large;
    char etag[RP_HEADER_VALUE_SIZE], date[RP_HEADER_VALUE_SIZE], modified[RP_HEADER_VALUE_SIZE];
};

static size_t take_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct answer *answer = context;
    answer->is_too_large = size * count > answer->max_size - answer->body.size;
    if (!answer->is_too_large)
        rp_buffer_append(&answer->body, bytes, size * count);
    return answer->is_too_large || answer->body.failed ? 0 : size * count;
}

static size_t take_header(const char *line, size_t size, size_t count, void *context)
{
    struct answer *answer = context;
    rp_header_take_value(line, size * count, "ETag:", answer->etag);
    rp_header_take_value(line, size * count, "Date:", answer->date);
    rp_header_take_value(line, size * count, "Last-Modified:", answer->modified);
    answer->headers_size += size * count;
    return answer->headers_size <= MAX_HEADERS_SIZE ? size * count : 0;
}

static bool is_settled(const struct answer *answer)
{
    time_t date = curl_getdate(answer->date, NULL), modified = curl_getdate(answer->modified, NULL);
    return date < 0 || modified < 0 || date - modified >= SETTLED_S;
}

static int ask(const struct rp_fetch *fetch, struct answer *answer, struct rp_outcome *outcome)
{
    char condition[sizeof "If-None-Match: " + RP_HEADER_VALUE_SIZE];
    snprintf(condition, sizeof condition, "If-None-Match: %s", fetch->etag);
    /* A cache on the way must ask the origin, or it would delay a kill switch. */
    char freshness[] = "Cache-Control: max-age=0";
    struct curl_slist last = {condition, NULL}, first = {freshness, fetch->etag[0] ? &last : NULL};
    CURL *easy = rp_client_handle(fetch->client);
    if (curl_easy_setopt(easy, CURLOPT_URL, fetch->url) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "rumprof/" RP_VERSION) ||
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &first) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body) ||
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, answer) ||
        curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header) ||
        curl_easy_setopt(easy, CURLOPT_HEADERDATA, answer))
        return -ENOMEM;
    if (!rp_client_perform(fetch->client, outcome))
        return -ECANCELED;
    /* The client takes a time-out before any byte of a body for one in connecting. */
    long sent = 0;
    curl_easy_getinfo(easy, CURLINFO_REQUEST_SIZE, &sent);
    if (outcome->curl_code == CURLE_COULDNT_CONNECT && sent > 0)
        snprintf(outcome->detail, sizeof outcome->detail, "no answer in time");
    return 0;
}

static int judge(const struct answer *answer, const struct rp_outcome *outcome, bool has_etag,
                 struct rp_error *error)
{
    if (outcome->status == HTTP_NOT_MODIFIED && has_etag)
        return 0;
    if (outcome->status / 100 == 3 && outcome->status != HTTP_NOT_MODIFIED)
        return rp_fail(error, -EIO, "%s, and redirects are not followed: give the final URL",
                       outcome->detail);
    if (outcome->status != HTTP_OK)
        return rp_fail(error, -EIO, "%s%s", outcome->detail,
                       outcome->curl_code == CURLE_PEER_FAILED_VERIFICATION ? "; see --ca-file"
                                                                            : "");
    if (answer->is_too_large)
        return rp_fail(error, -EFBIG, "larger than the limit of %zu KiB",
                       answer->max_size / RP_KIB);
    if (outcome->curl_code != CURLE_OK)
        return rp_fail(error, -EIO, "the answer broke off: %s",
                       curl_easy_strerror((CURLcode)outcome->curl_code));
    return 0;
}

int rp_fetch_refresh(struct rp_fetch *fetch, struct rp_error *error)
{
    struct answer answer = {.max_size = fetch->max_size};
    struct rp_outcome outcome;
    if (fetch->reuses >= MAX_REUSES)
        fetch->etag[0] = '\0';
    int result = ask(fetch, &answer, &outcome);
    result = result == 0 ? judge(&answer, &outcome, fetch->etag[0], error)
                         : rp_fail(error, result, "%s", strerror(-result));
    if (result == 0 && outcome.status == HTTP_OK) {
        rp_buffer_free(&fetch->body);
        fetch->body = answer.body;
        fetch->reuses = 0;
        snprintf(fetch->etag, sizeof fetch->etag, "%s", is_settled(&answer) ? answer.etag : "");
        return 0;
    }
    fetch->reuses += result == 0;
    rp_buffer_free(&answer.body);
    return result;
}
