/* Who may use the intake. */
#ifndef RP_TOOLS_INTAKE_GUARD_H
#define RP_TOOLS_INTAKE_GUARD_H

#include "spool/format/entry.h"
#include "tools/intake/exchange.h"
#include "tools/intake/intake.h"

struct rp_guard {
    struct rp_buffer names; /* beside localhost and addresses */
    bool has_key;
    uint8_t key_digest[RP_DIGEST_SIZE];
};

/* Fills a zeroed guard; free it whatever the result. */
int rp_guard_init(struct rp_guard *guard, const struct rp_intake_options *options,
                  struct rp_error *error);
void rp_guard_free(struct rp_guard *guard);

/* -EACCES: a foreign Host, another site's page, or a wrong key. -ENOKEY: the key is wanted. */
int rp_guard_check(const struct rp_guard *guard, struct rp_exchange *exchange);

#endif
