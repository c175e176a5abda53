#include "transport/datadog/quota_check.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/version.h"
#include "transport/online/client_handle.h"

/* Uploads wait for the answer, or a short session would be sent before it came. */
#define TIMEOUT_NS (2 * RP_SECOND)
/* A silent service would otherwise cost that wait for each session of a backlog. */
#define REST_NS (60 * RP_SECOND)
/* No RUM session lasts longer. Today's quota says nothing of a backlog's older sessions. */
#define LONGEST_SESSION_NS (RP_SECOND * 4 * 3600)
#define MAX_ANSWER_SIZE (16 * RP_KIB)

static int64_t timeout_of(const struct rp_destination *destination)
{
    return RP_MIN(TIMEOUT_NS, destination->timeout_ns);
}

int rp_quota_check_open(struct rp_quota_check *check, const char *spool,
                        const struct rp_destination *destination, const struct rp_logger *logger,
                        struct rp_error *error)
{
    *check = (struct rp_quota_check){.spool = spool, .destination = destination, .logger = logger};
    if (!destination->quota_url[0])
        return 0;
    struct rp_destination *server = calloc(1, sizeof *server);
    if (!server)
        return rp_fail(error, -ENOMEM, "out of memory");
    snprintf(server->label, sizeof server->label, "the quota service");
    memcpy(server->ca_file, destination->ca_file, sizeof server->ca_file);
    server->local = destination->quota_is_local;
    server->timeout_ns = timeout_of(destination);
    int result = rp_client_create(server, &check->client, error);
    free(server);
    return result;
}

static size_t take_body(const char *bytes, size_t size, size_t count, void *context)
{
    struct rp_buffer *body = context;
    if (body->size + size * count > MAX_ANSWER_SIZE)
        return 0;
    rp_buffer_append(body, bytes, size * count);
    return body->failed ? 0 : size * count;
}

/* False when there is no outcome. Of the upload's credentials, only the token goes along. */
static bool request(const struct rp_quota_check *check, const char *session, struct rp_buffer *body,
                    struct rp_outcome *outcome)
{
    const char *base = check->destination->quota_url;
    const char *key = check->destination->secrets[RP_SECRET_KEY].text;
    size_t length = strcspn(base, "#");
    struct rp_buffer url = {0}, token = {0};
    rp_buffer_printf(&url, "%.*s%csession_id=%s", (int)length, base,
                     memchr(base, '?', length) ? '&' : '?', session);
    rp_buffer_printf(&token, "DD-CLIENT-TOKEN: %s", key);
    char accept[] = "Accept: application/vnd.api+json";
    struct curl_slist last = {token.data, NULL}, first = {accept, key[0] ? &last : NULL};
    CURL *easy = rp_client_handle(check->client);
    bool has_outcome = !url.failed && !token.failed &&
                       !curl_easy_setopt(easy, CURLOPT_URL, url.data) &&
                       !curl_easy_setopt(easy, CURLOPT_USERAGENT, "rumprof/" RP_VERSION) &&
                       !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &first) &&
                       !curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L) &&
                       !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body) &&
                       !curl_easy_setopt(easy, CURLOPT_WRITEDATA, body) &&
                       rp_client_perform(check->client, outcome);
    rp_buffer_free(&url);
    rp_buffer_free(&token);
    return has_outcome;
}

/* As dd-sdk-ios reads it, whatever the HTTP status. */
static enum rp_quota_answer decode(const struct rp_buffer *body)
{
    json_t *root = NULL;
    if (body->size > 0)
        rp_json_parse(body->data, body->size, &root, NULL);
    const json_t *attributes = json_object_get(json_object_get(root, "data"), "attributes");
    const json_t *admitted = json_object_get(attributes, "admitted");
    const char *reason = json_string_value(json_object_get(attributes, "reason"));
    bool is_unavailable = reason && (strcmp(reason, "backend_unavailable") == 0 ||
                                     strcmp(reason, "backend_client_not_initialized") == 0);
    enum rp_quota_answer answer = !json_is_boolean(admitted)                 ? RP_QUOTA_UNKNOWN
                                  : json_is_true(admitted) || is_unavailable ? RP_QUOTA_ADMITTED
                                                                             : RP_QUOTA_REFUSED;
    json_decref(root);
    return answer;
}

static enum rp_quota_answer ask(struct rp_quota_check *check, const char *session)
{
    struct rp_buffer body = {0};
    struct rp_outcome outcome;
    int64_t began_ns = rp_monotonic_ns();
    bool has_outcome = request(check, session, &body, &outcome);
    enum rp_quota_answer answer = decode(&body);
    rp_buffer_free(&body);
    if (answer != RP_QUOTA_UNKNOWN)
        return answer;
    bool was_slow = rp_monotonic_ns() - began_ns > timeout_of(check->destination) * 9 / 10;
    if (was_slow)
        check->rests_until_ns = rp_monotonic_ns() + REST_NS;
    if (has_outcome)
        rp_log(check->logger, RP_LOG_INFO, "the quota service gave no decision (%s); uploads go on",
               was_slow && !outcome.status ? "no answer in time" : outcome.detail);
    return RP_QUOTA_ADMITTED;
}

static enum rp_quota_answer find_answer(struct rp_quota_check *check, const char *session,
                                        bool is_over)
{
    enum rp_quota_answer answer = rp_quota_answers_find(check->spool, session);
    if (answer != RP_QUOTA_REFUSED && strcmp(session, check->last_session) == 0)
        answer = check->last_answer;
    if (answer != RP_QUOTA_UNKNOWN || is_over || rp_monotonic_ns() < check->rests_until_ns)
        return answer;
    /* It is admitted until told otherwise, so no other service and no later one asks again. */
    answer = rp_quota_answers_store(check->spool, session, RP_QUOTA_ADMITTED);
    if (answer != RP_QUOTA_UNKNOWN)
        return answer;
    memcpy(check->last_session, session, RP_UUID_SIZE);
    check->last_answer = ask(check, session);
    if (check->last_answer == RP_QUOTA_REFUSED) {
        rp_quota_answers_store(check->spool, session, RP_QUOTA_REFUSED);
        rp_log(check->logger, RP_LOG_WARNING,
               "the quota service refused a RUM session, so its profiles are dropped");
    }
    return check->last_answer;
}

bool rp_quota_check_admits(struct rp_quota_check *check, struct rp_bytes event)
{
    json_t *root = NULL;
    if (check->client)
        rp_json_parse(event.data, event.size, &root, NULL);
    const char *text = json_string_value(json_object_get(root, "session_id"));
    char session[RP_UUID_SIZE];
    bool has_session = text && rp_uuid_parse(text, session);
    bool is_over =
        json_integer_value(json_object_get(root, "end_ns")) < rp_epoch_ns() - LONGEST_SESSION_NS;
    json_decref(root);
    return !has_session || find_answer(check, session, is_over) != RP_QUOTA_REFUSED;
}
