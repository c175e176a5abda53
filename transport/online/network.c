#include "transport/network.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "transport/retry.h"

int rp_network_require(const char *source, struct rp_error *error)
{
    (void)source, (void)error;
    return 0;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

bool rp_url_parse(const char *text, struct rp_url *url)
{
    CURLU *parts = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL, *path = NULL, *user = NULL;
    bool is_valid = parts && curl_url_set(parts, CURLUPART_URL, text, 0) == CURLUE_OK &&
                    curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                    curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                    curl_url_get(parts, CURLUPART_PATH, &path, 0) == CURLUE_OK &&
                    (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    if (is_valid) {
        (void)curl_url_get(parts, CURLUPART_PORT, &port, 0);
        snprintf(url->label, sizeof url->label, "%s://%s%s%s%s", scheme, host, port ? ":" : "",
                 port ? port : "", path);
        url->is_https = strcmp(scheme, "https") == 0;
        url->is_loopback = is_loopback(host);
        url->has_user = curl_url_get(parts, CURLUPART_USER, &user, 0) == CURLUE_OK;
    }
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_free(path);
    curl_free(user);
    curl_url_cleanup(parts);
    return is_valid;
}

void rp_url_append_escaped(struct rp_buffer *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    out->failed |= !escaped;
    rp_buffer_printf(out, "%s", escaped ? escaped : "");
    curl_free(escaped);
}

struct curl_slist *rp_header_list_append(struct curl_slist *list, const char *line)
{
    return curl_slist_append(list, line);
}

void rp_header_list_free(struct curl_slist *list)
{
    curl_slist_free_all(list);
}

const struct rp_retry_rule rp_network_retry_rules[] = {
    {RP_ONLY(CURLE_COULDNT_RESOLVE_PROXY), RP_ACTION_AWAIT_NETWORK, .advice = RP_PROXY_ADVICE},
    {RP_ONLY(CURLE_COULDNT_RESOLVE_HOST), RP_ACTION_AWAIT_NETWORK,
     .advice = "check the host's name"},
    {RP_ONLY(CURLE_COULDNT_CONNECT), RP_ACTION_AWAIT_NETWORK,
     .advice = "check that the intake is running, and any proxy"},
    {RP_ONLY(CURLE_SSL_CONNECT_ERROR), RP_ACTION_AWAIT_NETWORK,
     .advice = "check that it speaks HTTPS"},
    {RP_ONLY(CURLE_PEER_FAILED_VERIFICATION), RP_ACTION_AWAIT_FIX,
     .advice =
         "check the host's name and this machine's clock, and give a private CA with --ca-file"},
    {RP_ONLY(CURLE_SSL_CACERT_BADFILE), RP_ACTION_AWAIT_FIX,
     .advice = "check the CA file; without --ca-file, install the system's ca-certificates"},
    {RP_ONLY(CURLE_UNSUPPORTED_PROTOCOL), RP_ACTION_AWAIT_FIX,
     .advice = "check that it speaks HTTP"},
    {RP_ONLY(CURLE_OPERATION_TIMEDOUT), RP_ACTION_RETRY,
     .advice = "for a slow intake, raise --upload-timeout"},
    {0},
};

int64_t rp_retry_after_parse(const char *value, const char *date, int64_t now_epoch_s)
{
    value += strspn(value, " \t");
    if (!value[strspn(value, "0123456789. \t\r\n")])
        return strtoll(value, NULL, 10);
    int64_t until_s = curl_getdate(value, NULL), from_s = curl_getdate(date, NULL);
    return RP_MAX(until_s - (from_s < 0 ? now_epoch_s : from_s), 0);
}
