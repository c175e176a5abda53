/*
 * The transport of a build without libcurl. It refuses every address, so no client or request ever
 * exists, and the outbox has only the app's upload callback.
 */
#include "transport/network.h"

#include <errno.h>

#include "transport/datadog/quota_check.h"
#include "transport/signature.h"

int rp_network_require(const char *source, struct rp_error *error)
{
    return rp_fail(error, -ENOTSUP,
                   "%s needs libcurl, and this librumprof-service was built without it: it only "
                   "gives profiles to the upload callback",
                   source);
}

bool rp_url_parse(const char *text, struct rp_url *url)
{
    (void)text, (void)url;
    return false;
}

void rp_url_append_escaped(struct rp_buffer *out, const char *text)
{
    (void)text;
    out->failed = true;
}

struct curl_slist *rp_header_list_append(struct curl_slist *list, const char *line)
{
    (void)list, (void)line;
    return NULL;
}

void rp_header_list_free(struct curl_slist *list)
{
    (void)list;
}

const struct rp_retry_rule rp_network_retry_rules[] = {{0}};

int rp_client_create(const struct rp_destination *destination, struct rp_client **client,
                     struct rp_error *error)
{
    *client = NULL;
    return rp_network_require(destination->label, error);
}

void rp_client_destroy(struct rp_client *client)
{
    (void)client;
}

bool rp_client_send(struct rp_client *client, const struct rp_request *request,
                    struct rp_outcome *outcome)
{
    (void)client, (void)request, (void)outcome;
    return false;
}

void rp_client_set_guard(struct rp_client *client, bool (*may_send)(void *context), void *context)
{
    (void)client, (void)may_send, (void)context;
}

void rp_client_abandon(struct rp_client *client)
{
    (void)client;
}

int rp_quota_check_open(struct rp_quota_check *check, const char *spool,
                        const struct rp_destination *destination, const struct rp_logger *logger,
                        struct rp_error *error)
{
    *check = (struct rp_quota_check){.spool = spool, .destination = destination, .logger = logger};
    return destination->quota_url[0] ? rp_network_require("the quota URL", error) : 0;
}

bool rp_quota_check_admits(struct rp_quota_check *check, struct rp_bytes event)
{
    (void)check, (void)event;
    return true;
}

int rp_public_keys_read(const char *path, struct rp_public_keys *keys, struct rp_error *error)
{
    (void)keys;
    return rp_network_require(path, error);
}
