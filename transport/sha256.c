#include "transport/sha256.h"

#include <mbedtls/md.h>

void rp_sha256(const void *bytes, size_t size, uint8_t digest[RP_DIGEST_SIZE])
{
    /* This allocates nothing, so it cannot fail. */
    mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), bytes, size, digest);
}
