#include "transport/pem.h"

#include <mbedtls/base64.h>
#include <mbedtls/platform_util.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

#define MAX_FILE_SIZE (32 * RP_KIB)
#define DASHES "-----"
#define BEGIN DASHES "BEGIN "

size_t rp_base64_decode(const char *text, size_t length, uint8_t *bytes, size_t capacity)
{
    uint8_t dense[8192];
    size_t count = 0, size = 0;
    for (size_t i = 0; i < length && count < sizeof dense; i++)
        if (!text[i] || !strchr(" \t\r\n", text[i]))
            dense[count++] = (uint8_t)text[i];
    if (count == sizeof dense || mbedtls_base64_decode(bytes, capacity, &size, dense, count) != 0)
        size = 0;
    mbedtls_platform_zeroize(dense, count);
    return size;
}

int rp_pem_read(const char *path, struct rp_buffer *text, struct rp_error *error)
{
    int result = rp_file_read(path, MAX_FILE_SIZE, text, error);
    if (result != 0)
        return result;
    /* PEM is ASCII, so this is all that UTF-16 needs. */
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i])
            text->data[kept++] = text->data[i];
    memset(text->data + kept, 0, text->size - kept);
    text->size = kept;
    return 0;
}

bool rp_pem_next(const char **at, struct rp_pem_block *block)
{
    const char *label = strstr(*at, BEGIN);
    if (!label)
        return false;
    label += strlen(BEGIN);
    size_t length = strcspn(label, "-\r\n");
    snprintf(block->label, sizeof block->label, "%.*s", (int)length, label);
    const char *start = label + length + strspn(label + length, "-");
    const char *end = strstr(start, DASHES "END ");
    block->size =
        end ? rp_base64_decode(start, (size_t)(end - start), block->bytes, sizeof block->bytes) : 0;
    *at = start;
    return true;
}
