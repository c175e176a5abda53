/* This checksum guards window records and the ledger. Any thread may call it. */
#ifndef RP_BASE_CRC32_H
#define RP_BASE_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* The same sum as zlib's crc32, which a host must not have to load. */
uint32_t rp_crc32(const void *bytes, size_t size);

#endif
