/*
 * Access control checks a request's Host, its origin and the intake's key. intake.c sets it up, and
 * the server asks it about the head of each request, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_ACCESS_H
#define RP_TOOLS_INTAKE_HTTP_ACCESS_H

#include "spool/format/entry.h"
#include "tools/intake/http/exchange.h"

struct rp_access {
    struct rp_buffer names; /* that the Host header may hold, besides any address */
    bool has_key;
    uint8_t key_digest[RP_DIGEST_SIZE];
};

/* Fills a zeroed one; free it whatever the result. `allowed_hosts` and `key` may be NULL. */
int rp_access_init(struct rp_access *access, const char *listen, const char *allowed_hosts,
                   const char *key, struct rp_error *error);
void rp_access_free(struct rp_access *access);

/* -EACCES: a foreign Host, another site's page, or a wrong key. -ENOKEY: the key is wanted. */
int rp_access_check(const struct rp_access *access, struct rp_exchange *exchange);

#endif
