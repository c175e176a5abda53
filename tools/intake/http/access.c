#include "tools/intake/http/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <mbedtls/base64.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "transport/sha256.h"

#define SEPARATORS ", \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define MAX_CREDENTIALS_SIZE 1024

int rp_access_init(struct rp_access *access, const char *listen, const char *allowed_hosts,
                   const char *key, struct rp_error *error)
{
    const char *allowed = allowed_hosts ? allowed_hosts : "";
    if (allowed[strspn(allowed, NAME_CHARACTERS SEPARATORS)])
        return rp_fail(error, -EINVAL,
                       "--allow-hosts takes names without a scheme, port or wildcard, not '%s'",
                       allowed);
    const char *colon = strrchr(listen, ':');
    rp_buffer_printf(&access->names, "localhost,%s,%.*s", allowed,
                     colon ? (int)(colon - listen) : 0, listen);
    access->has_key = key && key[0];
    if (access->has_key)
        rp_sha256(key, strlen(key), access->key_digest);
    return access->names.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
}

void rp_access_free(struct rp_access *access)
{
    rp_buffer_free(&access->names);
}

/* Any address will do: another site can point only a name of its own at this machine. */
static bool is_own_host(const struct rp_access *access, const char *host)
{
    bool ipv6 = host[0] == '[';
    size_t length = strcspn(host + ipv6, ipv6 ? "]" : ":");
    char name[256];
    struct in6_addr address;
    if (snprintf(name, sizeof name, "%.*s", (int)length, host + ipv6) >= (int)sizeof name)
        return false;
    if (inet_pton(ipv6 ? AF_INET6 : AF_INET, name, &address) == 1)
        return true;
    for (const char *own = access->names.data; *(own += strspn(own, SEPARATORS));) {
        size_t own_length = strcspn(own, SEPARATORS);
        if (own_length == length && strncasecmp(own, name, length) == 0)
            return true;
        own += own_length;
    }
    return false;
}

static bool header_is(const struct rp_exchange *exchange, const char *name, const char *value)
{
    const char *found = rp_exchange_header(exchange, name);
    return found && strcmp(found, value) == 0;
}

static bool is_from_another_site(const struct rp_exchange *exchange, const char *host)
{
    const char *origin = rp_exchange_header(exchange, "Origin");
    const char *authority = origin ? strstr(origin, "://") : NULL;
    if (origin && (!authority || strcasecmp(authority + strlen("://"), host) != 0))
        return true;
    bool follows_link = strcmp(exchange->method, "GET") == 0 && strcmp(exchange->path, "/") == 0 &&
                        header_is(exchange, "Sec-Fetch-Dest", "document");
    return !follows_link && (header_is(exchange, "Sec-Fetch-Site", "cross-site") ||
                             header_is(exchange, "Sec-Fetch-Site", "same-site"));
}

/* Digests are compared, so the time that it takes tells nothing of the key. */
static bool is_key(const struct rp_access *access, const char *text)
{
    uint8_t digest[RP_DIGEST_SIZE];
    if (!text)
        return false;
    rp_sha256(text, strlen(text), digest);
    return memcmp(digest, access->key_digest, sizeof digest) == 0;
}

static bool authorizes(const struct rp_access *access, const char *value)
{
    const char *space = value ? strchr(value, ' ') : NULL;
    if (!space)
        return false;
    const char *rest = space + strspn(space, " ");
    if (strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0)
        return is_key(access, rest);
    char pair[MAX_CREDENTIALS_SIZE] = "";
    size_t size;
    if (strncasecmp(value, "Basic ", strlen("Basic ")) != 0 ||
        mbedtls_base64_decode((unsigned char *)pair, sizeof pair - 1, &size,
                              (const unsigned char *)rest, strlen(rest)) != 0)
        return false;
    const char *colon = strchr(pair, ':');
    return colon && is_key(access, colon + 1);
}

static bool wants_page(const struct rp_exchange *exchange)
{
    const char *types = rp_exchange_header(exchange, "Accept");
    return strcmp(exchange->method, "GET") == 0 && strcmp(exchange->path, "/") == 0 && types &&
           strstr(types, "text/html");
}

static int check_key(const struct rp_access *access, struct rp_exchange *exchange)
{
    const char *header = rp_exchange_header(exchange, "DD-API-KEY");
    const char *argument = rp_exchange_argument(exchange, "dd-api-key");
    if (is_key(access, header) || is_key(access, argument) ||
        authorizes(access, rp_exchange_header(exchange, "Authorization")))
        return 0;
    /* The page holds no data. */
    exchange->lacks_key = wants_page(exchange);
    if (exchange->lacks_key)
        return 0;
    if (header || argument)
        return rp_fail(&exchange->error, -EACCES, "the key is wrong");
    /* Also for a wrong password, so that a browser asks again. */
    return rp_fail(&exchange->error, -ENOKEY,
                   "this intake needs its key, as DD-API-KEY, a bearer token or a password");
}

int rp_access_check(const struct rp_access *access, struct rp_exchange *exchange)
{
    const char *host = rp_exchange_header(exchange, "Host");
    if (!host || !is_own_host(access, host))
        return rp_fail(&exchange->error, -EACCES,
                       "the Host '%.100s' is not this intake's: use its address, or start it with "
                       "--allow-hosts NAME",
                       host ? host : "");
    if (is_from_another_site(exchange, host))
        return rp_fail(&exchange->error, -EACCES, "pages of another origin may not use the intake");
    return access->has_key ? check_key(access, exchange) : 0;
}
