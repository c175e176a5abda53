/*
 * Reads base64, and the blocks of a PEM file, however an editor or a shell has saved it.
 * signature.c and `rumprof flags sign` call it. It keeps no state, so any thread may call it.
 */
#ifndef RP_TRANSPORT_PEM_H
#define RP_TRANSPORT_PEM_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct rp_pem_block {
    char label[48]; /* such as PUBLIC KEY */
    uint8_t bytes[4096];
    size_t size; /* 0 when it is not plain base64, or too long */
};

/* White space is skipped. Returns how many bytes it wrote; 0 for what is not base64. */
size_t rp_base64_decode(const char *text, size_t length, uint8_t *bytes, size_t capacity);

/* Fills a zeroed `text`; free it whatever the result. */
int rp_pem_read(const char *path, struct rp_buffer *text, struct rp_error *error);

/* Reads the next block and moves `at` past it. False when there is none. */
bool rp_pem_next(const char **at, struct rp_pem_block *block);

#endif
