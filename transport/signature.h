/*
 * Reads ECDSA P-256 public keys, and checks the signature that ends a document of remote flags. The
 * poller's thread verifies with it, and `rumprof flags` shares the format, which
 * docs/reference/formats.md describes. It keeps no state.
 */
#ifndef RP_TRANSPORT_SIGNATURE_H
#define RP_TRANSPORT_SIGNATURE_H

#include <mbedtls/pk.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define RP_SIGNED_MAX_SIZE (256 * RP_KIB)
#define RP_SIGNATURE_FAMILY "<!-- rumprof-signature-"
#define RP_SIGNATURE_START RP_SIGNATURE_FAMILY "1 "
#define RP_SIGNATURE_END " -->"
#define RP_PUBLIC_KEY_SIZE 91
#define RP_MAX_PUBLIC_KEYS 8

/* Plain data: each is a SubjectPublicKeyInfo in DER. */
struct rp_public_keys {
    uint8_t items[RP_MAX_PUBLIC_KEYS][RP_PUBLIC_KEY_SIZE];
    size_t count;
};

struct rp_signature {
    size_t signed_size; /* it covers this much of the document's start */
    uint8_t bytes[80];
    size_t size;
};

/* The public half of a key. False unless it is a P-256 key. */
bool rp_public_key_export(mbedtls_pk_context *key, uint8_t public_key[RP_PUBLIC_KEY_SIZE]);

/* Reads each key of a PEM file, and refuses one that holds anything else. An error changes none. */
int rp_public_keys_read(const char *path, struct rp_public_keys *keys, struct rp_error *error);

/* Verifies nothing. A message continues a sentence that begins with the document's name. */
int rp_signature_find(const char *document, size_t size, struct rp_signature *signature,
                      struct rp_error *error);

/* 0 when one of the keys made it, else -EACCES; -ENOMEM when that could not be told. */
int rp_signature_verify(const struct rp_signature *signature, const char *document,
                        const struct rp_public_keys *keys);

#endif
