#include "transport/destination.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "transport/network.h"
#include "transport/sha256.h"

#define UNIX_SCHEME "unix://"

static int refuse_plain_http(const struct rp_destination *destination, const char *secret,
                             struct rp_error *error)
{
    return rp_fail(error, -EINVAL,
                   "%s would go to %s unencrypted: use https://, leave it out, or give "
                   "--allow-unencrypted-secrets",
                   secret, destination->label);
}

/* Checks the URL and derives the label. Messages never quote the URL, which may hold a secret. */
static int check_url(struct rp_destination *destination, const char *source, struct rp_error *error)
{
    struct rp_url url;
    if (!rp_url_parse(destination->url, &url))
        return rp_fail(error, -EINVAL,
                       "%s does not give a valid URL: write http://HOST:PORT/PATH, "
                       "https://HOST/PATH or unix:///PATH",
                       source);
    snprintf(destination->label, sizeof destination->label, "%s", url.label);
    destination->local = url.is_loopback;
    destination->takes_secrets |= url.is_loopback || url.is_https;
    if (url.has_user && !destination->takes_secrets)
        return refuse_plain_http(destination, "the URL's password", error);
    return 0;
}

static int use_socket(struct rp_destination *destination, struct rp_trimmed path,
                      const char *source, struct rp_error *error)
{
    if (path.length == 0 || path.text[0] != '/' ||
        (size_t)path.length >= sizeof destination->socket_path)
        return rp_fail(error, -EINVAL,
                       "%s must name a socket by an absolute path of at most %zu bytes, as in "
                       "unix:///var/run/datadog/apm.socket",
                       source, sizeof destination->socket_path - 1);
    snprintf(destination->socket_path, sizeof destination->socket_path, "%.*s", path.length,
             path.text);
    snprintf(destination->url, sizeof destination->url, "http://localhost%s",
             rp_protocol_ops(destination->protocol)->path);
    snprintf(destination->label, sizeof destination->label, UNIX_SCHEME "%s",
             destination->socket_path);
    destination->local = destination->takes_secrets = true;
    return 0;
}

bool rp_url_names_socket(struct rp_trimmed url)
{
    return strncasecmp(url.text, UNIX_SCHEME, strlen(UNIX_SCHEME)) == 0;
}

int rp_destination_set_url(struct rp_destination *destination, struct rp_trimmed url,
                           const char *path, const char *source, struct rp_error *error)
{
    int result = rp_network_require(source, error);
    if (result != 0)
        return result;
    if (rp_url_names_socket(url)) {
        int skip = (int)strlen(UNIX_SCHEME);
        return use_socket(destination, (struct rp_trimmed){url.text + skip, url.length - skip},
                          source, error);
    }
    while (path[0] && url.length > 0 && url.text[url.length - 1] == '/')
        url.length--;
    if (snprintf(destination->url, sizeof destination->url, "%.*s%s", url.length, url.text, path) >=
        (int)sizeof destination->url)
        return rp_fail(error, -EINVAL, "%s is longer than the limit of %zu bytes", source,
                       sizeof destination->url - 1);
    return check_url(destination, source, error);
}

int rp_destination_check_secret(const struct rp_destination *destination,
                                const struct rp_secret *secret, enum rp_secret_kind kind,
                                struct rp_error *error)
{
    if (destination->takes_secrets || !rp_secret_needs_encryption(secret, kind))
        return 0;
    return refuse_plain_http(destination, secret->variable, error);
}

int rp_destination_reload(struct rp_destination *destination, struct rp_error *error)
{
    int failure = 0;
    for (enum rp_secret_kind kind = 0; kind < RP_SECRET_KINDS; kind++) {
        struct rp_secret fresh = destination->secrets[kind];
        int result = rp_secret_reload(&fresh, kind, error);
        if (result == 0)
            result = rp_destination_check_secret(destination, &fresh, kind, error);
        if (result == 0)
            destination->secrets[kind] = fresh;
        else
            failure = result;
    }
    return failure;
}

int64_t rp_destination_fingerprint(const struct rp_destination *destination)
{
    static const char *const proxy_variables[] = {"http_proxy", "https_proxy", "HTTPS_PROXY",
                                                  "all_proxy",  "ALL_PROXY",   "no_proxy",
                                                  "NO_PROXY"};
    struct rp_buffer all = {0};
    rp_buffer_printf(&all, "%d\n%s\n%s\n%s\n%lld\n%lld\n", (int)destination->protocol,
                     destination->url, destination->socket_path, destination->ca_file,
                     (long long)destination->timeout_ns, (long long)destination->retry_delay_ns);
    for (size_t i = 0; i < RP_SECRET_KINDS; i++)
        rp_buffer_printf(&all, "%s\n", destination->secrets[i].text);
    for (size_t i = 0; i < RP_COUNT(proxy_variables); i++)
        rp_buffer_printf(&all, "%s\n", rp_trim_or_getenv(NULL, proxy_variables[i]).text);
    uint8_t digest[RP_DIGEST_SIZE];
    rp_sha256(all.data, all.size, digest);
    rp_buffer_free(&all);
    return 1 + (digest[0] << 8 | digest[1]);
}
