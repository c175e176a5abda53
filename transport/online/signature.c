#include "transport/signature.h"

#include <errno.h>
#include <string.h>

#include "transport/pem.h"
#include "transport/sha256.h"

#define SPACES " \t\r\n"

bool rp_public_key_export(mbedtls_pk_context *key, uint8_t public_key[RP_PUBLIC_KEY_SIZE])
{
    /* The curve is told by its encoding, since mbedTLS 3 hides the field that 2 has for it. */
    static const char p256[] = "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
    enum { CURVE_OFFSET = 13 };
    uint8_t buffer[2 * RP_PUBLIC_KEY_SIZE];
    if (mbedtls_pk_write_pubkey_der(key, buffer, sizeof buffer) != RP_PUBLIC_KEY_SIZE)
        return false;
    memcpy(public_key, buffer + sizeof buffer - RP_PUBLIC_KEY_SIZE, RP_PUBLIC_KEY_SIZE);
    return memcmp(public_key + CURVE_OFFSET, p256, sizeof p256 - 1) == 0;
}

static int add_key(struct rp_public_keys *keys, const struct rp_pem_block *block, const char *path,
                   struct rp_error *error)
{
    if (strstr(block->label, "PRIVATE KEY"))
        return rp_fail(error, -EINVAL,
                       "%s holds a private key, which must stay with whoever signs: give the "
                       "public key, which `openssl pkey -pubout` prints",
                       path);
    if (strcmp(block->label, "EC PARAMETERS") == 0)
        return 0;
    if (strcmp(block->label, "PUBLIC KEY") != 0)
        return rp_fail(error, -EINVAL, "%s holds a block of type %s, not PUBLIC KEY", path,
                       block->label);
    if (keys->count == RP_MAX_PUBLIC_KEYS)
        return rp_fail(error, -EFBIG, "%s holds more than the limit of %d keys", path,
                       RP_MAX_PUBLIC_KEYS);
    mbedtls_pk_context key;
    mbedtls_pk_init(&key);
    bool is_sound = block->size > 0 &&
                    mbedtls_pk_parse_public_key(&key, block->bytes, block->size) == 0 &&
                    rp_public_key_export(&key, keys->items[keys->count]);
    mbedtls_pk_free(&key);
    keys->count++;
    return is_sound ? 0
                    : rp_fail(error, -EINVAL,
                              "%s: key %zu is damaged, or is not an uncompressed ECDSA P-256 key "
                              "such as `rumprof flags keygen` makes",
                              path, keys->count);
}

int rp_public_keys_read(const char *path, struct rp_public_keys *keys, struct rp_error *error)
{
    struct rp_buffer text = {0};
    struct rp_public_keys found = {0};
    struct rp_pem_block block;
    int result = rp_pem_read(path, &text, error);
    for (const char *at = text.data; result == 0 && rp_pem_next(&at, &block);)
        result = add_key(&found, &block, path, error);
    rp_buffer_free(&text);
    if (result == 0 && found.count == 0)
        return rp_fail(error, -EINVAL,
                       "%s holds no key: it must be PEM, with a line -----BEGIN PUBLIC KEY-----",
                       path);
    if (result == 0)
        *keys = found;
    return result;
}

static bool has_at(const char *document, size_t size, size_t offset, const char *text)
{
    return size - offset >= strlen(text) && memcmp(document + offset, text, strlen(text)) == 0;
}

/* Only base64 and white space pass, so nothing that is unsigned can mean anything to a reader. */
int rp_signature_find(const char *document, size_t size, struct rp_signature *signature,
                      struct rp_error *error)
{
    while (size > 0 && document[size - 1] && strchr(SPACES, document[size - 1]))
        size--;
    if (size == 0)
        return rp_fail(error, -EBADMSG, "is empty");
    size_t start = size - 1;
    while (start > 0 && document[start] != '<')
        start--;
    if (!has_at(document, size, start, RP_SIGNATURE_FAMILY))
        return rp_fail(
            error, -EBADMSG,
            "does not end in a signature: it is unsigned, cut short, or some other page");
    if (!has_at(document, size, start, RP_SIGNATURE_START))
        return rp_fail(error, -EBADMSG, "has a kind of signature that this rumprof does not know");
    size_t first = start + strlen(RP_SIGNATURE_START), end = size - strlen(RP_SIGNATURE_END);
    signature->signed_size = start;
    signature->size = first < end && has_at(document, size, end, RP_SIGNATURE_END)
                          ? rp_base64_decode(document + first, end - first, signature->bytes,
                                             sizeof signature->bytes)
                          : 0;
    return signature->size > 0 ? 0 : rp_fail(error, -EBADMSG, "has a damaged signature");
}

int rp_signature_verify(const struct rp_signature *signature, const char *document,
                        const struct rp_public_keys *keys)
{
    uint8_t digest[RP_DIGEST_SIZE];
    rp_sha256(document, signature->signed_size, digest);
    int result = -EACCES;
    for (size_t i = 0; i < keys->count && result != 0; i++) {
        mbedtls_pk_context key;
        mbedtls_pk_init(&key);
        /* It was parsed before, so only memory can be lacking. */
        int code = mbedtls_pk_parse_public_key(&key, keys->items[i], RP_PUBLIC_KEY_SIZE) != 0
                       ? MBEDTLS_ERR_ECP_ALLOC_FAILED
                       : mbedtls_pk_verify(&key, MBEDTLS_MD_SHA256, digest, sizeof digest,
                                           signature->bytes, signature->size);
        mbedtls_pk_free(&key);
        if (code == 0)
            result = 0;
        else if (code == MBEDTLS_ERR_ECP_ALLOC_FAILED || code == MBEDTLS_ERR_MPI_ALLOC_FAILED)
            result = -ENOMEM;
    }
    return result;
}
