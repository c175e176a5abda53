/*
 * What the portable transport needs of libcurl, besides client.h. A build links transport/online/,
 * or transport/offline/, which refuses every address. Any thread may call these.
 */
#ifndef RP_TRANSPORT_NETWORK_H
#define RP_TRANSPORT_NETWORK_H

#include "base/buffer.h"
#include "base/error.h"

/* -ENOTSUP in a build without libcurl. `source` names the address that was given. */
int rp_network_require(const char *source, struct rp_error *error);

struct rp_url {
    char label[256]; /* without a user, a password or a query */
    bool is_https, is_loopback, has_user;
};

/* False for anything but a valid http:// or https:// URL. */
bool rp_url_parse(const char *text, struct rp_url *url);

void rp_url_append_escaped(struct rp_buffer *out, const char *text);

struct curl_slist;

/* Copies the line. NULL when memory ran out, and the list is then as it was. */
struct curl_slist *rp_header_list_append(struct curl_slist *list, const char *line);
void rp_header_list_free(struct curl_slist *list);

#endif
