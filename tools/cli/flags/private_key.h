/*
 * Makes and uses the private key behind signed flags. Only `rumprof flags keygen` and `rumprof
 * flags sign` call it, on the main thread, so no library ever handles such a key.
 */
#ifndef RP_TOOLS_CLI_FLAGS_PRIVATE_KEY_H
#define RP_TOOLS_CLI_FLAGS_PRIVATE_KEY_H

#include "base/buffer.h"
#include "base/error.h"

struct rp_key_pair {
    char private_pem[512], public_pem[512];
};

int rp_key_pair_generate(struct rp_key_pair *pair, struct rp_error *error);

/* Appends the line that signs all that the document holds, with the key in this PEM file. */
int rp_private_key_sign(const char *path, struct rp_buffer *document, struct rp_error *error);

#endif
