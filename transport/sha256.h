/*
 * SHA-256, from mbedTLS. The service, the transport and the tools use it for checksums, idempotency
 * keys and signatures. Any thread may call it.
 */
#ifndef RP_TRANSPORT_SHA256_H
#define RP_TRANSPORT_SHA256_H

#include "spool/format/entry.h"

/* An rp_digest_function. */
void rp_sha256(const void *bytes, size_t size, uint8_t digest[RP_DIGEST_SIZE]);

#endif
